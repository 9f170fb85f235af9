# SVHN to MNIST.
source = "data/digits/svhn.txt"
target = "data/digits/mnist.txt"
test_data = "data/digits/mnist_test.txt"
model = dict(backbone="digits_svhn", pretrained=None, bottleneck=False)
inputs = dict(crop=32, short_side=32)
epochs = 43  # The authors stop after the epoch that reaches 20,000 steps.
epoch_size = 60_000  # A pass over the smaller domain.
