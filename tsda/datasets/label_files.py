"""Tell a label file's format. Times that cannot be read are refused: ignored, they mislabel."""

import json
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from tsda.datasets.activitynet import read_activitynet
from tsda.datasets.boris import read_boris
from tsda.datasets.elan import read_elan
from tsda.datasets.label_studio import read_label_studio, read_label_studio_table
from tsda.datasets.span_tables import TITLE_ROWS, read_span_table
from tsda.datasets.splits import squashed
from tsda.datasets.tables import Rows, Table, filled, read_rows, read_table
from tsda.datasets.times import TIME_LIKE
from tsda.errors import InputError

SPAN_TABLE = "write a CSV table with the titles path,start,end,label"
# What to do with each kind of file that is not read.
UNREAD = {
    **dict.fromkeys((".xlsx", ".xls", ".ods", ".numbers"), "save this sheet as CSV, in UTF-8"),
    **dict.fromkeys((".vtt", ".srt"), f"subtitles are not read as labels; {SPAN_TABLE}"),
    ".eaf": "export it from ELAN as tab-delimited text",
    ".boris": "export its aggregated events from BORIS, as TSV or CSV",
}
SPAN_TITLES = {"segment", "segments", "span", "interval", "range", "timerange", "time", "times"}
SPAN_IN_A_CELL = re.compile(
    r"[\[(]?\d[\d.:]* ?s?\s*(-|\u2013|,\s|to)\s*\d[\d.:]* ?s?[\])]?|\[.+,.+]"
)
JSON_TIMES = re.compile(
    r'"(segments?|ranges|timestamps|sequence)"\s*:\s*\['
    r'|"((?:time_)?(?:start|end)(?:_time|_frame)?)"\s*:\s*\d'
)


def read_json_labels(file: Path, text: str) -> Table:
    try:
        content = json.loads(text)
    except (RecursionError, ValueError) as error:
        raise InputError(f"{file}: not valid JSON ({error})") from None
    if table := read_label_studio(file, content) or read_activitynet(file, content):
        return table
    _refuse_json_times(file, [text])
    raise InputError(f"{file}: export or save these labels as CSV, with a path and a label")


def read_table_labels(file: Path, text: str) -> Table:
    rows = read_rows(file, text)
    if table := _read_spans(file, rows):
        return table
    _refuse_json_times(file, (own for _, row in rows for own in row if own.startswith(("[", "{"))))
    for index, (_, header) in enumerate(rows[:TITLE_ROWS]):
        for k, title in enumerate(header):
            cells = filled(rows[index + 1 :], k) if squashed(title) in SPAN_TITLES else []
            if any(map(SPAN_IN_A_CELL.fullmatch, cells)):
                raise _unread_times(file, f"in the column {title}")
    try:
        return read_table(file, rows)
    except InputError:
        _refuse_untitled_times(file, rows)
        raise


def read_text_labels(file: Path, text: str) -> Table | None:
    """None for a plain list. ELAN exports a .txt file, and THUMOS has lines like `v 1.5 3.2`."""
    lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    if any(line.count("\t") > 1 for _, line in lines):
        rows = [(n, [own.strip(' "') for own in line.split("\t")]) for n, line in lines]
        if table := _read_spans(file, rows):
            return table
    if all(re.search(r"\s\d+[.:]\d[\d.:]*\s+\d+[.:]\d", line) for _, line in lines):
        _refuse_untitled_times(file, [(n, line.split()) for n, line in lines])
    return None


def _read_spans(file: Path, rows: Rows) -> Table | None:
    for read in (read_boris, read_label_studio_table, read_elan, read_span_table):
        if table := read(file, rows):
            return table
    return None


def _unread_times(file: Path, where: str) -> InputError:
    return InputError(
        f"{file}: gives times ({where}) in a form that is not read: {SPAN_TABLE}; or if the clips "
        "are cut already, delete the times"
    )


def _refuse_json_times(file: Path, texts: Iterable[str]) -> None:
    if keys := {match[1] or match[2] for text in texts for match in JSON_TIMES.finditer(text)}:
        raise _unread_times(file, f"under {', '.join(sorted(keys))}")


def _refuse_untitled_times(file: Path, rows: Rows) -> None:
    """Two columns of times, of which the first is always the earlier."""
    body = [row for _, row in rows[1:] or rows]  # The first row may have titles of the user's own.
    width = min(map(len, body), default=0)
    timed = [k for k in range(width) if all(TIME_LIKE.fullmatch(row[k]) for row in body)]
    for start, end in pairwise(timed):
        if all(_amount(row[start]) < _amount(row[end]) for row in body):
            raise _unread_times(file, f"it seems, in columns {start + 1} and {end + 1}")


def _amount(time: str) -> float:
    parts = re.findall(r"\d+(?:\.\d+)?", time.replace(",", "."))
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts[-3:])))
