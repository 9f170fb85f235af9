"""Turn the labels of entries into class numbers. A target's are read for testing alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tsda.datasets.listing import Entry, is_list, read_lines
from tsda.errors import InputError, listed

CLASSES_NAME = "classes.txt"


def source_classes(data: Path, entries: Sequence[Entry], rename: Mapping[str, str]) -> list[str]:
    """The class names in order: that of `classes.txt` where there is one."""
    _require_labels(entries)
    labels = {entry.label for entry in entries}
    names = _declared_classes(data) or _numbered_folders(entries)
    if names is None and is_list(data):
        names = [str(number) for number in range(len(labels))]
    if names is None:  # Folders called 2 and 10 are in the order of their numbers.
        names = sorted(map(str, labels), key=lambda n: (int(n) if n.isdecimal() else -1, n))
    classes = list(dict.fromkeys(rename.get(name, name) for name in names))
    if len(classes) < 2:
        raise InputError(f"{data}: the source needs two classes or more, and has only {classes[0]}")
    return classes


def class_numbers(
    data: Path, entries: Sequence[Entry], classes: Sequence[str], rename: Mapping[str, str]
) -> list[int]:
    """Each entry's position in `classes`."""
    _require_labels(entries)
    position = {name: number for number, name in enumerate(classes)}
    declared = _declared_classes(data)
    numbered = declared or classes
    numbers, unknown = [], set()
    for entry in entries:
        name = entry.label
        if isinstance(name, int):
            if not 0 <= name < len(numbered):
                raise InputError(
                    f"{entry.origin}: label {name} is not among 0 to {len(numbered) - 1} "
                    "(labels count from 0, not from 1)"
                )
            name = numbered[name]
            folder = rename.get(entry.path.parent.name, entry.path.parent.name)
            if not declared and folder in position and folder != name:
                raise InputError(
                    f"{entry.origin}: label {entry.label} is the model's {name!r}, but the clip is "
                    f"in {folder!r}; name the list's classes in {CLASSES_NAME} beside it"
                )
        name = rename.get(str(name), str(name))
        if name in position:
            numbers.append(position[name])
        else:
            unknown.add(name)
    if unknown:
        raise InputError(
            f"{data} has classes that are not among {', '.join(classes)} "
            f"(the config's rename_classes can map them):{listed(sorted(unknown))}"
        )
    return numbers


def _require_labels(entries: Sequence[Entry]) -> None:
    if bare := [entry.origin for entry in entries if entry.label is None]:
        raise InputError(
            "these clips need a class: a subfolder per class, or a label in a list:"
            + listed(bare, most=5)
        )


def _declared_classes(data: Path) -> list[str]:
    file = (data if data.is_dir() else data.parent) / CLASSES_NAME
    return [line for _, line in read_lines(file)] if file.is_file() else []


def _numbered_folders(entries: Sequence[Entry]) -> list[str] | None:
    """The folder of each label from 0 on, if a list's labels and folders match one to one."""
    pairs = {(entry.label, entry.path.parent.name) for entry in entries}
    folders = dict(pairs)
    if set(folders) == set(range(len(pairs))) and len(set(folders.values())) == len(pairs):
        return [folders[number] for number in range(len(pairs))]
    return None
