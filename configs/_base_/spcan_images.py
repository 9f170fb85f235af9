# The SPCAN paper's image settings.
model = dict(backbone="resnet50.tv_in1k", pretrained="imagenet")
streams = dict(rgb=dict(augment="resized_crop", area=0.08))
inputs = dict(crop=224, short_side=256)
optimizer = dict(type="nesterov", lr=0.0015, backbone_factor=0.1, weight_decay=3e-4)
batch_size = 16
epochs = None
budget = dict(samples=250_000)
stage1 = 0.2
