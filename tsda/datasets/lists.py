"""Read a list of clips: in mmaction2's forms, in UCF101's, or as a table."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tsda import limits
from tsda.console import log
from tsda.datasets.entry import TABLE_SUFFIXES, Entry, is_video, kind_of
from tsda.datasets.finder import choose_finder
from tsda.datasets.tables import read_table
from tsda.errors import InputError, listed

UCF_CLASSES = "classInd.txt"
NUMBER = re.compile(r"-?[0-9]{1,9}")


class Line(NamedTuple):
    number: int
    readings: list[list[str]]  # The ways to split it into a path and further fields.
    label: str | int | None = None  # If it is not among those fields.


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
    """The lines that hold anything, stripped, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path).split("\n")), 1)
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


def read_list(file: Path, missing_ok: bool) -> list[Entry]:
    _refuse_hmdb_split(file)
    if file.suffix.lower() in TABLE_SUFFIXES:
        lines = [Line(n, [[path]], label) for n, path, label in read_table(file, read_text(file))]
    else:  # Names may hold spaces, so the path is the longest start of the line that exists.
        lines = [Line(n, [t.rsplit(maxsplit=k) for k in range(3)]) for n, t in read_lines(file)]
    of_ucf = is_ucf_list(file)
    samples = [[reading[0] for reading in line.readings] for line in lines[:: len(lines) // 20 + 1]]
    finder, entries, faults = choose_finder(file, samples, beside=of_ucf), [], []
    for number, readings, label in lines:
        origin, text = f"{file}, line {number}", readings[0][0]
        if not (found := finder.find([reading[0] for reading in readings])):
            if missing_ok and text:
                entries.append(Entry(finder.root / re.sub(r"(\s+\d+)+$", "", text), None, origin))
            else:
                faults.append(f"line {number}: no such file in {finder.root}: {text}")
            continue
        path, numbers = found[1], readings[found[0]][1:]
        if not all(map(NUMBER.fullmatch, numbers)):  # A fault only where labels are needed.
            origin += f": expected a label's number, got {' '.join(numbers)!r} (names need a .csv)"
            entries.append(Entry(path, None, origin))
        elif len(numbers) == 2 and (is_video(path) or kind_of(path) == "image"):
            faults.append(f"line {number}: expected one label after a file, got two")
        else:
            if numbers or of_ucf:
                label = int(numbers[-1]) - of_ucf if numbers else path.parent.name
            entries.append(Entry(path, label, origin, int(numbers[0]) if numbers[1:] else None))
    counts = Counter(os.path.abspath(entry.path) for entry in entries)
    faults += [f"listed {n} times: {path}" for path, n in counts.items() if n > 1]
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    if finder.respelt:
        log.info(f"{file}: these differ from their files in case:{listed(finder.respelt, 3)}")
    return entries
