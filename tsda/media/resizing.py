"""Scale frames, the same way for storing them and for evaluating on them."""

import cv2
import numpy as np


def stored_size(width: int, height: int, size: int | tuple[int, int]) -> tuple[int, int]:
    if isinstance(size, tuple):
        return size
    scale = size / min(width, height) if size else 1
    return round(width * scale), round(height * scale)


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Bilinear, but averaging where the image shrinks: aliasing would look like motion."""
    shrinks = size[0] < image.shape[1] and size[1] < image.shape[0]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
