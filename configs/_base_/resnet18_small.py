# Sized for a laptop's CPU. One setting for all tasks, chosen as docs/paper-results.md says.
epochs = None  # A budget, since a few passes over a small source would leave too weak a teacher.
video = dict(
    extraction=dict(preset="reference", size=128, bound=20, fps=25),
    model=dict(backbone="resnet18.tv_in1k", pretrained="imagenet", head_std=0.001),
    streams=dict(
        rgb=dict(length=1, dropout=0.5, scales=(1, 0.875, 0.75, 0.66)),
        flow=dict(length=5, dropout=0.5, scales=(1, 0.875, 0.75)),
    ),
    inputs=dict(crop=112, short_side=128, snippets=3),
    optimizer=dict(lr=0.002, head_factor=5, weight_decay=3e-4, clip_norm=20, multipliers=True),
    batch_size=16,
    budget=dict(samples=2000, min_epochs=6),
    stage1=0.34,
    test=dict(snippets=10, crops=1, fusion=dict(rgb=1, flow=1.5)),
)
image = dict(
    model=dict(backbone="resnet18.tv_in1k", pretrained="imagenet", frozen_stages=3),
    streams=dict(rgb=dict(augment="resized_crop", area=0.7)),
    inputs=dict(crop=160, short_side=160),
    optimizer=dict(
        type="nesterov", lr=0.015, backbone_factor=0.03, weight_decay=3e-4, clip_norm=20
    ),
    batch_size=32,
    epoch_size=400,
    budget=dict(samples=4000),
    stage1=0.3,
)
