_base_ = ["../_base_/vicatda_images.py", "../_base_/office31.py"]
method = dict(type="CatDA")
