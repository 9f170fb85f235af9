# MNIST to USPS; --source and --target choose another task between the two.
source = "data/digits/mnist.txt"
target = "data/digits/usps.txt"
test_data = "data/digits/usps_test.txt"
model = dict(backbone="digits_usps", pretrained=None)
inputs = dict(crop=28, short_side=28)
