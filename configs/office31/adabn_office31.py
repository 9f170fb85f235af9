_base_ = ["../_base_/spcan_images.py", "../_base_/office31.py"]
method = dict(type="AdaBN")
