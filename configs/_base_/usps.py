# MNIST to USPS, on the subsets; --source, --target and `test_data` choose another task.
source = "data/digits/mnist_subset.txt"
target = "data/digits/usps_subset.txt"
test_data = "data/digits/usps_test.txt"
model = dict(backbone="digits_usps", pretrained=None, bottleneck=False)
inputs = dict(crop=28, short_side=28)
epochs = 200
epoch_size = 1800  # A pass over the smaller domain. For the whole sets it is 7291.
