_base_ = ["_base_/resnet18_small.py"]
method = dict(type="JAN", passes="per_domain")
