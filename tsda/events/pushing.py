"""Frames that a caller has in memory, with their times."""

import math
import queue
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator
from numbers import Real

import numpy as np

from tsda.errors import InputError
from tsda.events.merging import Event
from tsda.media.frames import USUAL_FPS, Frame, Sequencer, from_image
from tsda.media.region import Region
from tsda.media.resizing import Size, resize, stored_size

Stamped = tuple[np.ndarray, float]  # uint8 RGB, and its time in seconds.
_Frames = queue.SimpleQueue[Frame | None]  # None ends them.
_Answers = queue.SimpleQueue[Event | Exception | None]  # None asks for a frame.


class Framer:
    """Makes frames as a decoder would. They are copies, so the caller may use its array again."""

    def __init__(self, size: Size, region: Region | None) -> None:
        self._size, self._region = size, region
        self._sequencer = Sequencer(USUAL_FPS)
        self._shape: tuple[int, int] | None = None
        self._last = -math.inf

    def frame(self, stamped: Stamped) -> Frame:
        if not isinstance(stamped, tuple | list) or len(stamped) != 2:
            raise InputError("expected a path, or pairs of a frame and its time in seconds")
        image, seconds = stamped
        if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape[2:] != (3,):
            got = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image)
            raise InputError(f"expected uint8 RGB of shape (height, width, 3), got {got}")
        if not image.size:
            raise InputError("the frame is empty")
        if not isinstance(seconds, Real) or not self._last < float(seconds) < math.inf:
            raise InputError(f"a frame's time must be later than the last one's, got {seconds!r}")
        shown = self._region.crop(image) if self._region else image
        self._last = float(seconds)
        self._shape = self._shape or stored_size(shown.shape[1], shown.shape[0], self._size)
        frame = self._sequencer.frame(from_image(image, self._last))
        return frame._replace(image=resize(shown, self._shape))


class Pushed:
    """Finds events in frames that are given one at a time. A thread runs the code that pulls."""

    def __init__(
        self, framer: Framer, events_in: Callable[[Iterable[Frame]], Iterator[Event]]
    ) -> None:
        self._framer, self._is_open = framer, True
        self._frames: _Frames = queue.SimpleQueue()
        self._answers: _Answers = queue.SimpleQueue()
        self._count = 0
        job = events_in, self._frames, self._answers
        threading.Thread(target=_answer, args=job, daemon=True).start()
        weakref.finalize(self, self._frames.put, None).atexit = False  # Or the thread would stay.
        self._collect()

    def push(self, frame: np.ndarray, seconds: float) -> list[Event]:
        """uint8 RGB of shape (height, width, 3). Returns the events that are now known."""
        if not self._is_open:
            raise InputError("this detector is closed")
        self._frames.put(self._framer.frame((frame, seconds)))
        self._count += 1
        return self._collect()

    def close(self) -> list[Event]:
        """Returns the events that were still going on."""
        if not self._is_open:
            return []
        self._is_open = False
        self._frames.put(None)
        return self._collect() if self._count > 1 else []

    def _collect(self) -> list[Event]:
        """Until the thread needs another frame."""
        events = []
        while (answer := self._answers.get()) is not None:
            if isinstance(answer, Exception):
                self._is_open = False
                raise answer
            events.append(answer)
        return events


def _answer(
    events_in: Callable[[Iterable[Frame]], Iterator[Event]], frames: _Frames, answers: _Answers
) -> None:
    def asked() -> Frame | None:
        answers.put(None)
        return frames.get()

    try:
        for event in events_in(iter(asked, None)):
            answers.put(event)
        answers.put(None)
    except Exception as error:
        answers.put(error)
