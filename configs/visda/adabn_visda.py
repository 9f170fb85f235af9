_base_ = ["../_base_/spcan_images.py", "../_base_/visda.py"]
method = dict(type="AdaBN")
epochs = 25
epoch_size = 10_000
