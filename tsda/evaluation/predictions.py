"""What a model makes of a clip, as a record and as rows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tsda.media.clip import Modality

RUNNERS_UP = 2


class Guess(NamedTuple):
    label: str
    confidence: float


class Prediction(NamedTuple):
    path: Path
    label: str
    confidence: float
    runners_up: list[Guess]
    streams: dict[str, Guess]  # What each would say alone.
    span: tuple[float, float] | None  # In a timeline: from and until, in seconds.

    def as_row(self) -> dict[str, Any]:
        row = {"path": str(self.path), "label": self.label, "confidence": round(self.confidence, 4)}
        if self.span:
            row |= {"start": round(self.span[0], 3), "end": round(self.span[1], 3)}
        others = dict(zip(("second", "third"), self.runners_up, strict=False)) | self.streams
        for name, guess in others.items():
            row |= {name: guess.label, f"{name}_confidence": round(guess.confidence, 4)}
        return row


def describe(
    path: Path,
    span: tuple[float, float] | None,
    logits: Mapping[str, np.ndarray],
    classes: list[str],
    fusion: Mapping[Modality, float],
) -> Prediction:
    """Confidence is the softmax of the streams' weighted mean: their sum would overstate it."""

    def ranked(values: np.ndarray) -> list[Guess]:
        shares = np.exp(values - values.max())
        order = np.argsort(-values, kind="stable")[: 1 + RUNNERS_UP]
        return [Guess(classes[k], float(shares[k] / shares.sum())) for k in order]

    weights = {str(name): weight for name, weight in fusion.items() if name in logits}
    best, *runners_up = ranked(logits["fused"] / sum(weights.values()))
    streams = {name: ranked(logits[name])[0] for name in weights}
    return Prediction(path, *best, runners_up, streams, span)
