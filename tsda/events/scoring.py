"""Compare the events that were found with the true ones."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tsda.events.merging import Event
from tsda.media.clip import Span

OVERLAPS = 0.3, 0.5
MAP_OVERLAPS = np.linspace(0.5, 0.95, 10).tolist()  # ActivityNet's.
HOUR = 3600


def span_of(event: Event) -> Span:
    assert event.end is not None
    return Span(event.start, event.end)


def overlap(a: Span, b: Span) -> float:
    """Intersection over union."""
    shared = a.shared_with(b)
    return shared / (a.length + b.length - shared)


def matches(found: Sequence[Event], true: Sequence[Event], least: float) -> list[int | None]:
    """The true event of each that was found. The surest chooses first, and takes the nearest."""
    free = defaultdict(list)
    for number, event in enumerate(true):
        free[event.path, event.label].append(number)
    matched: list[int | None] = [None] * len(found)
    for number, event in sorted(enumerate(found), key=lambda pair: -pair[1].confidence):
        others = free[event.path, event.label]
        overlaps = [overlap(span_of(event), span_of(true[other])) for other in others]
        if overlaps and max(overlaps) >= least:
            matched[number] = others.pop(int(np.argmax(overlaps)))
    return matched


def average_precision(found: Sequence[Event], true: Sequence[Event], least: float) -> float:
    """Of one class: the area under its curve of precision, made never to rise with recall."""
    ranked = sorted(found, key=lambda event: -event.confidence)
    right = np.array([own is not None for own in matches(ranked, true, least)], bool)
    precision = right.cumsum() / np.arange(1, len(right) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][right].sum() / len(true))


def event_metrics(found: Sequence[Event], true: Sequence[Event], seconds: float) -> dict[str, Any]:
    """Shares are from 0 to 1, and None where there is nothing to take a share of."""
    by_class = {
        label: ([e for e in found if e.label == label], [e for e in true if e.label == label])
        for label in sorted({event.label for event in (*found, *true)})
    }
    precisions = [
        average_precision(own, theirs, least)
        for own, theirs in by_class.values()
        for least in MAP_OVERLAPS
        if theirs
    ]
    return {
        "overlaps": {str(least): _counted(found, true, least, seconds) for least in OVERLAPS},
        "map": float(np.mean(precisions)) if precisions else None,
        "per_class": {name: _counted(*own, OVERLAPS[0], seconds) for name, own in by_class.items()},
    }


def as_table(metrics: Mapping[str, Any]) -> list[list[str]]:
    """The titles, and then the rows."""
    first = str(OVERLAPS[0])
    counted = [(f"overlap {least}", own) for least, own in metrics["overlaps"].items()]
    counted += [(f"  {name} at {first}", own) for name, own in metrics["per_class"].items()]
    counted += [(f"{n} at {first}", own[first]) for n, own in metrics.get("candidates", {}).items()]
    rows = [["", "right", "false", "missed", "precision", "recall", "F1", "false alarms an hour"]]
    for title, own in counted:
        counts = (str(own[key]) for key in ("right", "false", "missed"))
        shares = ("-" if own[k] is None else f"{own[k]:.2f}" for k in ("precision", "recall", "f1"))
        rows.append([title, *counts, *shares, f"{own['false_alarms_per_hour']:.1f}"])
    return rows


def _counted(
    found: Sequence[Event], true: Sequence[Event], least: float, seconds: float
) -> dict[str, Any]:
    right = sum(own is not None for own in matches(found, true, least))
    return {
        "right": right,
        "false": len(found) - right,
        "missed": len(true) - right,
        "precision": right / len(found) if found else None,
        "recall": right / len(true) if true else None,
        "f1": 2 * right / (len(found) + len(true)) if found or true else None,
        "false_alarms_per_hour": (len(found) - right) * HOUR / seconds,
    }
