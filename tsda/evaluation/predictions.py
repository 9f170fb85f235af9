"""What a model makes of a clip, as a record and as rows."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

RUNNERS_UP = 2

Span = tuple[float, float] | None  # In a timeline: from and until, in seconds.


class Guess(NamedTuple):
    label: str
    confidence: float


class Prediction(NamedTuple):
    path: Path
    label: str
    confidence: float
    runners_up: list[Guess]
    streams: dict[str, Guess]  # What each member would say alone.
    span: Span

    def as_row(self) -> dict[str, Any]:
        row = {"path": str(self.path), "label": self.label, "confidence": round(self.confidence, 4)}
        if self.span:
            row |= {"start": round(self.span[0], 3), "end": round(self.span[1], 3)}
        others = dict(zip(("second", "third"), self.runners_up, strict=False)) | self.streams
        for name, guess in others.items():
            row |= {name: guess.label, f"{name}_confidence": round(guess.confidence, 4)}
        return row


def describe(
    clips: Iterable[tuple[Path, Span]], log_probabilities: Mapping[str, Tensor], classes: list[str]
) -> Iterator[Prediction]:
    def ranked(values: np.ndarray) -> list[Guess]:
        order = np.argsort(-values, kind="stable")[: 1 + RUNNERS_UP]
        return [Guess(classes[k], float(np.exp(values[k]))) for k in order]

    for row, (path, span) in enumerate(clips):
        guesses = {name: ranked(own[row].numpy()) for name, own in log_probabilities.items()}
        best, *runners_up = guesses.pop("fused")
        yield Prediction(path, *best, runners_up, {n: own[0] for n, own in guesses.items()}, span)
