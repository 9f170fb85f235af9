# Sized for a laptop's CPU. One setting for all tasks: docs/results.md says how it was chosen.
extraction = dict(preset="reference", size=128, bound=20)
model = dict(backbone="resnet18.tv_in1k", pretrained="imagenet", partial_bn=False)
streams = dict(
    rgb=dict(length=1, dropout=0.5, scales=(1, 0.875, 0.75, 0.66)),
    flow=dict(length=5, dropout=0.5, scales=(1, 0.875, 0.75)),
)
inputs = dict(crop=112, short_side=128, snippets=3)
optimizer = dict(
    lr=0.002, backbone_factor=1, head_factor=5, momentum=0.9, weight_decay=3e-4, clip_norm=20
)
batch_size = 16
# A budget, since a few passes over a small source would leave too weak a teacher.
epochs = None
budget = dict(samples=2000, min_epochs=6)
stage1 = 0.34
test = dict(snippets=10, crops=1, fusion=dict(rgb=1, flow=1.5))
