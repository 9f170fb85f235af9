"""How the source's events unfold in time, which tells how to look for them in a recording."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from tsda.media.activity import Watch
from tsda.media.store import StoredClip
from tsda.schema import Schema

WINDOWS = 1.0, 6.0  # The shortest and the longest, in seconds.
STRIDES = 3  # In a window.
LONGEST_STRIDE = 1.25
SHORTEST_PAUSE, LONGEST_PAUSE = 0.1, 0.6  # In seconds, and in windows.
PAUSE_ROOM = 1.5  # Against those of the source.
LONGEST_MARGIN = 0.5
SHORTEST_SHARE = 0.4  # Of the source's short events.
REST = 1.0  # Seconds. A class rests if its clips usually begin or end with so long a stillness.
WATCHED_CLIPS, WATCHED_FRAMES = 60, 300  # In all, though at least two a class; and of each.
LOW, HIGH = 0.1, 0.9  # Quantiles.

Seconds = Annotated[float, Field(ge=0, le=60)]


class Habits(Schema):
    """The defaults are for a model that has no record of them."""

    window: Annotated[Seconds, Field(ge=WINDOWS[0])] = 2
    shortest: Seconds = 0.5  # Of an event.
    pause: Seconds = 0.5  # The longest within one.
    margin: Seconds = 0.2  # Of stillness, before and after its movement.
    resting: tuple[str, ...] = ()  # The classes that may go on while nothing moves.
    counts_camera: bool = False  # Whether some class is only a move of the whole picture.

    @property
    def stride(self) -> float:
        return min(self.window / STRIDES, LONGEST_STRIDE)

    @classmethod
    def of(
        cls, events: Mapping[str, Sequence[StoredClip]], window: float | None, has_background: bool
    ) -> Self:
        """From each class's clips. The `window` is as long as the usual one unless given."""
        lengths = [clip.seconds for clips in events.values() for clip in clips]
        window = window or window_for(lengths)
        shortest = min(SHORTEST_SHARE * float(np.quantile(lengths, LOW)), window)
        count = max(WATCHED_CLIPS // len(events), 2)
        watched = {name: [c for c in own if c.count("rgb")][:count] for name, own in events.items()}
        if not all(watched.values()):
            return cls(window=window, shortest=shortest)
        counts_camera = False
        courses = {name: [_course(c, False) for c in own] for name, own in watched.items()}
        for name, own in courses.items():
            if not _usually_moves(own):
                with_camera = [_course(clip, True) for clip in watched[name]]
                if _usually_moves(with_camera):
                    counts_camera, courses[name] = True, with_camera
        resting = [name for name, own in courses.items() if _rests(own, has_background)]
        pause = max(np.quantile([c.pause for c in own], HIGH) for own in courses.values())
        margin = np.median([np.mean(c.edges) for own in courses.values() for c in own])
        return cls(
            window=window,
            shortest=shortest,
            pause=np.clip(PAUSE_ROOM * pause, SHORTEST_PAUSE, LONGEST_PAUSE * window),
            margin=min(margin, LONGEST_MARGIN),
            resting=tuple(resting),
            counts_camera=counts_camera,
        )


def window_for(lengths: Sequence[float]) -> float:
    return float(np.clip(np.median(lengths), *WINDOWS))


class _Course(NamedTuple):
    """Of one clip, in seconds of stillness."""

    moves: bool
    edges: tuple[float, float]  # At its start, and at its end.
    pause: float  # The longest between.
    stays: bool  # Whether whoever moved has stayed, in another place or pose.


def _course(clip: StoredClip, counts_camera: bool) -> _Course:
    times, rates = clip.times(), clip.rates
    steps_a_frame = len(times) / clip.seconds / rates.fps if rates else 1
    indices = range(0, len(times), max(round(steps_a_frame), 1))[:WATCHED_FRAMES]
    times = [times[index] for index in indices]
    watch, movements, first = Watch(counts_camera), {}, None
    for index, seconds in zip(indices, times, strict=True):
        stir = watch.stir(seconds, clip.read("rgb", [index])[0])
        first = watch.look if first is None else first
        lasts_throughout = index == indices[-1] and index and stir.since == times[1]
        if stir.since is not None and (stir.moves or lasts_throughout):
            movements[stir.since] = seconds
    if not movements:
        return _Course(False, (times[-1] - times[0],) * 2, 0, False)
    pauses = [start - end for (_, end), (start, _) in pairwise(movements.items())]
    edges = min(movements) - times[0], times[-1] - max(movements.values())
    return _Course(
        True, edges, max(pauses, default=0), first is not None and not watch.shows(first)
    )


def _rests(courses: Sequence[_Course], has_background: bool) -> bool:
    """A model that knows the background can itself tell if whoever stays is still in the event."""
    stays = has_background and 2 * sum(course.stays for course in courses) > len(courses)
    is_calm = np.median([max(course.edges) for course in courses]) >= REST
    return bool(stays or is_calm or not _usually_moves(courses))


def _usually_moves(courses: Sequence[_Course]) -> bool:
    return 2 * sum(course.moves for course in courses) > len(courses)
