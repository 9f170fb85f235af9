# The small, fast recipe: docs/recipes.md. Any model of timm can be the backbone.
video = dict(
    extraction=dict(preset="fast", fps=25, brighten=True),
    frozen=dict(backbone="vit_small_patch14_dinov2.lvd142m", size=126, snippets=8),
)
image = dict(frozen=dict(backbone="vit_small_patch14_dinov2.lvd142m", size=196))
