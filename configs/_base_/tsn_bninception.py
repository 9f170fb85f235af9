# The SPCAN paper's video settings.
extraction = dict(preset="reference", size=(340, 256), bound=20)
model = dict(backbone="bninception", pretrained="imagenet", partial_bn=True, head_std=0.001)
streams = dict(
    rgb=dict(length=1, dropout=0.8, scales=(1, 0.875, 0.75, 0.66)),
    flow=dict(length=5, dropout=0.7, scales=(1, 0.875, 0.75)),
)
inputs = dict(crop=224, short_side=256, snippets=3)
optimizer = dict(lr=0.001, head_factor=10, weight_decay=3e-4, clip_norm=20, multipliers=True)
batch_size = 48
epochs = 250
stage1 = 0.2
test = dict(snippets=25, crops=10, fusion=dict(rgb=1, flow=1.5))
