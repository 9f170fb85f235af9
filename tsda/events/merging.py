"""From what a model makes of each window to events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tsda.media.clip import Span

LEAST_BELIEF = 0.5


class Event(NamedTuple):
    path: str  # The input, without any password.
    start: float  # In seconds from its first frame, or by the clock of a caller's own frames.
    end: float | None  # None where an event is announced as it starts.
    label: str
    confidence: float

    def as_row(self) -> dict[str, Any]:
        end = None if self.end is None else round(self.end, 3)
        rounded = {"start": round(self.start, 3), "confidence": round(self.confidence, 4)}
        return self._asdict() | rounded | {"end": end}


class Rules(NamedTuple):
    """Of what is reported."""

    labels: Sequence[str | None]  # For each class, and then for unknown. None is no event.
    threshold: float
    least_length: float
    starts: bool  # Whether events are also announced as they start.


@dataclass
class _Run:
    """Of windows with one label."""

    column: int
    start: float
    total: float = 0  # Of the confidences.
    count: int = 0
    is_announced: bool = False


class Merger:
    """A window's belief is averaged with its neighbours', and holds for the time at its middle."""

    def __init__(self, path: str, rules: Rules) -> None:
        self._path, self._rules = path, rules
        self._recent: list[tuple[Span, np.ndarray]] = []  # The last is not yet decided.
        self._decided = 0.0  # Until when.
        self._run: _Run | None = None

    def add(self, span: Span, belief: np.ndarray | None) -> Iterator[Event]:
        """A probability for each class and for unknown. What they lack of 1 is background too.

        Without a belief, the last one holds.
        """
        if not self._recent:
            if belief is not None:
                self._recent, self._decided = [(span, belief)], span.start
            return
        before, last = self._recent[-1]
        self._recent = [*self._recent[-2:], (span, last if belief is None else belief)]
        yield from self._decide(self._recent, float(np.mean([*before, *span])))

    def end(self, seconds: float) -> Iterator[Event]:
        """Of the stretch."""
        if self._recent:
            yield from self._decide(self._recent[-2:], max(seconds, self._decided))
            yield from self._finish()
            self._recent = []

    def _decide(self, windows: Sequence[tuple[Span, np.ndarray]], until: float) -> Iterator[Event]:
        belief = np.mean([own for _, own in windows], 0)
        column = self._column(belief)
        if self._run and self._run.column != column:
            yield from self._finish()
        if column is None:
            self._decided = until
            return
        run = self._run = self._run or _Run(column, self._decided)
        run.total, run.count, self._decided = run.total + belief[column], run.count + 1, until
        if self._rules.starts and not run.is_announced and (event := self._event(run)):
            run.is_announced = True
            yield event._replace(end=None)

    def _column(self, belief: np.ndarray) -> int | None:
        """A class's if that of some event is likelier than all else, and else perhaps unknown's."""
        of_events = belief[:-1] * [label is not None for label in self._rules.labels[:-1]]
        if of_events.sum() > LEAST_BELIEF:
            return int(of_events.argmax())
        is_unknown = belief[-1] > 1 - of_events.sum() - belief[-1]
        return len(belief) - 1 if is_unknown else None

    def _finish(self) -> Iterator[Event]:
        if self._run and (event := self._event(self._run)):
            yield event
        self._run = None

    def _event(self, run: _Run) -> Event | None:
        """One that was announced is always ended."""
        rules, confidence = self._rules, float(run.total / run.count)
        counts = confidence >= rules.threshold and self._decided - run.start >= rules.least_length
        if (label := rules.labels[run.column]) is None or not (counts or run.is_announced):
            return None
        return Event(self._path, run.start, self._decided, label, confidence)
