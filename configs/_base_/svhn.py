# SVHN to MNIST.
source = "data/digits/svhn.txt"
target = "data/digits/mnist.txt"
test_data = "data/digits/mnist_test.txt"
model = dict(backbone="digits_svhn", pretrained=None)
inputs = dict(crop=32, short_side=32)
