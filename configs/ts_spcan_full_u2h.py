# UCF-HMDB_full: train on both train parts, test on the target's test part.
_base_ = ["_base_/tsn_bninception.py"]
source = "data/ucf_hmdb_full/ucf_train.txt"
target = "data/ucf_hmdb_full/hmdb_train.txt"
test_data = "data/ucf_hmdb_full/hmdb_test.txt"
method = dict(type="TSSPCAN")
