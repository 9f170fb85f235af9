"""From frames as a camera gave them to the even steps of time over which motion is measured.

The functions that take frames one by one hold less than a second of them.
"""

import statistics
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count, groupby, islice, pairwise
from typing import NamedTuple, Self

from pydantic import PositiveFloat

from tsda.errors import InputError
from tsda.media.clip import ROUNDING
from tsda.media.frames import Frame
from tsda.schema import Schema

GAP_SECONDS = 1.5  # A longer wait for a frame is a break in the recording.
LONGEST_REPEAT = 0.26  # Seconds. A picture that stays for longer is a scene that stands still.
REPEAT_CHANGE = 0.3  # A repeat differs by less than this share of the changes on both its sides.
NEAR = 1.3  # Rates within this factor show motion alike, as do 24 and 30 frames a second.
SLOWEST_FPS = 4  # Below this, flow cannot follow a person.
FASTEST_FPS = 300  # Frames that are stamped closer together than this were not filmed so.
LONGEST_BUNCH = 100  # Frames.
JUMP_CHANGE = 1.5  # Grey levels. A new key frame of a still scene changes less.
JUMPS_SHARE = 0.8  # Of all the change in footage that is a slow camera's pictures, each held.
PEEKED = 25  # The first frames of a stream, which tell its rate.
TOO_SHORT = "too short for flow: it needs 2 frames or more"


class Motion(NamedTuple):
    """The flow from `first` to `second`, times `gain`."""

    first: Frame
    second: Frame
    gain: float


class Step(NamedTuple):
    """A frame of a clip, and the motion from it to the next. The last step has none."""

    frame: Frame
    motion: Motion | None


class Moment(NamedTuple):
    seconds: float  # In the recording.
    step: Step


class Rates(Schema):
    """Of some footage, in frames a second."""

    fps: PositiveFloat
    distinct_fps: PositiveFloat  # Without the frames that only repeat the one before.

    @classmethod
    def measure(cls, frames: Sequence[Frame]) -> Self | None:
        """None for footage that has no times."""
        if frames and not frames[0].has_time:
            return None
        if len(frames) < 2:
            raise InputError(TOO_SHORT)
        fps = 1 / _usual_wait([frame.seconds for frame in frames])
        share = (sum(1 for _ in _distinct(frames)) - 1) / (len(frames) - 1)
        return cls(fps=_rounded(fps), distinct_fps=_rounded(min(fps * share, _jump_rate(frames))))

    @classmethod
    def learnt(
        cls, source: Sequence["Rates | None"], target: Sequence["Rates | None"]
    ) -> Self | None:
        """Of a run's clips: the source's usual rate if known, and the fewest distinct frames."""
        known = [rates for rates in source if rates] or [rates for rates in target if rates]
        if not known:
            return None
        fewest = min(rates.distinct_fps for rates in (*source, *target) if rates)
        return cls(fps=statistics.median_low(rates.fps for rates in known), distinct_fps=fewest)

    def __str__(self) -> str:
        if self.fps > NEAR * self.distinct_fps:
            return f"{self.fps:.3g} fps, but {self.distinct_fps:.2g} without its repeated frames"
        return f"{self.fps:.3g} fps"

    def covers(self, other: "Rates") -> bool:
        """Whether a model that took such frames as they came can take the other's so, too."""
        alike = max(self.fps, other.fps) <= NEAR * min(self.fps, other.fps)
        return alike and self.distinct_fps <= NEAR * other.distinct_fps


def longest_wait(times: Sequence[float]) -> float:
    """Between two frames, unless the recording has a break there. Time-lapse waits longer."""
    return max(GAP_SECONDS, 4 * statistics.median_low(b - a for a, b in pairwise(times)))


def _rounded(rate: float) -> float:
    return float(f"{rate:.4g}")


def _usual_wait(times: Sequence[float]) -> float:
    longest = longest_wait(times)
    return statistics.fmean(b - a for a, b in pairwise(times) if b - a <= longest)


def _jump_rate(frames: Sequence[Frame]) -> float:
    """Of footage whose pictures each stay for too long to be told from stillness; else infinite."""
    jumps = [
        frame
        for before, frame, after in zip(frames, frames[1:], frames[2:], strict=False)
        if REPEAT_CHANGE * frame.change > max(before.change, after.change)
        and frame.change > JUMP_CHANGE
    ]
    in_jumps, in_all = (sum(frame.change**2 for frame in own) for own in (jumps, frames))
    if len(jumps) < 3 or in_jumps < JUMPS_SHARE * in_all:
        return float("inf")
    return 1 / statistics.median(b.seconds - a.seconds for a, b in pairwise(jumps))


def steps(frames: Iterable[Frame], fps: float | None) -> Iterator[Step]:
    """A step every 1 / `fps` seconds, or without `fps` one for each frame.

    A step's motion is measured between the frames nearest to its ends, and scaled to its length.
    """
    if fps is None:
        return _as_they_come(frames)
    return _evenly(_distinct(_unbunched(_without_gaps(frames, 1 / fps))), 1 / fps)


def step_times(frames: Sequence[Frame], count: int, fps: float) -> list[float]:
    """When the first so many `steps` of these frames were, with the breaks in their places."""
    closed, times = [frame.seconds for frame in _without_gaps(frames, 1 / fps)], []
    for number in range(count):
        last = bisect_right(closed, number / fps + ROUNDING) - 1
        times.append(frames[last].seconds + number / fps - closed[last])
    return times


def moments(frames: Iterable[Frame], fps: float | None) -> Iterator[Iterator[Moment]]:
    """The steps between each two breaks of a recording, with their times."""

    def timed(part: Iterator[Frame]) -> Iterator[Moment]:
        first = next(part)
        for number, step in enumerate(steps(chain([first], part), fps)):
            yield Moment(first.seconds + number / fps if fps else step.frame.seconds, step)

    return map(timed, unbroken(frames, GAP_SECONDS))


def unbroken(frames: Iterable[Frame], longest: float) -> Iterator[Iterator[Frame]]:
    """The parts between longer waits, but for lone frames. Read each before taking the next."""
    breaks, before = 0, float("inf")

    def breaks_before(frame: Frame) -> int:
        nonlocal breaks, before
        breaks += frame.seconds - before > longest
        before = frame.seconds
        return breaks

    for _, part in groupby(frames, breaks_before):
        first, whole = peek(part, 2)
        if len(first) == 2:
            yield whole


def peek(frames: Iterable[Frame], most: int | None = PEEKED) -> tuple[list[Frame], Iterator[Frame]]:
    """The first few, and all of them."""
    remaining = iter(frames)
    first = list(islice(remaining, most))
    return first, chain(first, remaining)


def _as_they_come(frames: Iterable[Frame]) -> Iterator[Step]:
    last = None
    for frame, last in pairwise(frames):
        yield Step(frame, Motion(frame, last, 1))
    if last is None:
        raise InputError(TOO_SHORT)
    yield Step(last, None)


def _without_gaps(frames: Iterable[Frame], length: float) -> Iterator[Frame]:
    """Times run from 0, and each break lasts one step."""
    seconds, before = 0.0, None
    for frame in frames:
        if before is not None:
            wait = frame.seconds - before
            seconds += wait if wait <= GAP_SECONDS else length
        before = frame.seconds
        yield frame._replace(seconds=seconds)


def _unbunched(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Frames stamped as they came over a network lie in bunches. Spread each up to the next."""
    bunch: list[Frame] = []
    wait = 0.0
    for frame in frames:
        is_apart = bunch and frame.seconds - bunch[-1].seconds > 1 / FASTEST_FPS
        if is_apart or len(bunch) == LONGEST_BUNCH:
            wait = (frame.seconds - bunch[0].seconds) / len(bunch)
            yield from _spread(bunch, wait)
            bunch = []
        bunch.append(frame)
    yield from _spread(bunch, wait) if wait else bunch


def _spread(bunch: list[Frame], wait: float) -> Iterator[Frame]:
    return (own._replace(seconds=bunch[0].seconds + n * wait) for n, own in enumerate(bunch))


def _distinct(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Compression makes a repeated frame differ a little, but far less than its neighbours do."""
    shown, kept, left_out = -float("inf"), 0, None
    for frame, around in _with_changes_around(frames):
        if frame.seconds - shown <= LONGEST_REPEAT and frame.change < REPEAT_CHANGE * around:
            left_out = frame
        else:
            shown, kept = frame.seconds, kept + 1
            yield frame
    if kept == 1 and left_out:  # Flow needs two.
        yield left_out


def _with_changes_around(frames: Iterable[Frame]) -> Iterator[tuple[Frame, float]]:
    """Each frame, with the largest change within LONGEST_REPEAT on the quieter of its two sides.

    A side that the start or the end of the footage cuts short may hold only repeats: it is ignored.
    """
    remaining = iter(frames)
    before: list[Frame] = []
    ahead: deque[Frame] = deque()
    while True:
        while not ahead or ahead[-1].seconds - ahead[0].seconds <= LONGEST_REPEAT:
            if (new := next(remaining, None)) is None:
                break
            ahead.append(new)
        if not ahead:
            return
        frame = ahead.popleft()
        earlier = [other for other in before if frame.seconds - other.seconds <= LONGEST_REPEAT]
        later = [other for other in ahead if other.seconds - frame.seconds <= LONGEST_REPEAT]
        whole = []
        if earlier and earlier[0].number:
            whole.append(earlier)
        if later and len(later) < len(ahead):
            whole.append(later)
        sides = whole or [earlier + later]
        yield frame, min(max((other.change for other in side), default=0) for side in sides)
        before = [*earlier, frame]


def _evenly(frames: Iterator[Frame], length: float) -> Iterator[Step]:
    reach = 3 * length  # A step depends on no frame further from it, but for the nearest.
    held: list[Frame] = []
    for number in count():
        start = number * length
        while len(held) < 2 or held[-2].seconds < start + reach:
            if (new := next(frames, None)) is None:
                break
            held.append(new)
        if len(held) < 2:
            raise InputError(TOO_SHORT)
        while len(held) > 2 and held[1].seconds < start - reach:
            del held[0]
        middle, end = start + length / 2, held[-1].seconds
        if number and middle > end:
            yield Step(_nearest(held, start), None)
            return
        first = _nearest(held[:-1], min(start, end - length))
        later = [frame for frame in held if frame.number > first.number]
        second = _nearest(later, first.seconds + length)
        gain = round(length / (second.seconds - first.seconds), 6)
        yield Step(_nearest(held, start), Motion(first, second, gain))


def _nearest(frames: Sequence[Frame], seconds: float) -> Frame:
    """Of two that are as near to the microsecond, the earlier."""
    return min(frames, key=lambda frame: round(abs(frame.seconds - seconds), 6))
