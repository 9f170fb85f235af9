# The default recipe, and the most accurate: docs/recipes.md.
_base_ = ["quick.py"]
video = dict(frozen=dict(backbone="xclip", size=224))
image = dict(frozen=dict(backbone="siglip2", size=224))
