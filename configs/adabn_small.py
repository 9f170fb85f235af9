_base_ = ["_base_/resnet18_small.py"]
method = dict(type="AdaBN")
