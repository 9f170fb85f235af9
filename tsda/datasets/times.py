"""Tell label files that mark spans within recordings. Read as whole clips, they would mislabel."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from tsda.datasets.splits import squashed
from tsda.errors import InputError

TIMELINE_SUFFIXES = (".eaf", ".boris", ".vtt", ".srt")
TITLE_ROWS = 30  # BORIS writes the titles under a long preamble.
SAMPLE_ROWS = 200

EDGE_WORDS = {"start", "starts", "begin", "onset", "end", "ends", "stop", "finish"}
EDGE_TITLE = re.compile(
    r"(time|frame|clip|mark|t)?(start(ing)?|begin|end(ing)?|stop|offset|from|to|first|last|in|out)"
    r"(time|timestamp|frame|seconds|secs?|ms|s)?|t[01]|tmin|tmax|st|et"
)
SPAN_TITLES = {"segment", "segments", "span", "interval", "range", "timerange", "time", "times"}
_TIME = r"(\d+ days? )?(\d+ ?(h|m|min) ?){0,2}\d+(:\d\d?){0,3}([.,]\d+)? ?(s|ms|sec)?"
TIME = re.compile(_TIME)  # Seconds, frames or a clock's time, but not a date.
SPAN = re.compile(rf"[\[(]?{_TIME}\s*(-|\u2013|,|to)\s*{_TIME}[\])]?")
EVENT_EDGES = {"START", "STOP", "POINT"}  # BORIS gives each its own row.
JSON_TIMES = re.compile(
    r'"(segments?|ranges|timestamps|sequence)"\s*:\s*\['
    r'|"((?:time_)?(?:start|end)(?:_time|_frame)?)"\s*:\s*\d'
)


def spans_fault(file: Path, where: str) -> InputError:
    return InputError(
        f"{file}: gives times ({where}), and tsda takes only whole clips. Cut the clips out of "
        "the recordings and list those; if they are cut already, delete the times"
    )


def refuse_json_times(file: Path, texts: Iterable[str]) -> None:
    """As ActivityNet and Label Studio write them; the latter also in the cells of a table."""
    if keys := {match[1] or match[2] for text in texts for match in JSON_TIMES.finditer(text)}:
        raise spans_fault(file, f"under {', '.join(sorted(keys))}")


def refuse_titled_times(file: Path, rows: Sequence[list[str]]) -> None:
    for index, header in enumerate(rows[:TITLE_ROWS]):
        body = rows[index + 1 :]
        found = [title for k, title in enumerate(header) if _holds_times(title, body, k)]
        titles = list(map(squashed, header))
        if {"time", "duration"} <= set(titles) and _holds_times(
            "start", body, titles.index("time")
        ):
            found += ["time", "duration"]
        if found:
            raise spans_fault(file, f"in the columns {', '.join(found)}")
    refuse_json_times(file, (cell for row in rows for cell in row if cell.startswith(("[", "{"))))


def refuse_untitled_times(file: Path, rows: Sequence[list[str]]) -> None:
    """Two columns of times, of which the first is always the earlier."""
    rows = rows[:SAMPLE_ROWS]
    width = min(map(len, rows), default=0)
    timed = [k for k in range(width) if all(TIME.fullmatch(row[k]) for row in rows)]
    for start, end in pairwise(timed):
        if all(_amount(row[start]) < _amount(row[end]) for row in rows):
            raise spans_fault(file, f"it seems, in columns {start + 1} and {end + 1}")


def _holds_times(title: str, body: Sequence[list[str]], column: int) -> bool:
    words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", title).lower()))
    plain = squashed(title)
    if words & EDGE_WORDS or EDGE_TITLE.fullmatch(plain):
        form = TIME
    elif plain in SPAN_TITLES:
        form = SPAN
    elif plain in ("status", "behaviortype"):
        return {"START", "STOP"} <= set(_cells(body, column)) <= EVENT_EDGES
    else:
        return False
    cells = _cells(body, column)
    # A class may be called "stop", and then it has other classes below it.
    return 2 * sum(bool(form.fullmatch(cell)) for cell in cells) > len(cells)


def _cells(body: Sequence[list[str]], column: int) -> list[str]:
    return [row[column] for row in body if column < len(row) and row[column] not in ("", "NA")]


def _amount(time: str) -> float:
    parts = re.findall(r"\d+(?:\.\d+)?", time.replace(",", "."))
    return sum(float(part) * 60**power for power, part in enumerate(reversed(parts)))
