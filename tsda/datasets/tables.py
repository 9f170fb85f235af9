"""The paths, labels and splits in a table, as spreadsheets and labelling tools save one."""

import csv
import io
import json
import os
import re
from collections.abc import Sequence
from itertools import repeat, takewhile
from pathlib import Path
from typing import NamedTuple

from tsda.console import log
from tsda.datasets.entry import has_clip_suffix
from tsda.datasets.splits import row_splits, split_columns, squashed
from tsda.errors import InputError
from tsda.media.clip import Span

# Titles of columns, the likeliest first.
PATH_TITLES = (
    "path filepath videopath imagepath file filename video image clip folder videourl imageurl "
    "recording youtubeid videoid name"
).split()
LABEL_TITLES = (
    "label labels class classname labelname category action labelid classid choice behavior "
    "behaviour annotation"
).split()
NOT_LABELS = ["", *"id index split set subset fold frames duration notes".split()]
NOT_LABELS += "annotator annotationid agreement createdat updatedat leadtime".split()
NOT_LABELS += "confidence score fps framerate iscc".split()
# As spreadsheets and pandas write it. Label Studio writes several choices as JSON.
NO_VALUE = re.compile(r'#[A-Z/0]+[!?]?|N/?A|NaN|nan|NULL|\{"choices".*|')
DELIMITERS = ",;\t|"
NUMBER = re.compile(r"(-?[0-9]{1,9})([.,]0+)?")


class Cells(NamedTuple):
    place: str  # Its line, or its key in a JSON file.
    path: str
    label: str | int | None
    split: str | None = None
    span: Span | None = None
    by_name: bool = False  # Whether the file of that name or id will do, in whatever folder.


class Table(NamedTuple):
    rows: list[Cells]
    has_label_title: bool  # Or else its labels, if any, are in the only column that was left.


Rows = list[tuple[int, list[str]]]  # Each with the number of its line.


class Columns(NamedTuple):
    rows: Rows  # Those of clips.
    path: int
    label: int | None
    has_label_title: bool = False
    splits: Sequence[str | None] = ()


def read_rows(file: Path, text: str) -> Rows:
    rows = _json_rows(file, text) if file.suffix.lower() == ".jsonl" else _text_rows(file, text)
    if not rows or _are_only_titles(file, rows):
        raise InputError(f"{file}: holds no rows of clips")
    return rows


def read_table(file: Path, rows: Rows) -> Table:
    columns = _by_titles(file, rows) or _by_position(file, rows)
    cells = map(
        Cells,
        [f"line {line}" for line, _ in columns.rows],
        _column(columns.rows, columns.path),
        _values(_column(columns.rows, columns.label)),
        columns.splits or repeat(None),
    )
    return Table([c for c in cells if c.path or c.label is not None], columns.has_label_title)


def cell(row: list[str], column: int | None) -> str:
    return "" if column is None or column >= len(row) else row[column]


def _column(rows: Rows, column: int | None) -> list[str]:
    return [cell(row, column) for _, row in rows]


def filled(rows: Rows, column: int) -> list[str]:
    """The cells of a column that hold a value."""
    return [text for text in _column(rows, column) if not NO_VALUE.fullmatch(text)]


def _text_rows(file: Path, text: str) -> Rows:
    start = text[:9999]
    delimiter = max(DELIMITERS, key=lambda mark: _fit(_rows(file, start, mark)))
    if _fit(_spaced_rows(start))[0] > _fit(_rows(file, start, delimiter))[0]:
        return _spaced_rows(text)
    return _rows(file, text, delimiter, strict=True)


def _spaced_rows(text: str) -> Rows:
    """A path, which may hold spaces, then a space and a label."""
    lines = enumerate((line.rsplit(maxsplit=1) for line in text.split("\n")), 1)
    return [(line, [cell.strip(' "') for cell in row]) for line, row in lines if row]


def _json_rows(file: Path, text: str) -> Rows:
    """An object on each line, whose keys become the titles."""
    records = {}
    for line, content in enumerate(text.split("\n"), 1):
        try:
            if content.strip():
                records[line] = {**json.loads(content)}
        except (RecursionError, TypeError, ValueError):
            raise InputError(f"{file}, line {line}: expected a JSON object") from None

    def as_text(value: object) -> str:
        if value is None:
            return ""
        return value if isinstance(value, str) else json.dumps(value)

    titles = list(dict.fromkeys(key for record in records.values() for key in record))
    rows = [(line, [as_text(own.get(key)) for key in titles]) for line, own in records.items()]
    return [(0, titles), *rows] if titles else []


def _are_only_titles(file: Path, rows: Rows) -> bool:
    """Known titles in the last row, or a single row of words that name nothing on the disk."""
    last = [cell for cell in rows[-1][1] if cell]
    if any(file_columns(row) for _, row in rows):
        return False
    titles = set(map(squashed, last))
    if titles & set(PATH_TITLES) and titles & set(LABEL_TITLES):
        return True
    named = (re.search(r"[\d/\\.]", cell) or os.path.exists(file.parent / cell) for cell in last)
    return len(rows) == 1 and not any(named)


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


def file_columns(row: list[str]) -> list[int]:
    return [column for column, cell in enumerate(row) if has_clip_suffix(Path(cell))]


def _fit(rows: Rows) -> tuple[int, int]:
    """The right delimiter leaves whole file names, and splits the most rows."""
    return sum(bool(file_columns(row)) for _, row in rows), sum(len(row) > 1 for _, row in rows)


def _by_titles(file: Path, rows: Rows) -> Columns | None:
    for index, (_, header) in enumerate(rows[:10]):
        if file_columns(header):
            break
        body, titles = rows[index + 1 :], list(map(squashed, header))
        paths, labels = (
            [titles.index(title) for title in known if title in titles]
            for known in (PATH_TITLES, LABEL_TITLES)
        )
        if not body or not (labels or (paths and len(titles) > 1)):
            continue
        files = file_columns(body[0][1])
        if not (paths := [column for column in paths if column in files] or files or paths):
            continue
        if wide := [line for line, row in body if any(row[len(titles) :])]:
            raise InputError(
                f"{file}, line {wide[0]}: has more cells than the header; quote commas"
            )
        rest = [k for k in range(len(titles)) if k not in (paths[0], *labels[:1])]
        cells = {header[k]: _column(body, k) for k in rest}
        of_splits = {title: cells[title] for title in split_columns(cells)}
        splits = row_splits(file, of_splits) if of_splits else []
        others = [k for k in rest if titles[k] not in NOT_LABELS and header[k] not in of_splits]
        if not labels and len(others) == 1:
            log.info(f"{file}: taking the column {header[others[0]]!r} for the labels")
            return Columns(body, paths[0], others[0], splits=splits)
        return Columns(body, paths[0], next(iter(labels), None), bool(labels), splits)
    return None


def _by_position(file: Path, rows: Rows) -> Columns:
    """Two columns in either order, perhaps under titles of the user's own."""
    later = {cell for _, row in rows if file_columns(row) for cell in row if cell}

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
    if rows and file_columns(rows[0][1]) == used[-1:]:
        used.reverse()
    return Columns(rows, used[0], used[1] if used[1:] else None)
