"""The windows of unbroken footage that are worth looking at, found as it comes.

A stretch lasts while things move, and through pauses as long as the source's events have. Windows
slide over it. If some class can rest, it lasts until the scene is again as it was before.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tsda.datasets.habits import Habits
from tsda.media.activity import BLIP, LAG, Stir, Watch
from tsda.media.clip import Span
from tsda.media.timing import Moment, Step

# Seconds. A shorter pause ends no stretch if something is still there; a longer one does if not.
FAIR_PAUSE = 1
SPARE = 1  # Seconds of footage that are held beyond the need.


class Window(NamedTuple):
    span: Span
    steps: list[Step]  # There are none if the scene is just as in the window before.
    is_still: bool


class Ending(NamedTuple):
    """Of the stretch whose windows came before."""

    seconds: float


@dataclass
class _Stretch:
    start: float
    began: float  # To move.
    moved: float  # When something last did.
    next_start: float  # Of a window.
    last: Window | None = None


def find_windows(moments: Iterable[Moment], habits: Habits) -> Iterator[Window | Ending]:
    finder = _Finder(habits)
    for moment in moments:
        yield from finder.add(moment)
    yield from finder.close(rests=bool(habits.resting))


class _Finder:
    def __init__(self, habits: Habits) -> None:
        self._habits, self._watch = habits, Watch(habits.counts_camera)
        self._held: deque[Moment] = deque()
        self._reach = (
            habits.window
            + habits.stride
            + max(habits.pause, FAIR_PAUSE)
            + habits.margin
            + BLIP
            + SPARE
        )
        self._stir = Stir(None, False, False)
        self._stretch: _Stretch | None = None
        self._ended = -math.inf  # When the last stretch did.
        self._empty: np.ndarray | None = None  # The scene outside the stretches.

    def add(self, moment: Moment) -> Iterator[Window | Ending]:
        habits, held, now = self._habits, self._held, moment.seconds
        held.append(moment)
        while now - held[0].seconds > self._reach:
            held.popleft()
        if len(held) == 1 or held[-2].step.frame.number != moment.step.frame.number:
            self._stir = self._watch.stir(now, np.asarray(moment.step.frame.image))
        stir = self._stir  # A slow camera's frame serves for several steps.
        # What rests may have come to be there in an instant, as after a cut.
        if stir.since is not None and (stir.moves or (habits.resting and stir.is_large)):
            start = max(stir.since - LAG - habits.margin, self._ended, held[0].seconds)
            self._stretch = self._stretch or _Stretch(start, stir.since - LAG, now, start)
            self._stretch.moved = now
        if not (stretch := self._stretch):
            if stir.since is None and now - held[0].seconds >= BLIP:
                self._empty = self._watch.look
            return
        while stretch.next_start + habits.window <= self._end(stretch, bool(habits.resting)):
            yield self._window(stretch, stretch.next_start, stretch.next_start + habits.window)
            stretch.next_start += habits.stride
        if self._is_over((now if stir.since is None else stir.since) - stretch.moved):
            yield from self.close(rests=False)

    def _is_over(self, paused: float) -> bool:
        """After a pause of so many seconds. A longer one is allowed while something is there."""
        habits = self._habits
        usual = math.inf if habits.resting else max(habits.pause, habits.margin)
        if self._empty is None:
            return paused > usual
        if paused <= min(usual, FAIR_PAUSE):
            return False
        return paused > max(usual, FAIR_PAUSE) or self._watch.shows(self._empty)

    def close(self, rests: bool) -> Iterator[Window | Ending]:
        if not (stretch := self._stretch):
            return
        habits, end = self._habits, self._end(stretch, rests)
        self._stretch, self._ended = None, end
        if stretch.last is None:
            if (end if rests else stretch.moved) - stretch.began < habits.shortest:
                return
            yield self._window(stretch, stretch.start, end)
        elif end - stretch.last.span.end > habits.stride / 2:
            yield self._window(stretch, end - habits.window, end)
        yield Ending(end)

    def _end(self, stretch: _Stretch, rests: bool) -> float:
        """As far as it is known to last."""
        now = self._held[-1].seconds
        return now if rests else min(stretch.moved + self._habits.margin, now)

    def _window(self, stretch: _Stretch, start: float, end: float) -> Window:
        span, is_still = Span(start, end), stretch.moved < start
        repeats = is_still and stretch.last is not None and stretch.last.is_still
        steps = [] if repeats else [own.step for own in self._held if span.holds(own.seconds)]
        stretch.last = Window(span, [], is_still)
        return Window(span, steps if len(steps) > 1 else [], is_still)
