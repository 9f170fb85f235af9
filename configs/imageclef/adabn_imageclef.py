_base_ = ["../_base_/spcan_images.py", "../_base_/imageclef.py"]
method = dict(type="AdaBN")
optimizer = dict(lr=0.001)
budget = dict(samples=150_000)
