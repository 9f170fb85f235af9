_base_ = ["../_base_/spcan_images.py", "../_base_/office31.py"]
method = dict(type="CAN", hidden=(3072, 2048))
