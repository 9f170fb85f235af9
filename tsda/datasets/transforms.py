"""Crops and flips. Snippets are uint8 tensors of shape (..., channels, height, width)."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from tsda.media.clip import Modality

Box = tuple[slice, slice]  # Rows, then columns.

STRIDE = 32  # Of a convolutional backbone's last stage.

# In quarters of the room that the crop leaves.
_PLACES = [(i, j) for steps in ((0, 2, 4), (1, 3)) for i in steps for j in steps]


def multi_scale_box(
    width: int, height: int, scales: Sequence[float], crop: int, rng: np.random.Generator
) -> Box:
    """TSN's random crop: of neighbouring scales, at one of 13 places."""
    short = min(width, height)
    sides = [max(int(short * scale), 1) for scale in scales]
    sides = [crop if abs(side - crop) <= 2 and crop <= short else side for side in sides]
    shapes = [(w, h) for i, w in enumerate(sides) for j, h in enumerate(sides) if abs(i - j) <= 1]
    w, h = shapes[rng.integers(len(shapes))]
    i, j = _PLACES[rng.integers(len(_PLACES))]
    left, top = i * ((width - w) // 4), j * ((height - h) // 4)
    return slice(top, top + h), slice(left, left + w)


def resized_crop_box(width: int, height: int, area: float, rng: np.random.Generator) -> Box:
    """From `area` to all of the image, at an aspect from 3/4 to 4/3 (Szegedy et al., 2015)."""
    for _ in range(10):
        pixels = width * height * rng.uniform(area, 1)
        aspect = (4 / 3) ** rng.uniform(-1, 1)
        w, h = round(math.sqrt(pixels * aspect)), round(math.sqrt(pixels / aspect))
        if 0 < w <= width and 0 < h <= height:
            return placed_box(width, height, w, h, rng)
    w, h = min(width, round(height * 4 / 3)), min(height, round(width * 4 / 3))
    return placed_box(width, height, w, h, None)


def placed_box(width: int, height: int, w: int, h: int, rng: np.random.Generator | None) -> Box:
    """A box of w by h pixels, anywhere in the image, or without `rng` at its centre."""
    left, top = (int(rng.integers(n + 1)) if rng else n // 2 for n in (width - w, height - h))
    return slice(top, top + h), slice(left, left + w)


def flip(snippets: Tensor, modality: Modality) -> Tensor:
    """Mirror left and right. Motion to the right becomes motion to the left."""
    flipped = snippets.flip(-1)
    if modality == "flow":
        flipped[..., ::2, :, :] = torch.bitwise_not(flipped[..., ::2, :, :])  # 255 - q
    return flipped


def evaluation_views(
    snippets: Tensor, modality: Modality, crop: int, crops: int | str
) -> Iterator[Tensor]:
    """1: the centre. 10: the centre and the corners, each also flipped.

    "whole": as much of the frame as whole strides cover, also flipped.
    """
    height, width = snippets.shape[-2:]
    h, w = (side - (side - crop) % STRIDE if crops == "whole" else crop for side in (height, width))
    bottom, right = height - h, width - w
    places = [(bottom // 2, right // 2), (0, 0), (0, right), (bottom, 0), (bottom, right)]
    for top, left in places[: 5 if crops == 10 else 1]:
        view = snippets.narrow(-2, top, h).narrow(-1, left, w)
        yield view
        if crops != 1:
            yield flip(view, modality)
