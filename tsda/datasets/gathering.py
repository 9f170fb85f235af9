"""The source, the target or the test data of a run, each from one path or several."""

import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tsda.console import log
from tsda.datasets.entry import Entry
from tsda.datasets.labels import (
    CLASSES_NAME,
    class_names,
    class_numbers,
    declared_classes,
    merged_classes,
    not_among,
)
from tsda.datasets.layouts import check_layout, warn_of_splits
from tsda.datasets.listing import list_entries
from tsda.datasets.slips import find_slips, is_misspelt
from tsda.datasets.splits import Request, Use
from tsda.errors import InputError, listed
from tsda.media.clip import WHOLE, Kind

Part = tuple[Path, list[Entry]]  # A folder or a list, and the entries that are taken from it.


class Labelled(NamedTuple):
    entries: list[Entry]
    classes: list[str]
    labels: list[int]
    slips: list[str]  # Faults, which `check` names among others and at which `train` stops.


def list_parts(paths: Sequence[Path], kind: Kind, use: Use) -> list[Part]:
    return [(Request.of(path).path, list_entries(path, kind, use=use)) for path in paths]


def gather_target(parts: Sequence[Part]) -> list[Entry]:
    for part in parts:
        warn_of_splits(*part)
    parts = _without_uneventful(parts) or parts
    return [entry for entry, _ in _once_each(parts, [[0] * len(own) for _, own in parts])]


def gather_source(
    parts: Sequence[Part], rename: Mapping[str, str], target_names: Collection[str]
) -> Labelled:
    """The target's names only help to refuse a folder whose classes lie a level deeper.

    Where it has spans, one class will do: the background can be another.
    """
    has_spans = any(entry.span for _, entries in parts for entry in entries)
    parts = _with_events(parts)
    for data, entries in parts:
        others = {str(e.label) for other, own in parts if other != data for e in own}
        check_layout(Request(data, [], "source"), entries, rename, {*others, *target_names})
    classes = merged_classes(parts, rename, 1 if has_spans else 2)
    source = _labelled(parts, classes, [class_numbers(*part, classes, rename) for part in parts])
    declared = {name for data, _ in parts for name in declared_classes(data)}
    return source._replace(slips=_slips(source, declared | set(rename.values())))


def is_uneventful(entry: Entry) -> bool:
    """Whether it is a recording in which nothing occurs."""
    return entry.span == WHOLE and entry.label is None


def _without_uneventful(parts: Sequence[Part]) -> list[Part]:
    kept = [(data, [e for e in entries if not is_uneventful(e)]) for data, entries in parts]
    return [part for part in kept if part[1]]


def _with_events(parts: Sequence[Part]) -> list[Part]:
    if not (kept := _without_uneventful(parts)):
        raise InputError(f"{', '.join(str(data) for data, _ in parts)}: marks no event")
    return kept


def gather_test(parts: Sequence[Part], classes: list[str], rename: Mapping[str, str]) -> Labelled:
    """Further classes follow the model's. Their clips are those that it should call unknown."""
    parts = _with_events(parts)
    for data, entries in parts:
        check_layout(Request(data, [], "test"), entries, rename, classes)
    names = [class_names(*part, classes, rename) for part in parts]
    found = {name for own in names for name in own}
    further = sorted(found - set(classes))
    where = ", ".join(str(data) for data, _ in parts)
    if len(further) == len(found):
        raise InputError(not_among(where, further, classes))
    declared = {name for data, _ in parts for name in declared_classes(data)}
    undeclared = [name for name in further if name not in declared]
    if slips := [n for n in undeclared if any(is_misspelt(n, own) for own in classes)]:
        advice = f"If they are further classes, name all the classes in a {CLASSES_NAME}"
        raise InputError(f"{not_among(where, slips, classes)}\n{advice}")
    if further:
        log.warning(f"Scored as unknown, since {not_among(where, further, classes)}")
    numbers = {name: number for number, name in enumerate(classes + further)}
    return _labelled(parts, classes + further, [[numbers[name] for name in own] for own in names])


def _labelled(parts: Sequence[Part], classes: list[str], labels: Sequence[list[int]]) -> Labelled:
    pairs = _once_each(parts, labels)
    return Labelled([entry for entry, _ in pairs], classes, [label for _, label in pairs], [])


def _once_each(parts: Sequence[Part], labels: Sequence[list[int]]) -> list[tuple[Entry, int]]:
    """Each entry with its label, but for the files that an earlier part has named."""
    if len(parts) == 1:
        return list(zip(parts[0][1], labels[0], strict=True))
    kept, repeats, clashes = [], [], []
    earlier: dict[object, tuple[Entry, int]] = {}
    for (_, entries), numbers in zip(parts, labels, strict=True):
        own: dict[object, tuple[Entry, int]] = {}
        for entry, label in zip(entries, numbers, strict=True):
            file = os.path.realpath(entry.path), entry.span
            if file not in earlier:
                own[file] = entry, label
                kept.append((entry, label))
            elif earlier[file][1] == label:
                repeats.append(entry.name)
            else:
                clashes.append(f"{earlier[file][0].origin} and {entry.origin}")
        earlier |= own
    if clashes:
        raise InputError(f"these give one file two classes:{listed(clashes, 5)}")
    if repeats:
        log.warning(f"These are named twice, and each counts once:{listed(repeats, 5)}")
    return kept


def _slips(source: Labelled, declared: Collection[str]) -> list[str]:
    names = [source.classes[label] for label in source.labels]
    counts, likely = Counter(names), []
    advice = f"name all the classes in a {CLASSES_NAME} in the folder or beside the list"
    for slip in find_slips(counts, declared):
        line = (
            f"{slip.typed!r} ({counts[slip.typed]}) for {slip.meant!r} ({counts[slip.meant]}): "
            f"{source.entries[names.index(slip.typed)].origin}"
        )
        if slip.likely:
            likely.append(line)
        else:
            log.warning(f"Warning: this class may be a slip; if it is meant, {advice}: {line}")
    fault = f"these labels are likely slips. Correct them, or if they are meant, {advice}:"
    return [fault + listed(likely)] if likely else []
