_base_ = ["_base_/resnet18_small.py"]
method = dict(type="ICAN", passes="per_domain", hidden=(256, 256))
