_base_ = ["../_base_/digits.py", "../_base_/svhn.py"]
method = dict(type="ViCatDA", passes="per_domain")
