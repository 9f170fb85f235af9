"""Coarse-to-fine TV-L1, on either device."""

import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tsda.flow.presets import PRESETS, Preset
from tsda.memory import memory_advice

SMALLEST_SIDE = 16
KEPT_PYRAMIDS = 8  # A pair's second frame is soon another's first.

Device = Literal["cpu", "cuda"]

_on_gpu = threading.Semaphore(2)  # So that its memory does not grow with the threads.


def tvl1(
    first: np.ndarray, second: np.ndarray, preset: str = "reference", device: Device = "cpu"
) -> NDArray[np.float32]:
    """The flow between two grey uint8 images: (height, width, 2), x then y, in pixels."""
    return np.stack(list(next(flows([first, second], preset, device))), axis=-1)


def flows(
    frames: Sequence[np.ndarray],
    preset: str,
    device: Device,
    pairs: Sequence[tuple[int, int]] | None = None,
) -> Iterator[np.ndarray]:
    """Between these `pairs` of grey frames, or from each to the next, as (2, height, width).

    Each depends on its pair alone.
    """
    if preset not in PRESETS:
        raise ValueError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    for image in frames:
        if image.dtype != np.uint8 or image.ndim != 2 or not image.size:
            raise ValueError(f"expected a grey uint8 image, got {image.dtype} {image.shape}")
        if image.shape != frames[0].shape:
            raise ValueError(f"the images differ in size: {frames[0].shape} and {image.shape}")
    p, solver = PRESETS[preset], backend(device)
    pairs = list(pairwise(range(len(frames)))) if pairs is None else pairs
    if device == "cpu":

        @lru_cache(KEPT_PYRAMIDS)
        def pyramid(index: int) -> list[Any]:
            return _pyramid(solver, np.ascontiguousarray(frames[index], np.float32), p)

        for first, second in pairs:
            yield _solve(solver, pyramid(first), pyramid(second), p)
    elif pairs:  # All at once.
        with _on_gpu, memory_advice():
            firsts, seconds = (
                _pyramid(solver, solver.upload(np.stack([frames[index] for index in side])), p)
                for side in zip(*pairs, strict=True)
            )
            fields = _solve(solver, firsts, seconds, p).copy_to_host()
            del firsts, seconds
        yield from fields


def backend(device: Device) -> Any:
    """The module with that device's kernels. Numba is slow to import; stored clips do without."""
    if device not in ("cpu", "cuda"):
        raise ValueError(f"unknown device {device!r}; choose from cpu, cuda")
    return import_module("tsda.flow.cpu" if device == "cpu" else "tsda.flow.gpu")


def _pyramid(solver: Any, image: Any, preset: Preset) -> list[Any]:
    """The coarsest level first."""
    levels = [image]
    while (
        len(levels) < preset.scales
        and round(min(levels[0].shape[-2:]) * preset.step) >= SMALLEST_SIDE
    ):
        levels.insert(0, solver.shrink(levels[0], preset.step))
    return levels


def _solve(solver: Any, firsts: list[Any], seconds: list[Any], p: Preset) -> Any:
    flow = None
    for first, second in zip(firsts, seconds, strict=True):
        flow = solver.start_flow(first, flow, 1 / p.step)
        solver.refine(first, second, flow, p.warps, p.iterations, p.epsilon, p.median_every)
    return flow
