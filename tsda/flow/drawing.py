"""Flow as a picture."""

from collections.abc import Sequence

import cv2
import numpy as np

from tsda.media.clip import Clip

FAINT = 6  # Steps of stored flow, about a pixel. Slower motion is never drawn in full colour.


def frame_with_flow(clip: Clip, frame: int, fields: Sequence[int]) -> np.ndarray:
    """In RGB: a frame, and the mean of these flow fields; or whichever of them the clip has."""
    images = clip.read("rgb", [frame]) if clip.count("rgb") else []
    if clip.count("flow"):
        stored = clip.read("flow", fields)
        x, y = (np.array(stored[axis::2], np.float32).mean(0) - 127.5 for axis in (0, 1))
        size = (images or stored)[0].shape[1::-1]
        images.append(cv2.resize(_coloured(x, y), size))
    return np.hstack(images)


def _coloured(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """White is still, red is to the right, cyan to the left, green down and violet up."""
    length, angle = cv2.cartToPolar(x, y, angleInDegrees=True)
    strength = ((length - 0.75) / max(float(np.quantile(length, 0.99)), FAINT)).clip(0, 1)
    colour = cv2.cvtColor(np.dstack([angle, strength, np.ones_like(angle)]), cv2.COLOR_HSV2RGB)
    return (255 * colour).round().astype(np.uint8)
