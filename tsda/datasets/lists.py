"""Read a list of clips: in mmaction2's forms, in UCF101's, as a table, or as a tool's JSON."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tsda import limits
from tsda.console import log
from tsda.datasets.addresses import Namesakes, is_address
from tsda.datasets.entry import TABLE_SUFFIXES, Entry, is_video, kind_of
from tsda.datasets.finder import choose_finder
from tsda.datasets.label_files import read_json_labels, read_table_labels, read_text_labels
from tsda.datasets.splits import Request, take_splits
from tsda.datasets.tables import DELIMITERS, Table
from tsda.errors import InputError, listed
from tsda.media.clip import WHOLE, Span

UCF_CLASSES = "classInd.txt"
NUMBER = re.compile(r"-?[0-9]{1,9}")


class Line(NamedTuple):
    place: str
    readings: list[list[str]]  # The ways to split it into a path and further fields.
    label: str | int | None = None  # If it is not among those fields.
    split: str | None = None
    span: Span | None = None
    by_name: bool = False


def read_text(path: Path) -> str:
    limits.check(path.stat().st_size, limits.LIST_BYTES, f"{path}: its bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{path}: not UTF-8 text; save it with the encoding UTF-8")
    limits.check(text.count("\n"), limits.LIST_LINES, f"{path}: its lines")
    return text.removesuffix("\x1a")  # With which Windows' copy ends a file.


def read_lines(path: Path) -> list[tuple[int, str]]:
    return _lines(read_text(path))


def _lines(text: str) -> list[tuple[int, str]]:
    """Those that hold anything, stripped, with their numbers."""
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return [(number, line) for number, line in lines if line]


def is_ucf_list(file: Path) -> bool:
    """One of UCF101's own: its labels count from 1, or else its folders are the classes."""
    named = re.fullmatch(r"(train|test)list\d+\.txt", file.name)
    return named is not None and file.with_name(UCF_CLASSES).is_file()


def _refuse_hmdb_split(file: Path) -> None:
    named = re.search(r"_test_split\d", file.stem)
    if named and all(re.fullmatch(r"[^/]+\s[012]", line) for _, line in read_lines(file)):
        raise InputError(
            f"{file}: the numbers in an HMDB51 split file are not labels; "
            "preprocessing/ucf_hmdb.py picks clips by these files. If this is not one, rename it"
        )


def read_list(request: Request, missing_ok: bool) -> list[Entry]:
    file = request.path
    _refuse_hmdb_split(file)
    content = read_text(file)
    suffix, texts = file.suffix.lower(), _lines(content)
    if suffix == ".json":
        lines = table_lines(read_json_labels(file, content))
    elif suffix in TABLE_SUFFIXES and not _is_plain_list([text for _, text in texts]):
        lines = table_lines(read_table_labels(file, content))
    elif table := read_text_labels(file, content):
        lines = table_lines(table)
    else:  # Names may hold spaces, so the path is the longest start of the line that exists.
        lines = [
            Line(f"line {n}", [text.rsplit(maxsplit=k) for k in range(3)]) for n, text in texts
        ]
    return find_lines(file, take_splits(lines, request), missing_ok)


def table_lines(table: Table) -> list[Line]:
    return [
        Line(row.place, [[row.path]], row.label, row.split, row.span, row.by_name)
        for row in table.rows
    ]


def _is_plain_list(texts: list[str]) -> bool:
    """SlowFast's lists are called train.csv and so on."""
    return bool(texts) and all(re.fullmatch(rf"[^{DELIMITERS}]+ -?[0-9]+", text) for text in texts)


def _by_names(file: Path, lines: list[Line], missing_ok: bool) -> list[Line]:
    """Each address or id gives way to the file of its name in the list's folder."""

    def is_elsewhere(line: Line) -> bool:
        text = line.readings[0][0]
        is_name = len(line.readings) == 1 and (line.by_name or is_address(text))
        return is_name and not os.path.exists(file.parent / text)

    if not any(map(is_elsewhere, lines)):
        return lines
    namesakes, local, faults = Namesakes(file.parent), [], []
    found: dict[Path, str] = {}
    for line in lines:
        if is_elsewhere(line):
            text = line.readings[0][0]
            if line.span and (paths := namesakes.of(_as_cut(text, line.span))):
                line = line._replace(span=None)
            else:
                paths = namesakes.of(text)
            if len(paths) > 1:
                faults.append(f"{line.place}: {text} may be {paths[0]} or {paths[1]}")
            elif paths and found.setdefault(paths[0], text) != text:
                faults.append(f"{line.place}: {text} and {found[paths[0]]} are both {paths[0]}")
            elif paths:
                line = line._replace(readings=[[str(paths[0].relative_to(file.parent))]])
            elif is_address(text) and not missing_ok:
                faults.append(f"{line.place}: no such file in {file.parent}: {text}")
        local.append(line)
    if faults:
        advice = "no address is opened, so put one file of each name in its folder"
        raise InputError(f"{file}: {advice}:{listed(faults)}")
    if found:
        taken = (f"{text} as {path}" for path, text in found.items())
        log.info(f"{file}: taking the files of these names in its folder:{listed(taken, 1)}")
    return local


def _as_cut(name: str, span: Span) -> str:
    """What Kinetics calls the clip that was cut from a video."""
    return f"{Path(name).name}_{span.start:06.0f}_{span.end:06.0f}"


def find_lines(file: Path, lines: list[Line], missing_ok: bool) -> list[Entry]:
    """The entry for each line of this list."""
    lines, of_ucf = _by_names(file, lines, missing_ok), is_ucf_list(file)
    samples = [[reading[0] for reading in line.readings] for line in lines[:: len(lines) // 20 + 1]]
    finder, entries, faults = choose_finder(file, samples, beside=of_ucf), [], []
    for place, readings, label, split, span, _ in lines:
        origin, text = f"{file}, {place}", readings[0][0]
        if not (found := finder.find([reading[0] for reading in readings])):
            if missing_ok and text:
                path = finder.root / re.sub(r"(\s+\d+)+$", "", text)
                entries.append(Entry(path, None, origin, split=split, span=span))
            else:
                faults.append(f"{place}: no such file in {finder.root}: {text}")
            continue
        path, numbers = found[1], readings[found[0]][1:]
        if not all(map(NUMBER.fullmatch, numbers)):  # A fault only where labels are needed.
            origin += f": expected a label's number, got {' '.join(numbers)!r} (names need a .csv)"
            entries.append(Entry(path, None, origin))
        elif len(numbers) == 2 and (is_video(path) or kind_of(path) == "image"):
            faults.append(f"{place}: expected one label after a file, got two")
        elif span not in (None, WHOLE) and kind_of(path) == "image":
            faults.append(f"{place}: gives times, but {text} is an image")
        else:
            if span and kind_of(path) == "image":  # A path alone.
                span = None
            if numbers or of_ucf:
                label = int(numbers[-1]) - of_ucf if numbers else path.parent.name
            frames = int(numbers[0]) if numbers[1:] else None
            entries.append(Entry(path, label, origin, frames, split, span))
    faults += _repeats(file, entries)
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    if finder.respelt:
        log.info(f"{file}: these differ from their files in case:{listed(finder.respelt, 3)}")
    return entries


def _repeats(file: Path, entries: list[Entry]) -> list[str]:
    places = defaultdict(list)
    for entry in entries:
        place = entry.origin.removeprefix(f"{file}, ")
        places[os.path.abspath(entry.path), entry.span].append(place)
    return [
        f"listed {len(own)} times: {path} ({own[0]} and {own[1]})"
        for (path, _), own in places.items()
        if len(own) > 1
    ]
