_base_ = ["_base_/resnet18_small.py"]
method = dict(type="TSSPCAN", passes="per_domain", hidden=(256, 256))
