"""Score the events that a finished model finds in labelled recordings."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from tsda import ranks
from tsda.apis.detection import Detection
from tsda.console import log
from tsda.datasets.background import is_background
from tsda.datasets.entry import Entry
from tsda.datasets.gathering import is_uneventful, list_parts
from tsda.datasets.labels import class_names, not_among
from tsda.datasets.outlines import outlines
from tsda.errors import InputError, listed
from tsda.events.detector import Judge, Spotter
from tsda.events.merging import Event, Rules
from tsda.events.scoring import event_metrics
from tsda.models.model import Model, Scorer
from tsda.runtime import Runtime


class Truth(NamedTuple):
    events: list[Event]
    lengths: dict[Path, float]  # Of every recording, in seconds.
    footage: float  # Their seconds in all, without the breaks.


def read_truth(given: Sequence[Path], classes: list[str], rename: Mapping[str, str]) -> Truth:
    """An action of none of the classes is no event."""
    parts = list_parts(given, "video", "test")
    entries = [entry for _, own in parts for entry in own]
    if plain := [entry.origin for entry in entries if not entry.span]:
        raise InputError(
            "--recordings needs a table with the columns path, start, end and label. "
            f"These have no times; give trimmed clips as --target:{listed(plain, 5)}"
        )
    found = outlines(entries)
    named: list[tuple[Entry, str]] = []
    for data, own in parts:
        marked = [entry for entry in own if not is_uneventful(entry)]
        named += zip(marked, class_names(data, marked, classes, rename), strict=True)
    names = {name for _, name in named if not is_background(name)}
    if further := sorted(names - set(classes)):
        fault = not_among(", ".join(map(str, given)), further, classes)
        if len(further) == len(names):
            raise InputError(fault)
        log.warning(f"Taken for no events, since {fault}")
    events = [
        Event(str(e.path), e.span.start, min(e.span.end, found[e.path].seconds), name, 1)
        for e, name in named
        if e.span and name in classes and not is_background(name)
    ]
    footage = sum(outline.footage for outline in found.values())
    return Truth([*dict.fromkeys(events)], {p: own.seconds for p, own in found.items()}, footage)


def find_events(
    models: Sequence[Model], rules: Rules, runtime: Runtime, recordings: Sequence[Path]
) -> list[list[Event]]:
    """Those of each model. They share the first one's features."""

    def of_all(paths: Sequence[Path]) -> list[list[list[Event]]]:
        each = []
        with ThreadPoolExecutor(ranks.usable_cores()) as pool:
            spotter = Spotter(models[0], Scorer(models[0], runtime, cached=True), pool)
            for path, sightings in Detection(models[0], spotter, rules).of_files(paths):
                judges = {Judge(model, str(path), rules): list[Event]() for model in models}
                try:
                    for found in sightings:
                        for judge, events in judges.items():
                            events += judge.take(found)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from None
                each.append(list(judges.values()))
        return each

    by_recording = ranks.sharded(of_all, recordings)
    return [[event for own in each for event in own] for each in zip(*by_recording, strict=True)]


def metrics_of(found: Sequence[Event], truth: Truth) -> dict[str, Any]:
    sizes = {
        "recordings": len(truth.lengths),
        "seconds": truth.footage,
        "events": len(truth.events),
    }
    return sizes | event_metrics(found, truth.events, truth.footage)
