_base_ = ["_base_/tsn_bninception.py", "_base_/ucf_hmdb_10.py"]
source = "data/ucf101_10"
target = "data/hmdb51_10"
method = dict(type="AdaBN")
