"""Divide a long video into windows of so many seconds."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tsda.errors import InputError
from tsda.media.frames import Frame
from tsda.media.timing import TOO_SHORT, longest_wait

ROUNDING = 1e-3  # Of time stamps, in seconds.
SHORTEST_LAST = 0.25  # Of a window. A shorter last one joins the one before.


class Window(NamedTuple):
    frames: Sequence[Frame]
    start: float
    end: float


def windows(frames: Sequence[Frame], seconds: float) -> list[Window]:
    """None spans a break in the recording. A lone frame between two breaks is left out."""
    if len(frames) < 2:
        raise InputError(TOO_SHORT)
    longest = longest_wait([frame.seconds for frame in frames])
    breaks = [n for n, (a, b) in enumerate(pairwise(frames), 1) if b.seconds - a.seconds > longest]
    parts = (frames[start:end] for start, end in pairwise([0, *breaks, len(frames)]))
    return [window for part in parts if len(part) > 1 for window in _unbroken(part, seconds)]


def _unbroken(frames: Sequence[Frame], seconds: float) -> Iterator[Window]:
    def slot(frame: Frame) -> float:
        return (frame.seconds - frames[0].seconds + ROUNDING) // seconds

    first, last = 0, frames[-1].seconds
    for index, frame in enumerate(frames):
        both_can_move = min(index - first, len(frames) - index) >= 2
        is_roomy = both_can_move and last - frame.seconds >= SHORTEST_LAST * seconds
        if slot(frame) > slot(frames[first]) and is_roomy:
            yield Window(frames[first:index], frames[first].seconds, frame.seconds)
            first = index
    yield Window(frames[first:], frames[first].seconds, 2 * last - frames[-2].seconds)
