"""Turn the labels of entries into class numbers. A target's are read for testing alone."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path

from tsda.datasets.entry import Entry, is_list
from tsda.datasets.lists import UCF_CLASSES, is_ucf_list, read_lines
from tsda.errors import InputError, listed

CLASSES_NAME = "classes.txt"


def source_classes(data: Path, entries: Sequence[Entry], rename: Mapping[str, str]) -> list[str]:
    """The class names in order: that of `classes.txt` where there is one."""
    _require_labels(entries)
    labels = {entry.label for entry in entries}
    names = _declared_classes(data) or _numbered_folders(entries)
    if names is None and isinstance(entries[0].label, int):
        names = [str(number) for number in range(len(labels))]
    if names is None:
        names = sorted_names([str(label) for label in labels])
        if is_list(data):  # Typed by hand, one class may have several spellings.
            spellings = {_plain(name): name for name in reversed(names)}
            names = [name for name in names if spellings[_plain(name)] == name]
    classes = list(dict.fromkeys(_renamed(name, rename) for name in names))
    if len(classes) < 2:
        raise InputError(f"{data}: the source needs two classes or more, and has only {classes[0]}")
    return classes


def sorted_names(names: Collection[str]) -> list[str]:
    """Classes called 2 and 10 are in the order of their numbers."""
    return sorted(names, key=lambda name: (int(name) if name.isdecimal() else -1, name))


def class_numbers(
    data: Path, entries: Sequence[Entry], classes: Sequence[str], rename: Mapping[str, str]
) -> list[int]:
    """Each entry's position in `classes`."""
    _require_labels(entries)
    declared = _declared_classes(data)
    numbered = declared or classes

    @cache
    def position(name: str) -> int | None:
        match = _match(_renamed(name, rename), classes)
        return None if match is None else classes.index(match)

    numbers, unknown = [], set()
    for entry in entries:
        name = entry.label
        if isinstance(name, int):
            if not 0 <= name < len(numbered):
                raise InputError(
                    f"{entry.origin}: label {name} is not among 0 to {len(numbered) - 1} "
                    "(labels count from 0, not from 1)"
                )
            name, folder = numbered[name], entry.path.parent.name
            if not declared and position(folder) not in (None, entry.label):
                raise InputError(
                    f"{entry.origin}: label {entry.label} is the model's {name!r}, but the clip is "
                    f"in {folder!r}; name the list's classes in {CLASSES_NAME} beside it"
                )
        number = position(str(name)) if declared or isinstance(entry.label, str) else entry.label
        if number is None:
            unknown.add(str(name))
        else:
            numbers.append(number)
    if unknown:
        raise InputError(
            f"{data} has classes that are not among {', '.join(classes)} "
            f"(the config's rename_classes can map them):{listed(sorted(unknown))}"
        )
    return numbers


def _plain(name: str) -> str:
    """Without case, spaces and underscores. A single letter keeps its case, as in an alphabet."""
    name = unicodedata.normalize("NFC", name)
    return name if len(name) == 1 else re.sub(r"[\s_]", "", name.casefold())


def _match(name: str, among: Collection[str]) -> str | None:
    """The same name, or the only one that is spelt nearly so."""
    near = [name] if name in among else [n for n in among if _plain(n) == _plain(name)]
    return near[0] if len(near) == 1 else None


def _renamed(name: str, rename: Mapping[str, str]) -> str:
    return rename.get(_match(name, rename) or name, name)


def _require_labels(entries: Sequence[Entry]) -> None:
    if bare := [entry.origin for entry in entries if entry.label is None]:
        raise InputError(
            "these clips need a class: a subfolder per class, or a label in a list:"
            + listed(bare, most=5)
        )


def _declared_classes(data: Path) -> list[str]:
    if is_ucf_list(data):
        return [line.split(maxsplit=1)[-1] for _, line in read_lines(data.with_name(UCF_CLASSES))]
    file = (data if data.is_dir() else data.parent) / CLASSES_NAME
    names = [line for _, line in read_lines(file)] if file.is_file() else []
    if len(set(names)) < len(names):
        raise InputError(f"{file}: names a class twice")
    return names


def _numbered_folders(entries: Sequence[Entry]) -> list[str] | None:
    """The folder of each label from 0 on, if a list's labels and folders match one to one."""
    pairs = {(entry.label, entry.path.parent.name) for entry in entries}
    folders = dict(pairs)
    if set(folders) == set(range(len(pairs))) and len(set(folders.values())) == len(pairs):
        return [folders[number] for number in range(len(pairs))]
    return None
