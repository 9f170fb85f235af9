"""Read ELAN's tab-delimited export, which may give each time in several forms side by side."""

import re
from pathlib import Path

from tsda.datasets.entry import has_video_suffix
from tsda.datasets.span_tables import by_line, find_header, own_video, read_each, tool_table
from tsda.datasets.splits import squashed
from tsda.datasets.tables import LABEL_TITLES, Cells, Rows, Table, cell, file_columns
from tsda.datasets.times import AGREEMENT, CLOCK, DECIMAL, TIMECODE, TimeColumn, Timing, seconds
from tsda.errors import InputError

NAME_COLUMNS = 2  # The tier and the participant.
TIME_TITLE = re.compile(r"(begin time|end time|duration) - ", re.IGNORECASE)
FORMS = {"whole": re.compile(r"\d+"), "decimal": DECIMAL, "clock": CLOCK, "timecode": TIMECODE}


def read_elan(file: Path, rows: Rows) -> Table | None:
    rows = [(line, row) for line, row in rows if not row[0].startswith("#file:")]
    if not rows:
        return None
    if any(map(TIME_TITLE.match, rows[0][1])) and (found := find_header(file, rows)):
        header = rows[0][1]
        titled = [k for k, title in enumerate(header) if squashed(title) in LABEL_TITLES]
        after = max(k for k, title in enumerate(header) if TIME_TITLE.match(title)) + 1
        labels = slice(titled[0], titled[0] + 1) if titled else slice(after, None)
        return _read(file, rows[1:], found[1], labels)
    if untitled := _untitled_times(file, [row for _, row in rows]):
        return _read(file, rows, *untitled)
    return None


def _read(file: Path, rows: Rows, timing: Timing, labels: slice) -> Table:
    """`labels` are the annotation's column, or one for each tier."""

    def is_file(text: str) -> bool:
        return text.endswith(".eaf") or has_video_suffix(text)

    video = "" if any(map(is_file, rows[0][1])) else own_video(file)

    def read(place: str, row: list[str]) -> list[Cells]:
        if not (span := timing.span(row)):
            raise InputError("its times are missing")
        path = next(filter(is_file, reversed(row)), video).removesuffix(".eaf")
        names = [text for text in row[labels] if text and not is_file(text)]
        return [Cells(place, path, name or None, span=span) for name in names or [""]]

    return tool_table(file, read_each(file, by_line(rows), read))


def _untitled_times(file: Path, rows: list[list[str]]) -> tuple[Timing, slice] | None:
    """After the names come the start, the end and perhaps the duration."""
    forms = [next((n for n, form in FORMS.items() if form.fullmatch(t)), "") for t in rows[0]]
    readable = [k for k, form in enumerate(forms) if form in ("clock", "decimal")]
    if not readable:
        if not file_columns(rows[0]) and forms[:4] == ["", "", "whole", "whole"]:
            raise InputError(f"{file}: its times have no unit. From ELAN, export them as ss.msec")
        return None
    start = readable[0]
    if (
        start > NAME_COLUMNS
        or file_columns(rows[0][:start])
        or forms[start] not in forms[start + 1 :]
    ):
        return None
    end = forms.index(forms[start], start + 1)
    after = 2 * end - start
    if not all(forms[start:end]) or forms[start:end] != forms[end:after]:
        return None
    if forms[start:end] == forms[after : after + end - start]:
        begins, ends, length = (seconds(cell(rows[0], k)) for k in (start, end, after))
        if abs(begins + length - ends) <= AGREEMENT:  # Or else the annotation is a number.
            after += end - start
    columns = [TimeColumn(start, "start", "start", "s"), TimeColumn(end, "end", "end", "s")]
    return Timing(columns), slice(after, None)
