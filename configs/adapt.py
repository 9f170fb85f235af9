# The default: `quick` teaches two networks, and then learns with them. See docs/recipes.md.
_base_ = ["quick.py"]
method = dict(type="CoTraining")
epochs = 6
stage1 = 0.67
video = dict(
    model=dict(backbone="resnet18.tv_in1k", pretrained="imagenet", head_std=0.001),
    streams=dict(
        rgb=dict(length=1, dropout=0.3, scales=(1, 0.875, 0.75, 0.66)),
        flow=dict(length=5, dropout=0.3, scales=(1, 0.875, 0.75)),
    ),
    inputs=dict(crop=80, short_side=92, snippets=3),
    optimizer=dict(
        type="adam", lr=4e-4, head_factor=3, weight_decay=0, clip_norm=20, multipliers=True
    ),
    batch_size=16,
    epoch_size=320,
    gpu_epoch_size=3200,
    test=dict(snippets=10),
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
    gpu_epoch_size=8000,
)
