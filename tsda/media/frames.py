"""A frame of footage, whether it comes from a video, a folder of images or an array."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

USUAL_FPS = 25.0  # Assumed where neither the footage nor a model states a rate.
GLANCE_SIZE = 128, 96  # Of the grey copy by which a frame is compared with the one before.


class Frame(NamedTuple):
    number: int  # From 0.
    seconds: float  # Since the first frame.
    change: float  # From the frame before: the root mean square, in grey levels.
    image: np.ndarray | None = None  # Upright RGB, if it was asked for.
    has_time: bool = True  # Otherwise `seconds` follows from an assumed rate.
    bytes_read: int = 0  # Of the file, since the frame before.
    promised: int = 0  # The frames in the file's index, which may list few or none.


class Decoded(NamedTuple):
    """A frame as a reader has it. Making pictures of it costs as much as decoding did."""

    seconds: float | None
    convert: Callable[[], np.ndarray]  # To upright RGB.
    glance: Callable[[], np.ndarray]  # To grey, at GLANCE_SIZE.
    bytes_read: int = 0
    promised: int = 0


class Damage(NamedTuple):
    """Inside a video that can otherwise be read."""

    lost: int = 0  # Frames.
    patched: int = 0  # Frames of which the decoder had to guess a part.

    def __str__(self) -> str:
        parts = [f"lost {_frames(self.lost)}"] if self.lost else []
        if self.patched:
            parts.append(f"has flaws in {_frames(self.patched)}")
        return " and ".join(parts)


def _frames(count: int) -> str:
    return "1 frame" if count == 1 else f"{count} frames"


def from_image(image: np.ndarray, seconds: float | None) -> Decoded:
    def glance() -> np.ndarray:
        return cv2.cvtColor(cv2.resize(image, GLANCE_SIZE), cv2.COLOR_RGB2GRAY)

    return Decoded(seconds, image.view, glance)


class Sequencer:
    """Numbers, times and compares the frames of one piece of footage, given in order."""

    def __init__(self, assumed_fps: float) -> None:
        self._assumed_fps, self._count = assumed_fps, 0
        self._before: np.ndarray | None = None

    def frame(self, decoded: Decoded) -> Frame:
        """Without its image."""
        now = cv2.resize(decoded.glance(), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        change = 0 if self._before is None else cv2.norm(now, self._before) / now.size**0.5
        number, self._count, self._before = self._count, self._count + 1, now
        return Frame(
            number,
            number / self._assumed_fps if decoded.seconds is None else decoded.seconds,
            change,
            has_time=decoded.seconds is not None,
            bytes_read=decoded.bytes_read,
            promised=decoded.promised,
        )
