"""Frames as the pretrained encoders take them."""

import math

from torch import Tensor
from torch.nn import functional

from tsda.flow.stored import BRIGHT_ENOUGH, DARKEST


def squared(frames: Tensor, side: int) -> Tensor:
    """One clip's bytes, from 0 to 1 and brightened if dark.

    Each whole frame is squeezed into a square: the action may be at its edge.
    """
    size = side, side
    return brightened(functional.interpolate(frames / 255, size, mode="bilinear", antialias=True))


def brightened(clip: Tensor) -> Tensor:
    """Its values are from 0 to 1."""
    return clip ** (math.log(BRIGHT_ENOUGH) / clip.mean().clamp(DARKEST, BRIGHT_ENOUGH).log())
