"""TSN's crops and flips. Snippets are uint8 tensors of shape (..., channels, height, width)."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from tsda.media.store import Modality

# In quarters of the room that the crop leaves.
_PLACES = [(i, j) for steps in ((0, 2, 4), (1, 3)) for i in steps for j in steps]


def multi_scale_box(
    width: int, height: int, scales: Sequence[float], crop: int, rng: np.random.Generator
) -> tuple[slice, slice]:
    """The rows and columns of a random crop, of neighbouring scales, at one of 13 places."""
    short = min(width, height)
    sides = [max(int(short * scale), 1) for scale in scales]
    sides = [crop if abs(side - crop) <= 2 and crop <= short else side for side in sides]
    shapes = [(w, h) for i, w in enumerate(sides) for j, h in enumerate(sides) if abs(i - j) <= 1]
    w, h = shapes[rng.integers(len(shapes))]
    i, j = _PLACES[rng.integers(len(_PLACES))]
    left, top = i * ((width - w) // 4), j * ((height - h) // 4)
    return slice(top, top + h), slice(left, left + w)


def flip(snippets: Tensor, modality: Modality) -> Tensor:
    """Mirror left and right. Motion to the right becomes motion to the left."""
    flipped = snippets.flip(-1)
    if modality == "flow":
        flipped[..., ::2, :, :] = torch.bitwise_not(flipped[..., ::2, :, :])  # 255 - q
    return flipped


def evaluation_crops(
    snippets: Tensor, modality: Modality, crop: int, count: int
) -> Iterator[Tensor]:
    """The centre; or, for ten, the centre and the four corners, each also flipped."""
    bottom, right = snippets.shape[-2] - crop, snippets.shape[-1] - crop
    places = [(bottom // 2, right // 2), (0, 0), (0, right), (bottom, 0), (bottom, right)]
    for top, left in places[: 1 if count == 1 else 5]:
        view = snippets[..., top : top + crop, left : left + crop]
        yield view
        if count > 1:
            yield flip(view, modality)
