"""Turn the labels of entries into class numbers. A target's are read for testing alone."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from tsda.console import log
from tsda.datasets.entry import Entry
from tsda.datasets.finder import Finder
from tsda.datasets.lists import UCF_CLASSES, is_ucf_list, read_lines
from tsda.errors import InputError, listed

CLASSES_NAME = "classes.txt"


def merged_classes(
    parts: Sequence[tuple[Path, Sequence[Entry]]], rename: Mapping[str, str], least: int = 2
) -> list[str]:
    """The classes of several folders and lists, matched by name.

    They are in the order of a part that has them all, by a `classes.txt` if any, or else sorted.
    """
    where = ", ".join(str(data) for data, _ in parts)
    parts = sorted(parts, key=lambda part: not declared_classes(part[0]))
    named = [_stated_names(*part) for part in parts]
    nameless = [part for part, names in zip(parts, named, strict=True) if not names]
    numbers = {entry.label for _, entries in nameless for entry in entries}
    orders = [names for names in named if names] + [[str(n) for n in range(len(numbers))]]
    orders = [list(dict.fromkeys(_renamed(name, rename) for name in own)) for own in orders]
    classes: list[str] = []
    for order in orders:
        classes += [name for name in order if _match(name, classes) is None]
    if any(map(str.isdecimal, orders[-1])) and any(named) and not all(map(str.isdecimal, classes)):
        raise InputError(
            f"{nameless[0][0]}: its labels are numbers, and other data has names; "
            f"name its classes in {CLASSES_NAME} beside it"
        )
    whole = next((order for order in orders if len(order) == len(classes)), None)
    classes = whole or sorted_names(classes)
    if odd := [ascii(name) for name in classes if re.search("[\ud800-\udfff]", name)]:
        raise InputError(f"{where}: these class names are not UTF-8; rename them:{listed(odd)}")
    if len(classes) < least:
        raise InputError(
            f"{where}: the source needs two classes or more, and has only {classes[0]}"
        )
    return classes


def _stated_names(data: Path, entries: Sequence[Entry]) -> list[str]:
    """In order. There are none where labels are numbers of which nothing tells the meaning."""
    _require_labels(data, entries)
    if declared := declared_classes(data):
        return declared
    if isinstance(entries[0].label, int):
        return list(_numbered_folders(entries).values())
    spellings: dict[str, str] = {}
    for name in sorted_names({str(entry.label) for entry in entries}):
        if (first := spellings.setdefault(_plain(name), name)) != name:
            log.warning(f"{data}: taking {name!r} for the class {first!r}")
    return list(spellings.values())


def sorted_names(names: Collection[str]) -> list[str]:
    """Classes called 2 and 10 are in the order of their numbers."""
    return sorted(names, key=lambda name: (int(name) if name.isdecimal() else -1, name))


def class_numbers(
    data: Path, entries: Sequence[Entry], classes: Sequence[str], rename: Mapping[str, str]
) -> list[int]:
    """Each entry's position in `classes`."""
    names = class_names(data, entries, classes, rename)
    numbers = {name: number for number, name in enumerate(classes)}
    if unknown := sorted(set(names) - numbers.keys()):
        raise InputError(not_among(data, unknown, classes))
    return [numbers[name] for name in names]


def not_among(data: object, names: Sequence[str], classes: Sequence[str]) -> str:
    return (
        f"{data} has classes that are not among {', '.join(classes)} "
        f"(--cfg-options rename_classes.THEIRS=OURS maps one):{listed(names)}"
    )


def class_names(
    data: Path, entries: Sequence[Entry], classes: Sequence[str], rename: Mapping[str, str]
) -> list[str]:
    """Each entry's class, spelt as in `classes` if it is one of those."""
    _require_labels(data, entries)
    stated = dict(enumerate(declared_classes(data)))
    meanings = stated or _number_meanings(entries, classes, rename)

    @cache
    def position(name: str) -> int | None:
        match = _match(_renamed(name, rename), classes)
        return None if match is None else classes.index(match)

    names = []
    for entry in entries:
        name = entry.label
        if isinstance(name, int):
            if name not in meanings:
                raise InputError(
                    f"{entry.origin}: label {name} is not among {min(meanings)} to {max(meanings)} "
                    f"(labels count from 0, not from 1; with gaps they need a {CLASSES_NAME})"
                )
            name, folder = meanings[name], entry.path.parent.name
            if not stated and position(folder) not in (None, position(name)):
                raise InputError(
                    f"{entry.origin}: label {entry.label} is the model's {name!r}, but the clip is "
                    f"in {folder!r}; name the list's classes in {CLASSES_NAME} beside it"
                )
        number = position(str(name))
        names.append(str(name) if number is None else classes[number])
    return names


def unknown_classes(
    names: Collection[str], classes: Sequence[str], rename: Mapping[str, str]
) -> list[str]:
    return sorted(name for name in names if _match(_renamed(name, rename), classes) is None)


def _plain(name: str) -> str:
    """Without case, spaces and underscores, but for a lone letter and between numbers."""
    name = unicodedata.normalize("NFKC", name)
    return (
        name
        if len(name) == 1
        else re.sub(r"[\s_]", "", re.sub(r"(?<=\d)[\s_]+(?=\d)", "/", name.casefold()))
    )


def _match(name: str, among: Collection[str]) -> str | None:
    """The same name, or the only one that is spelt nearly so."""
    near = [name] if name in among else [n for n in among if _plain(n) == _plain(name)]
    return near[0] if len(near) == 1 else None


def _renamed(name: str, rename: Mapping[str, str]) -> str:
    return rename.get(_match(name, rename) or name, name)


def _require_labels(data: Path, entries: Sequence[Entry]) -> None:
    if bare := [entry.origin for entry in entries if entry.label is None]:
        raise InputError(
            f"{data} is unlabelled, which will do for the --target of train, but not as its "
            "--source or for test;\nthese clips need a class: a subfolder each, or a list's label:"
            + listed(bare, most=5)
        )


def declared_classes(data: Path) -> list[str]:
    if is_ucf_list(data):
        return [line.split(maxsplit=1)[-1] for _, line in read_lines(data.with_name(UCF_CLASSES))]
    if not (found := Finder(data if data.is_dir() else data.parent).find([CLASSES_NAME])):
        return []
    names = [line for _, line in read_lines(found[1])]
    if len(set(names)) < len(names):
        raise InputError(f"{found[1]}: names a class twice")
    return names


def _number_meanings(
    entries: Sequence[Entry], classes: Sequence[str], rename: Mapping[str, str]
) -> dict[int, str]:
    """The class that each number of a list stands for, where no file says."""
    if all(name.isdecimal() for name in classes):
        return {int(name): name for name in classes}
    renamed = {int(name): name for name in rename if name.isdecimal()}
    return _numbered_folders(entries) or dict(enumerate(classes)) | renamed


def _numbered_folders(entries: Sequence[Entry]) -> dict[int, str]:
    """Each label's folder, if they match one to one, and count from 0 or are called the same."""
    pairs = {(e.label, e.path.parent.name) for e in entries if isinstance(e.label, int)}
    folders = dict(sorted(pairs))
    one_to_one = 1 < len(pairs) == len(folders) == len(set(folders.values()))
    plain = list(folders) == list(range(len(pairs))) or all(str(n) == f for n, f in pairs)
    return folders if one_to_one and plain else {}
