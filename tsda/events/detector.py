"""Run a model over footage as it comes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tsda.datasets.background import is_background
from tsda.datasets.excerpts import Cutter, Excerpt, looked_at_by
from tsda.datasets.habits import Habits
from tsda.errors import InputError
from tsda.evaluation.predictions import unknown_label
from tsda.events.merging import Event, Merger, Rules
from tsda.events.windows import Ending, Window, find_windows
from tsda.media.clip import Span
from tsda.media.frames import Frame
from tsda.media.timing import Rates, moments, peek
from tsda.models.card import Card
from tsda.models.model import Model, Scorer

WINDOWS_AT_ONCE = 8  # Where nobody waits for them.


class Sighting(NamedTuple):
    """A window, as the model's members see it."""

    span: Span
    is_still: bool
    features: list[Tensor] | None  # None if it was not looked at.


def habits_of(card: Card) -> Habits:
    return card.habits or Habits()


def rules_for(
    card: Card,
    threshold: float = 0,
    min_length: float | None = None,
    unknown: bool = False,
    starts: bool = False,
) -> Rules:
    if card.kind != "video":
        raise InputError("this model is of images, so it cannot find events in footage")
    if not 0 <= threshold <= 1:
        raise InputError(f"the threshold must be from 0 to 1, not {threshold}")
    if min_length is not None and not 0 <= min_length < float("inf"):
        raise InputError(f"the least length must be a number of seconds, not {min_length}")
    labels = [None if is_background(name) else name for name in card.classes]
    labels.append(unknown_label(card.classes) if unknown else None)
    least = habits_of(card).shortest if min_length is None else min_length
    return Rules(labels, threshold, least, starts)


class Spotter:
    """From frames to the features of the windows that are worth looking at."""

    def __init__(self, model: Model, scorer: Scorer, pool: Executor) -> None:
        self._card, self._scorer, self._pool = model.card, scorer, pool
        self._looked_at = looked_at_by([member.reader for member in model.members])

    def sightings(
        self,
        name: str,
        frames: Iterable[Frame],
        admits: Callable[[Span], bool] | None = None,
        on_rates: Callable[[Rates | None], object] = lambda rates: None,
    ) -> Iterator[Sighting | Ending]:
        """For live footage, `admits` says whether there is time for a window, and none waits.

        A fault in the footage is raised once what came before it has been given.
        """
        faults: list[Exception] = []

        def until_a_fault() -> Iterator[Frame]:
            try:
                yield from frames
            except InputError as error:
                faults.append(error)

        first, sound = peek(until_a_fault())
        if len(first) > 1 or not faults:
            on_rates(rates := Rates.measure(first))
            batch = []
            for found, excerpt in self._excerpts(name, sound, rates, admits):
                batch.append((found, excerpt))
                if admits or not excerpt or len(batch) == WINDOWS_AT_ONCE:
                    yield from self._seen(batch)
                    batch = []
            yield from self._seen(batch)
        if faults:
            raise faults[0]

    def _excerpts(
        self,
        name: str,
        frames: Iterable[Frame],
        rates: Rates | None,
        admits: Callable[[Span], bool] | None,
    ) -> Iterator[tuple[Window | Ending, Excerpt | None]]:
        assert self._card.extraction
        settings = self._card.extraction.fitted(self._card.rates, rates)
        cutter = Cutter(Path(name), settings, self._looked_at, self._pool)
        for part in moments(frames, settings.fps):
            for found in find_windows(part, habits_of(self._card)):
                if isinstance(found, Ending):
                    yield found, None
                    continue
                is_due = found.steps and (admits is None or admits(found.span))
                yield found._replace(steps=[]), cutter.cut(found.steps) if is_due else None

    def _seen(
        self, batch: Sequence[tuple[Window | Ending, Excerpt | None]]
    ) -> Iterator[Sighting | Ending]:
        excerpts = [excerpt for _, excerpt in batch if excerpt]
        features = self._scorer.features(excerpts) if excerpts else []
        rows = zip(*(own.split(1) for own in features), strict=True)
        for found, excerpt in batch:
            if isinstance(found, Ending):
                yield found
            else:
                yield Sighting(found.span, found.is_still, list(next(rows)) if excerpt else None)


class Judge:
    """From the sightings of one input to its events."""

    def __init__(self, model: Model, name: str, rules: Rules) -> None:
        self._model, self._merger = model, Merger(name, rules)
        self._resting = habits_of(model.card).resting
        self._must_move = np.array([name not in self._resting for name in model.card.classes])

    def take(self, found: Sighting | Ending) -> Iterator[Event]:
        if isinstance(found, Ending):
            return self._merger.end(found.seconds)
        return self._merger.add(found.span, self._belief(found))

    def _belief(self, sighting: Sighting) -> np.ndarray | None:
        """A probability for each class, and then for unknown."""
        if (features := sighting.features) is None:
            return None
        model = self._model
        classes = model.log_probabilities(model.logits(features))["fused"][0].exp().numpy()
        odds = model.unknown(features, may_rest=bool(self._resting))
        unknown = 0 if odds is None else float(torch.sigmoid(odds))
        belief = np.append(classes * (1 - unknown), unknown)
        if sighting.is_still:  # Stillness is no unknown action.
            belief *= np.append(~self._must_move, False)
        return belief
