"""BN-Inception (Ioffe and Szegedy, 2015), in the form that TSN uses, with four taps."""

from collections import OrderedDict
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Widths(NamedTuple):
    a: int  # 0 in a block of stride 2, which has no branch A and a bare pool as branch D.
    b_reduce: int
    b: int
    c_reduce: int
    c: int
    d: int


BLOCKS = {
    "3a": Widths(64, 64, 64, 64, 96, 32),
    "3b": Widths(64, 64, 96, 64, 96, 64),
    "3c": Widths(0, 128, 160, 64, 96, 0),
    "4a": Widths(224, 64, 96, 96, 128, 128),
    "4b": Widths(192, 96, 128, 96, 128, 128),
    "4c": Widths(160, 128, 160, 128, 160, 128),
    "4d": Widths(96, 128, 192, 160, 192, 128),
    "4e": Widths(0, 128, 192, 192, 256, 0),
    "5a": Widths(352, 192, 320, 160, 224, 128),
    "5b": Widths(352, 192, 320, 192, 224, 128),
}
TAPPED_BLOCKS = ("3c", "4e", "5b")  # The first tap is the stem.


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2)
    # Under partial BN nothing rescales random weights, so they must preserve variance themselves.
    nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs), relu=nn.ReLU(True)))


def _down_pool() -> nn.Module:
    return nn.MaxPool2d(3, 2, ceil_mode=True)


class _Block(nn.Module):
    def __init__(self, inputs: int, w: Widths, pool: type[nn.AvgPool2d | nn.MaxPool2d]) -> None:
        super().__init__()
        stride = 1 if w.a else 2
        if w.a:
            self.a = nn.Sequential(_unit(inputs, w.a, 1))
        self.b = nn.Sequential(_unit(inputs, w.b_reduce, 1), _unit(w.b_reduce, w.b, 3, stride))
        self.c = nn.Sequential(
            _unit(inputs, w.c_reduce, 1), _unit(w.c_reduce, w.c, 3), _unit(w.c, w.c, 3, stride)
        )
        self.d = nn.Sequential(pool(3, 1, 1), _unit(inputs, w.d, 1)) if w.a else _down_pool()
        self.channels = w.a + w.b + w.c + (w.d or inputs)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.children()], dim=1)


class BNInception(nn.Module):
    """The network without its ImageNet head. Input sides must be multiples of 32."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _unit(3, 64, 7, 2), _down_pool(), _unit(64, 64, 1), _unit(64, 192, 3), _down_pool()
        )
        self.blocks = nn.ModuleDict()
        channels = 192
        for name, widths in BLOCKS.items():
            block = _Block(channels, widths, nn.MaxPool2d if name == "5b" else nn.AvgPool2d)
            self.blocks[name], channels = block, block.channels

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.stem(x)
        taps = [x.mean((2, 3))]
        for name, block in self.blocks.items():
            x = block(x)
            if name in TAPPED_BLOCKS:
                taps.append(x.mean((2, 3)))
        return taps
