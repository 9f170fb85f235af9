"""Read a list of clips: in mmaction2's forms, in UCF101's, or as a table."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from tsda import limits
from tsda.console import log
from tsda.datasets.addresses import Namesakes, is_address
from tsda.datasets.entry import TABLE_SUFFIXES, Entry, is_video, kind_of
from tsda.datasets.finder import choose_finder
from tsda.datasets.splits import Request, take_splits
from tsda.datasets.tables import DELIMITERS, Table, read_table
from tsda.datasets.times import refuse_titled_times, refuse_untitled_times
from tsda.errors import InputError, listed

UCF_CLASSES = "classInd.txt"
NUMBER = re.compile(r"-?[0-9]{1,9}")


class Line(NamedTuple):
    number: int
    readings: list[list[str]]  # The ways to split it into a path and further fields.
    label: str | int | None = None  # If it is not among those fields.
    split: str | None = None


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


def read_list(request: Request, missing_ok: bool) -> list[Entry]:
    file = request.path
    _refuse_hmdb_split(file)
    texts = read_lines(file)
    if file.suffix.lower() in TABLE_SUFFIXES and not _is_plain_list([text for _, text in texts]):
        lines = table_lines(read_table(file, read_text(file)))
    else:  # Names may hold spaces, so the path is the longest start of the line that exists.
        _refuse_times(file, [text for _, text in texts])
        lines = [Line(n, [text.rsplit(maxsplit=k) for k in range(3)]) for n, text in texts]
    return find_lines(file, take_splits(lines, request), missing_ok)


def table_lines(table: Table) -> list[Line]:
    return [Line(row.line, [[row.path]], row.label, row.split) for row in table.rows]


def _is_plain_list(texts: list[str]) -> bool:
    """SlowFast's lists are called train.csv and so on."""
    return bool(texts) and all(re.fullmatch(rf"[^{DELIMITERS}]+ -?[0-9]+", text) for text in texts)


def _refuse_times(file: Path, texts: list[str]) -> None:
    """ELAN exports a .txt file with tabs, and THUMOS has lines such as `video 1.5 3.2`."""
    if tabbed := [text.split("\t") for text in texts if text.count("\t") > 1]:
        refuse_titled_times(file, tabbed)
    if all(re.search(r"\s\d+[.:]\d[\d.:]*\s+\d+[.:]\d", text) for text in texts):
        refuse_untitled_times(file, tabbed or [text.split() for text in texts])


def _without_addresses(file: Path, lines: list[Line], missing_ok: bool) -> list[Line]:
    """Each web address gives way to the file of its name in the list's folder."""
    if not any(is_address(line.readings[0][0]) for line in lines):
        return lines
    namesakes, local, faults, found = Namesakes(file.parent), [], [], []
    for line in lines:
        text = line.readings[0][0]
        if len(line.readings) == 1 and is_address(text) and not os.path.exists(file.parent / text):
            paths = namesakes.of(text)
            if len(paths) == 1:
                found.append(f"{text} as {paths[0]}")
                line = line._replace(readings=[[str(paths[0].relative_to(file.parent))]])
            elif paths:
                faults.append(f"line {line.number}: {text} may be {paths[0]} or {paths[1]}")
            elif not missing_ok:
                faults.append(f"line {line.number}: no such file in {file.parent}: {text}")
        local.append(line)
    if faults:
        advice = "no address is opened, so put one file of each name in its folder"
        raise InputError(f"{file}: {advice}:{listed(faults)}")
    if found:
        log.info(f"{file}: taking the files beside it for its addresses:{listed(found, 1)}")
    return local


def find_lines(file: Path, lines: list[Line], missing_ok: bool) -> list[Entry]:
    """The entry for each line of this list."""
    lines, of_ucf = _without_addresses(file, lines, missing_ok), is_ucf_list(file)
    samples = [[reading[0] for reading in line.readings] for line in lines[:: len(lines) // 20 + 1]]
    finder, entries, faults = choose_finder(file, samples, beside=of_ucf), [], []
    for number, readings, label, split in lines:
        origin, text = f"{file}, line {number}", readings[0][0]
        if not (found := finder.find([reading[0] for reading in readings])):
            if missing_ok and text:
                path = finder.root / re.sub(r"(\s+\d+)+$", "", text)
                entries.append(Entry(path, None, origin, split=split))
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
            frames = int(numbers[0]) if numbers[1:] else None
            entries.append(Entry(path, label, origin, frames, split))
    counts = Counter(os.path.abspath(entry.path) for entry in entries)
    faults += [f"listed {n} times: {path}" for path, n in counts.items() if n > 1]
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    if finder.respelt:
        log.info(f"{file}: these differ from their files in case:{listed(finder.respelt, 3)}")
    return entries
