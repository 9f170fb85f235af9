_base_ = ["../_base_/digits.py", "../_base_/usps.py"]
method = dict(type="TDSR", passes="per_domain")
