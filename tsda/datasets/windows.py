"""Divide a long video into windows: of so many seconds as its frames come, or given ones."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tsda.errors import InputError
from tsda.media.clip import ROUNDING, Span
from tsda.media.frames import Frame
from tsda.media.timing import TOO_SHORT, longest_wait, peek, unbroken

SHORTEST_LAST = 0.25  # Of a window. A shorter last one joins the one before.


class Window(NamedTuple):
    frames: list[Frame]
    span: Span | None  # None for the whole video.


def windows(frames: Iterable[Frame], seconds: float) -> Iterator[Window]:
    """None spans a break in the recording. A lone frame between two breaks is left out."""
    first, frames = peek(frames)
    if len(first) < 2:
        raise InputError(TOO_SHORT)
    for part in unbroken(frames, longest_wait([frame.seconds for frame in first])):
        yield from _of_unbroken(part, seconds)


def during(frames: list[Frame], spans: Sequence[Span]) -> list[Window]:
    """In order. Without spans, the whole video is one window."""
    times, found = [frame.seconds + ROUNDING for frame in frames], []
    for span in sorted(spans):
        found.append(
            Window(frames[bisect_left(times, span.start) : bisect_left(times, span.end)], span)
        )
    return found or [Window(frames, None)]


def _of_unbroken(frames: Iterator[Frame], seconds: float) -> Iterator[Window]:
    held = [next(frames)]
    origin = held[0].seconds

    def slot(frame: Frame) -> float:
        return (frame.seconds - origin + ROUNDING) // seconds

    cut = 0  # Where in `held` the next window begins, once that is known. Flow needs two frames.
    for frame in frames:
        if cut and frame.seconds - held[cut].seconds >= SHORTEST_LAST * seconds:
            yield Window(held[:cut], Span(held[0].seconds, held[cut].seconds))
            held, cut = held[cut:], 0
        held.append(frame)
        if not cut and len(held) > 2 and slot(frame) > slot(held[0]):
            cut = len(held) - 1
    yield Window(held, Span(held[0].seconds, 2 * held[-1].seconds - held[-2].seconds))
