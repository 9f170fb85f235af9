_base_ = ["_base_/resnet18_small.py"]
method = dict(type="MCC", passes="per_domain")
