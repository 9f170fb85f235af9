"""What a model makes of a clip, as a record and as rows."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from tsda.media.clip import Span

RUNNERS_UP = 2
UNKNOWN = "unknown"


class Guess(NamedTuple):
    label: str
    confidence: float


class Prediction(NamedTuple):
    path: Path
    label: str
    confidence: float
    runners_up: list[Guess]
    streams: dict[str, Guess]  # What each member would say alone.
    span: Span | None
    nearest: Guess | None = None  # The likeliest class, from a model that can say "unknown".
    is_unknown: bool = False

    def as_row(self) -> dict[str, Any]:
        row = {"path": str(self.path), "label": self.label, "confidence": round(self.confidence, 4)}
        if self.span:
            row |= {"start": round(self.span[0], 3), "end": round(self.span[1], 3)}
        others = {"nearest": self.nearest} if self.nearest else {}
        others |= dict(zip(("second", "third"), self.runners_up, strict=False)) | self.streams
        for name, guess in others.items():
            row |= {name: guess.label, f"{name}_confidence": round(guess.confidence, 4)}
        return row


def unknown_label(classes: Iterable[str]) -> str:
    """In brackets if one of the classes has that name."""
    label, taken = UNKNOWN, {name.strip().casefold() for name in classes}
    while label in taken:
        label = f"({label})"
    return label


def describe(
    clips: Iterable[tuple[Path, Span | None]],
    log_probabilities: Mapping[str, Tensor],
    classes: list[str],
    unknown: Tensor | None = None,
    closed_set: bool = False,
) -> Iterator[Prediction]:
    """`unknown` has the log odds of each clip's being so, if the model can tell."""

    def ranked(values: np.ndarray) -> list[Guess]:
        order = np.argsort(-values, kind="stable")[: 1 + RUNNERS_UP]
        return [Guess(classes[k], float(np.exp(values[k]))) for k in order]

    for row, (path, span) in enumerate(clips):
        guesses = {name: ranked(own[row].numpy()) for name, own in log_probabilities.items()}
        best, *runners_up = guesses.pop("fused")
        streams = {name: own[0] for name, own in guesses.items()}
        if unknown is None:
            yield Prediction(path, *best, runners_up, streams, span)
            continue
        is_unknown = bool(unknown[row] > 0) and not closed_set
        said = Guess(unknown_label(classes), float(unknown[row].sigmoid())) if is_unknown else best
        yield Prediction(path, *said, runners_up, streams, span, best, is_unknown)
