"""Scale frames, the same way for storing them and for evaluating on them."""

import cv2
import numpy as np

from tsda import limits

Size = int | tuple[int, int]  # The short side, 0 for unchanged, or width and height.


def stored_size(width: int, height: int, size: Size) -> tuple[int, int]:
    if not isinstance(size, tuple):
        scale = size / min(width, height) if size else 1
        size = round(width * scale), round(height * scale)
    limits.check(size[0] * size[1], limits.STORED_PIXELS, f"the pixels of {size[0]}x{size[1]}")
    return size


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Bilinear, but averaging where the image shrinks much: aliasing would look like motion."""
    height, width = image.shape[:2]
    factor = min(width / size[0], height / size[1])
    if factor >= 2:  # OpenCV halves many times faster than it averages by any other factor.
        even = image[: height - height % 2, : width - width % 2]
        return resize(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), size)
    return cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if factor > 1.5 else cv2.INTER_LINEAR
    )
