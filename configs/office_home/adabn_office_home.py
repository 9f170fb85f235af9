_base_ = ["../_base_/spcan_images.py", "../_base_/office_home.py"]
method = dict(type="AdaBN")
