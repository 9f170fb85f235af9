_base_ = ["../_base_/vicatda_images.py", "../_base_/visda.py"]
method = dict(type="CatDA")
model = dict(backbone="resnet101.tv_in1k")
