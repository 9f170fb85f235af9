_base_ = ["_base_/resnet18_small.py"]
method = dict(type="DAN", passes="per_domain")
