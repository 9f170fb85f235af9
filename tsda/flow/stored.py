"""Flow in the form in which it is stored, which is also what the networks see."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import cv2
import numpy as np

from tsda.flow.pyramid import Device, flows
from tsda.media.resizing import resize, stored_size
from tsda.media.store import Extraction, encode
from tsda.media.timing import Motion

BRIGHT_ENOUGH = 0.4  # A darker picture is raised to about this mean, by a gamma curve.
DARKEST = 1e-3


def quantise(flow: np.ndarray, bound: float) -> np.ndarray:
    """Flow in pixels as bytes: -bound is 0, no motion is 128 and +bound is 255."""
    # One pass, which saturates. It rounds halves to even, so the offset is a shade over a half.
    return cv2.addWeighted(flow, 127.5 / bound, flow, 0, 127.50002, dtype=cv2.CV_8U)


def brightened(grey: np.ndarray) -> np.ndarray:
    """TV-L1 weighs differences of grey against smoothness, so it smooths a dark scene flat."""
    mean = min(max(grey.mean() / 255, DARKEST), BRIGHT_ENOUGH)
    curve = 255 * np.linspace(0, 1, 256) ** (np.log(BRIGHT_ENOUGH) / np.log(mean))
    return cv2.LUT(grey, curve.round().astype(np.uint8))


def flow_images(
    motions: Sequence[Motion], settings: Extraction, device: Device = "cpu"
) -> Iterator[list[bytes]]:
    """For each motion, the JPEG files of x and y. In slow footage, several in a row are one."""
    images = {frame.number: frame.image for m in motions for frame in (m.first, m.second)}
    greys = [cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2GRAY) for image in images.values()]
    if settings.flow_size and greys:
        size = stored_size(greys[0].shape[1], greys[0].shape[0], settings.flow_size)
        greys = [resize(grey, size) for grey in greys]
    if settings.brighten:
        greys = [brightened(grey) for grey in greys]
    places = {number: place for place, number in enumerate(images)}
    runs = [list(run) for _, run in groupby(motions, lambda m: (m.first.number, m.second.number))]
    pairs = [(places[run[0].first.number], places[run[0].second.number]) for run in runs]
    for run, flow in zip(runs, flows(greys, settings.preset, device, pairs), strict=True):
        files = [encode(quantise(plane, settings.bound / run[0].gain)) for plane in flow]
        yield from [files] * len(run)
