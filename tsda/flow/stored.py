"""Flow in the form in which it is stored, which is also what the networks see."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from tsda.errors import InputError
from tsda.flow.pyramid import Device, flows
from tsda.media.store import Extraction, encode


def quantise(flow: np.ndarray, bound: int) -> np.ndarray:
    """Flow in pixels as bytes: -bound is 0, no motion is 128 and +bound is 255."""
    # One pass, which saturates. It rounds halves to even, so the offset is a shade over a half.
    return cv2.addWeighted(flow, 127.5 / bound, flow, 0, 127.50002, dtype=cv2.CV_8U)


def require_two_frames(count: int) -> None:
    if count < 2:
        raise InputError(f"too short for flow: {count} of at least 2 frames")


def flow_images(
    frames: Sequence[np.ndarray], settings: Extraction, device: Device = "cpu"
) -> Iterator[list[bytes]]:
    """From each RGB frame to the next: the JPEG files of x and y."""
    greys = [cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames]
    for flow in flows(greys, settings.preset, device):
        yield [encode(quantise(plane, settings.bound)) for plane in flow]
