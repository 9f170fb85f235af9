_base_ = ["../_base_/vicatda_images.py", "../_base_/office_home.py"]
method = dict(type="TDSR")
