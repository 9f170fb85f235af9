_base_ = ["../_base_/vicatda_images.py", "../_base_/visda.py"]
method = dict(type="TDSR")
model = dict(backbone="resnet101.tv_in1k")
