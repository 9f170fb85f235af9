"""What the rest of tsda asks of a clip, however it is kept."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import numpy as np

Kind = Literal["video", "image"]
Modality = Literal["rgb", "flow"]

ROUNDING = 1e-3  # Of time stamps, in seconds.


class Span(NamedTuple):
    """Of a recording, in seconds from its first frame."""

    start: float
    end: float

    @property
    def length(self) -> float:
        return self.end - self.start

    def holds(self, seconds: float) -> bool:
        """Whether a frame of this time is part of it."""
        return self.start <= seconds + ROUNDING < self.end

    def shared_with(self, other: "Span") -> float:
        return max(min(self.end, other.end) - max(self.start, other.start), 0)

    def without(self, others: Iterable["Span"]) -> Iterator["Span"]:
        """What is left of it. The others are in the order of their starts."""
        reached = self.start
        for other in others:
            if other.start >= self.end:
                break
            if other.start > reached:
                yield Span(reached, other.start)
            reached = max(reached, other.end)
        if reached < self.end:
            yield Span(reached, self.end)


WHOLE = Span(0, math.inf)


class Clip(Protocol):
    """It holds no open file, so loader processes can share it."""

    @property
    def path(self) -> Path: ...

    @property
    def identity(self) -> str:
        """A digest of its content: the same wherever the clip is kept."""

    def count(self, modality: Modality) -> int:
        """Of its frames, or of its flow fields."""

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        """An RGB image for each index, or two grey ones: the x and y flow as stored."""
