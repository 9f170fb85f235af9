# The ViCatDA paper's settings.
model = dict(backbone="resnet50.tv_in1k", pretrained="imagenet")
streams = dict(rgb=dict(augment="crop"))
inputs = dict(crop=224, short_side=256)
optimizer = dict(lr=0.01, backbone_factor=0.1, weight_decay=1e-4, decay="epoch")
batch_size = 128
epochs = 200
epoch_size = "larger"
