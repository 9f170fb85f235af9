"""The paths and labels in a CSV file, as spreadsheets save one."""

import csv
import io
import os
import re
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from tsda.console import log
from tsda.datasets.entry import has_clip_suffix
from tsda.errors import InputError

# Titles of columns, the likeliest first.
PATH_TITLES = "path filepath videopath imagepath file filename video image clip folder name".split()
LABEL_TITLES = "label labels class classname labelname category action labelid classid".split()
NOT_LABELS = ["", *"id index split set subset fold frames duration notes".split()]
NO_VALUE = re.compile(r"#[A-Z/0]+[!?]?|N/?A|NaN|nan|NULL|")  # As spreadsheets and pandas write it.
NUMBER = re.compile(r"(-?[0-9]{1,9})([.,]0+)?")


class Cells(NamedTuple):
    line: int
    path: str
    label: str | int | None


Rows = list[tuple[int, list[str]]]  # Each with the number of its line.
Columns = tuple[Rows, int, int | None]  # The rows of clips, and where path and label are in them.


def read_table(file: Path, text: str) -> list[Cells]:
    rows = _rows(
        file, text, max(",;\t|", key=lambda mark: _fit(_rows(file, text[:9999], mark))), True
    )
    rows, path, label = _by_titles(file, rows) or _by_position(file, rows)

    def cell(row: list[str], column: int | None) -> str:
        return "" if column is None or column >= len(row) else row[column]

    labels = _values([cell(row, label) for _, row in rows])
    cells = (Cells(n, cell(row, path), y) for (n, row), y in zip(rows, labels, strict=True))
    return [row for row in cells if row.path or row.label is not None]


def _values(texts: list[str]) -> list[str | int | None]:
    """Names, or numbers. One word among numbers is a mistake, and gives no label."""
    given = {text for text in texts if not NO_VALUE.fullmatch(text)}
    numbers = {text: int(match[1]) for text in given if (match := NUMBER.fullmatch(text))}
    if len(given) - len(numbers) <= (len(numbers) > 1):
        return [numbers.get(text) for text in texts]
    return [text if text in given else None for text in texts]


def _rows(file: Path, text: str, delimiter: str, strict: bool = False) -> Rows:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    rows: Rows = []
    try:
        rows.extend((reader.line_num, [cell.strip() for cell in row]) for row in reader)
    except csv.Error as error:
        line = rows[-1][0] + 1 if rows else 1
        raise InputError(f"{file}, line {line}: check its quotes ({error})") from None
    return [(line, row) for line, row in rows if any(row) and not row[0].startswith("sep=")]


def _file_columns(row: list[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if has_clip_suffix(Path(cell))]


def _fit(rows: Rows) -> tuple[int, int]:
    """The right delimiter leaves whole file names, and splits the most rows."""
    return sum(bool(_file_columns(row)) for _, row in rows), sum(len(row) > 1 for _, row in rows)


def _by_titles(file: Path, rows: Rows) -> Columns | None:
    for index, (_, header) in enumerate(rows[:10]):
        if _file_columns(header):
            break
        body, titles = rows[index + 1 :], [re.sub(r"[\W_]", "", c.casefold()) for c in header]
        paths, labels = (
            [titles.index(title) for title in known if title in titles]
            for known in (PATH_TITLES, LABEL_TITLES)
        )
        if not body or not (labels or (paths and len(titles) > 1)):
            continue
        files = _file_columns(body[0][1])
        if not (paths := [column for column in paths if column in files] or files or paths):
            continue
        if wide := [line for line, row in body if any(row[len(titles) :])]:
            raise InputError(
                f"{file}, line {wide[0]}: has more cells than the header; quote commas"
            )
        others = [k for k, title in enumerate(titles) if k != paths[0] and title not in NOT_LABELS]
        if not labels and len(others) == 1:
            log.info(f"{file}: taking the column {header[others[0]]!r} for the labels")
            labels = others
        return body, paths[0], next(iter(labels), None)
    return None


def _by_position(file: Path, rows: Rows) -> Columns:
    """Two columns in either order, perhaps under titles of the user's own."""
    later = {cell for _, row in rows if _file_columns(row) for cell in row if cell}

    def is_title(row: list[str]) -> bool:
        of_a_clip = (
            c in later or re.search(r"\w[/\\.]\w", c) or os.path.exists(file.parent / c)
            for c in row
            if c
        )
        return not any(of_a_clip)

    if later and (titles := list(takewhile(lambda row: is_title(row[1]), rows))):
        log.info(f"{file}: taking the lines up to {titles[-1][0]} for titles")
        rows = rows[len(titles) :]
    used = sorted({k for _, row in rows for k, cell in enumerate(row) if cell}) or [0]
    if len(used) > 2:
        raise InputError(f"{file}: has {len(used)} columns; title two of them path and label")
    if rows and _file_columns(rows[0][1]) == used[-1:]:
        used.reverse()
    return rows, used[0], used[1] if used[1:] else None
