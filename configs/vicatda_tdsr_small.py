_base_ = ["_base_/resnet18_small.py"]
method = dict(type="TDSR", passes="per_domain", target_epochs=2)
