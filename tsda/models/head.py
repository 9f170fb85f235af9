"""A linear classifier on an encoder's features."""

from torch import Tensor, nn
from torch.nn import functional

HEAD_PARTS = "scale", "centre", "weight", "bias"


class Head(nn.Module):
    scale: Tensor
    centre: Tensor
    weight: Tensor
    bias: Tensor

    def __init__(self, scale: Tensor, centre: Tensor, weight: Tensor, bias: Tensor) -> None:
        """`weight` is (features, classes)."""
        super().__init__()
        for name, tensor in zip(HEAD_PARTS, (scale, centre, weight, bias), strict=True):
            self.register_buffer(name, tensor)

    def centred(self, features: Tensor) -> Tensor:
        return functional.normalize(features * self.scale - self.centre)

    def forward(self, features: Tensor) -> Tensor:
        return self.centred(features) @ self.weight + self.bias
