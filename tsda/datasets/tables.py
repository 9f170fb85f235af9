"""The paths and labels in a CSV file, as spreadsheets save one."""

import csv
import io
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from tsda.datasets.entry import has_clip_suffix
from tsda.errors import InputError

# Titles of columns, the likeliest first.
PATH_TITLES = "path filepath videopath imagepath file filename video image clip folder name".split()
LABEL_TITLES = "label class classname labelname category action labelid classid".split()


class Cells(NamedTuple):
    line: int
    path: str
    label: str | int | None


Rows = list[tuple[int, list[str]]]  # Each with the number of its line.


def read_table(file: Path, text: str) -> list[Cells]:
    try:
        rows = _rows(text, max(",;\t|", key=lambda mark: _fit(_rows(text, mark, 50))))
    except csv.Error as error:
        raise InputError(f"{file}: not a readable table ({error})") from None
    rows, path, label = _by_titles(rows) or _by_position(file, rows)

    def cell(row: list[str], column: int | None) -> str:
        return "" if column is None or column >= len(row) else row[column]

    cells = [(line, cell(row, path), cell(row, label)) for line, row in rows]
    numbered = all(re.fullmatch(r"(-?[0-9]{1,9}([.,]0+)?)?", text) for _, _, text in cells)

    def value(text: str) -> str | int | None:
        return int(re.split("[.,]", text)[0]) if numbered and text else text or None

    return [Cells(line, path, value(text)) for line, path, text in cells if path or text]


def _rows(text: str, delimiter: str, most: int | None = None) -> Rows:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = ((reader.line_num, [cell.strip() for cell in row]) for row in islice(reader, most))
    return [(line, row) for line, row in rows if any(row) and not row[0].startswith("sep=")]


def _names_a_file(row: list[str]) -> bool:
    return any(has_clip_suffix(Path(cell)) for cell in row)


def _fit(rows: Rows) -> tuple[int, int]:
    """The right delimiter leaves whole file names, and splits the most rows."""
    return sum(_names_a_file(row) for _, row in rows), sum(len(row) > 1 for _, row in rows)


def _by_titles(rows: Rows) -> tuple[Rows, int, int | None] | None:
    """The rows under a header, and its columns of paths and of labels."""
    for index, (_, row) in enumerate(rows[:10]):
        if _names_a_file(row):
            break
        titles = [re.sub(r"[\W_]", "", cell.casefold()) for cell in row]
        path, label = (
            next((titles.index(title) for title in known if title in titles), None)
            for known in (PATH_TITLES, LABEL_TITLES)
        )
        if path is not None and (label is not None or sum(map(bool, titles)) > 2):
            return rows[index + 1 :], path, label
    return None


def _by_position(file: Path, rows: Rows) -> tuple[Rows, int, int | None]:
    """Two columns in either order. What comes before the first file name is a title."""
    first = next((k for k, (_, row) in enumerate(rows[:10]) if _names_a_file(row)), 0)
    rows = rows[first:]
    used = sorted({k for _, row in rows for k, cell in enumerate(row) if cell}) or [0]
    if len(used) > 2:
        raise InputError(f"{file}: has {len(used)} columns; title two of them path and label")
    if rows and _names_a_file(rows[0][1][used[-1] :]):
        used.reverse()
    return rows, used[0], used[1] if used[1:] else None
