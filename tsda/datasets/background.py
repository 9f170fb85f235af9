"""The clips of a labelled recording: its spans, and pieces of the background outside them."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tsda.datasets.entry import Entry
from tsda.datasets.gathering import Labelled
from tsda.datasets.habits import Habits, window_for
from tsda.datasets.outlines import Outline, outlines
from tsda.errors import InputError
from tsda.media.clip import Span

BACKGROUND = "background"
WINDOW_SHARE = 0.5  # Of the usual span, where windows are cut from the spans to learn from.
TELLING_SECONDS = 2  # They are not cut shorter: less shows too little of an action.
SHORTEST_PIECE = 0.5  # Of a window.
MOST_PIECES = 150  # Of the background, and of each class; or one for each span, if that is more.


def is_background(name: object) -> bool:
    return isinstance(name, str) and name.strip().casefold() == BACKGROUND


def with_pieces(
    source: Labelled, uneventful: Sequence[Entry], for_events: bool
) -> tuple[Labelled, float | None]:
    """The source with the pieces of its recordings after its own entries, and their length.

    `for_events`, pieces are also cut from the spans, as detection will see them.
    """
    pairs = zip(source.entries, source.labels, strict=True)
    entries = [*(replace(entry, label=source.classes[k]) for entry, k in pairs), *uneventful]
    window = _window_of(entries, for_events)
    taken = {(entry.path, entry.span) for entry in entries}
    pieces = [e for e in _pieces_of(entries, window, for_events) if (e.path, e.span) not in taken]
    classes = list(source.classes)
    if any(is_background(own.label) for own in pieces) and not any(map(is_background, classes)):
        classes.append(BACKGROUND)
    if len(classes) < 2:
        raise InputError(
            f"the source has only the class {classes[0]}, and its spans leave no background: "
            "add another class, or recordings in which nothing occurs"
        )
    numbers = {BACKGROUND if is_background(name) else name: k for k, name in enumerate(classes)}
    labels = source.labels + [numbers[str(own.label)] for own in pieces]
    return Labelled(source.entries + pieces, classes, labels, source.slips), window


def _window_of(entries: Sequence[Entry], for_events: bool) -> float | None:
    """None where no event is a span: the clips' lengths will then tell."""
    lengths = [e.span.length for e in entries if e.span and _is_event(e)]
    if for_events:
        lengths = [max(WINDOW_SHARE * own, min(own, TELLING_SECONDS)) for own in lengths]
    return window_for(lengths) if lengths else None


def _is_event(entry: Entry) -> bool:
    return entry.label is not None and not is_background(entry.label)


def _pieces_of(entries: Sequence[Entry], window: float | None, for_events: bool) -> list[Entry]:
    marked: dict[Path, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.span:
            marked[entry.path].append(entry)
    window, found = window or Habits().window, outlines(entries)
    by_label: dict[object, list[tuple[float, Entry]]] = defaultdict(list)
    for path, own in marked.items():
        for piece in _pieces(own, found[path], window, for_events):
            assert piece.span
            by_label[piece.label].append((found[path].busyness(piece.span), piece))
    most = max(MOST_PIECES, len(entries))
    return [piece for own in by_label.values() for piece in _thinned(own, most)]


def _pieces(
    entries: Sequence[Entry], outline: Outline, window: float, for_events: bool
) -> Iterator[Entry]:
    events = sorted(((e.span, e) for e in entries if e.span and _is_event(e)), key=lambda e: e[0])
    stride = window / 2 if for_events else window
    background = replace(entries[0], label=BACKGROUND, origin=f"{entries[0].path}, {BACKGROUND}")
    for part in outline.parts:
        for gap in part.without(span for span, _ in events):
            if gap.length >= SHORTEST_PIECE * window:
                yield from (replace(background, span=own) for own in _tiles(gap, window, stride))
    for span, entry in events:
        inside = Span(span.start, min(span.end, outline.seconds))
        if for_events and inside.length > window:
            yield from (replace(entry, span=own) for own in _tiles(inside, window, stride))


def _tiles(span: Span, length: float, stride: float) -> list[Span]:
    """Spread evenly from its start to its end."""
    room = max(span.length - length, 0)
    starts = span.start + np.linspace(0, room, round(room / stride) + 1)
    return [Span(round(own, 3), round(min(own + length, span.end), 3)) for own in starts.tolist()]


def _thinned(pieces: list[tuple[float, Entry]], most: int) -> list[Entry]:
    """The busiest make up half: they are the likeliest to be taken for an event."""
    ranked = [entry for _, entry in sorted(pieces, key=lambda own: (-own[0], own[1].span))]
    busy, others = ranked[: most // 2], ranked[most // 2 :]
    return busy + others[:: math.ceil(len(others) / (most - most // 2)) or 1]
