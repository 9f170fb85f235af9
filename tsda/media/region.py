"""The part of the frame to look at."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tsda.errors import InputError

LEAST_SIDE = 16  # Pixels.


class Region(NamedTuple):
    """In shares of the frame if none is over 1, and else in pixels."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def of(cls, edges: Sequence[float]) -> Self:
        if len(edges) != len(cls._fields) or not (
            0 <= edges[0] < edges[2] < float("inf") and 0 <= edges[1] < edges[3] < float("inf")
        ):
            raise InputError(
                "the region must be its left, top, right and bottom edges, in pixels or as shares "
                f"of the frame, not {','.join(map(str, edges))}"
            )
        return cls(*edges)

    def crop(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape[:2]
        scales = (width, height) * 2 if max(self) <= 1 else (1,) * 4
        left, top, right, bottom = (round(own * s) for own, s in zip(self, scales, strict=True))
        if right > width or bottom > height:
            raise InputError(f"the region reaches outside its frames of {width}x{height} pixels")
        if min(right - left, bottom - top) < LEAST_SIDE:
            raise InputError(f"each side of the region must be {LEAST_SIDE} pixels or more")
        return image[top:bottom, left:right]
