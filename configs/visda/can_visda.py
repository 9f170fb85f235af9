_base_ = ["../_base_/spcan_images.py", "../_base_/visda.py"]
method = dict(type="CAN", hidden=(3072, 2048))
epochs = 25
epoch_size = 10_000
