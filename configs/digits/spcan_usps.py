_base_ = ["../_base_/digits.py", "../_base_/usps.py"]
method = dict(type="SPCAN", passes="per_domain", hidden=(100, 100))
