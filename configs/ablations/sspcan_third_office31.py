_base_ = ["../_base_/spcan_images.py", "../_base_/office31.py"]
method = dict(type="SPCAN", hidden=(3072, 2048), lambdas=(1 / 3, 1 / 3, 1 / 3, -2))
