"""Coarse-to-fine TV-L1, and its presets."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

SMALLEST_SIDE = 16


@dataclass(frozen=True)
class Preset:
    scales: int
    step: float  # The size of a level over that of the next finer one.
    warps: int
    rounds: int  # Per warp. With `median`, each starts with a 5x5 median of the flow.
    iterations: int  # Per round.
    epsilon: float  # A warp ends when the root mean squared update falls to this, in pixels.
    median: bool


PRESETS = {
    "reference": Preset(5, 0.8, warps=5, rounds=10, iterations=30, epsilon=0.01, median=True),
    "fast": Preset(8, 0.5, warps=2, rounds=10, iterations=30, epsilon=0.02, median=False),
}


def tvl1(first: np.ndarray, second: np.ndarray, preset: str = "reference") -> NDArray[np.float32]:
    """The flow between two grey uint8 images: (height, width, 2), x then y, in pixels."""
    from tsda.flow.cpu import refine  # Numba is slow to import, and stored clips do not need it.

    if preset not in PRESETS:
        raise ValueError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    for image in (first, second):
        if image.dtype != np.uint8 or image.ndim != 2 or not image.size:
            raise ValueError(f"expected a grey uint8 image, got {image.dtype} {image.shape}")
    if first.shape != second.shape:
        raise ValueError(f"the images differ in size: {first.shape} and {second.shape}")

    p = PRESETS[preset]
    levels = list(zip(_pyramid(first, p), _pyramid(second, p), strict=True))
    flow = np.zeros((2, *levels[-1][0].shape), np.float32)
    for depth, (a, b) in enumerate(reversed(levels)):
        if depth:
            coarse, flow = flow / np.float32(p.step), np.empty((2, *a.shape), np.float32)
            for source, out in zip(coarse, flow, strict=True):
                cv2.resize(source, a.shape[::-1], dst=out)
        refine(a, b, flow, p.warps, p.rounds, p.iterations, p.epsilon, p.median)
    return np.asarray(cv2.merge(list(flow)), np.float32)


def _pyramid(image: np.ndarray, preset: Preset) -> list[np.ndarray]:
    """The finest level first."""
    levels: list[np.ndarray] = [np.ascontiguousarray(image, np.float32)]
    while (
        len(levels) < preset.scales and round(min(levels[-1].shape) * preset.step) >= SMALLEST_SIDE
    ):
        levels.append(cv2.resize(levels[-1], None, fx=preset.step, fy=preset.step))
    return levels
