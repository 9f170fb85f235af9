"""Times as label files write them, and the columns of a table that hold them."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tsda.datasets.splits import squashed
from tsda.datasets.tables import NO_VALUE, Rows, cell, filled
from tsda.errors import InputError
from tsda.media.clip import Span

DIGITS = 6  # Of a second, so that 0.1 + 0.2 is 0.3.
AGREEMENT = 0.05  # Seconds by which two columns for one time may differ.
LONG_SPAN = 300  # Whole numbers this far apart are as likely milliseconds or frames as seconds.

DECIMAL = re.compile(r"-?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
CLOCK = re.compile(r"(?:0 days )?(?:(\d{1,4}):)?(\d{1,4}):([0-5]\d(?:[.,]\d+)?)")
TIMECODE = re.compile(r"\d+:\d\d:\d\d[:;]\d\d")
DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d|.*\d ?[AP]M")
TIME_LIKE = re.compile(r"-?\d[\d.,:;]*( ?(days?|h|m|min|s|sec|ms) ?[\d.,:]*)*")

# For each edge of a span: the words that tell it in any title, and whole titles that may.
EDGES = {
    "start": ("start starts begin onset", "start(ing)?|begin|from|first|in|t0|tmin|st"),
    "end": ("end ends stop finish", "end(ing)?|stop|offset|to|last|out|t1|tmax|et"),
    "duration": ("", "duration|length"),
}
TITLE = r"(time|frame|clip|mark|t)?({})(time|timestamp)?(frames?|(milli)?seconds|m?secs?|m?s|min)?"
# A start and an end under such titles are a span, whatever they hold.
SURE_TITLE = re.compile(r"(time)?(start|begin|end|stop)(date)?(time|timestamp|frame|m?s|sec)?")
UNITS = {
    "s": r"ssms|ssmsec",  # ELAN's hh:mm:ss.ms and ss.msec.
    "ms": r"(?<!fro)(ms|msecs?|millis|milliseconds)$",
    "min": r"(?<!^t)(min|minutes)$",
    "frames": r"frame|(pal|ntsc|ff|index)$",
}
SECONDS_IN = {"": 1, "s": 1, "ms": 0.001, "min": 60}
RATE_TITLES = ("fps", "framerate")


def number(text: str) -> float:
    if not DECIMAL.fullmatch(text):
        raise InputError(f"expected a number, got {text!r}")
    return float(text.replace(",", "."))


def seconds(text: str, unit: float = 1) -> float:
    """From a clock's time, or from a number of units of so many seconds."""
    if clock := CLOCK.fullmatch(text):
        return int(clock[1] or 0) * 3600 + int(clock[2]) * 60 + number(clock[3])
    if unit < 1 and re.fullmatch(r"\d+,\d{3}", text):
        raise InputError(f"the comma in {text!r} may mark thousands or decimals; write it without")
    if DECIMAL.fullmatch(text):
        return number(text) * unit
    if with_unit := re.fullmatch(r"(\S+?) ?(s|ms)", text):
        return number(with_unit[1]) * SECONDS_IN[with_unit[2]]
    if TIMECODE.fullmatch(text):
        raise InputError(f"{text!r} ends in a frame number; write it as 00:01:05.250")
    if DATE.match(text):
        raise InputError(
            f"{text!r} is a date or a time of day. Count from the video's first frame; or if the "
            "clips are cut already, delete these columns"
        )
    raise InputError(f"cannot read the time {text!r}; write it as 65.25 or 1:05.25")


def checked_span(start: float, end: float) -> Span:
    span = Span(round(start, DIGITS), round(end, DIGITS))
    if not all(map(math.isfinite, span)):
        raise InputError("a time is not finite")
    if span.start < 0:
        raise InputError(f"it starts at {start:g} s, before the recording does")
    if span.length <= 0:
        raise InputError(f"it ends at {end:g} s, which is not after its start at {start:g} s")
    return span


def frame_rate(text: str) -> float:
    if not DECIMAL.fullmatch(text) or not 0 < number(text) < math.inf:
        raise InputError(f"expected the frames a second, got {text!r}")
    return number(text)


class TimeColumn(NamedTuple):
    position: int
    title: str
    edge: str
    unit: str  # Empty if the title names none.


class Timing(NamedTuple):
    """Where the rows of a table have their times. One time may stand in several columns."""

    columns: Sequence[TimeColumn]
    rate: int | None = None  # The column of frames a second.

    def span(self, row: list[str]) -> Span | None:
        start, end, duration = (self._time(row, edge) for edge in EDGES)
        if start is None and end is None:
            return None
        if start is not None and duration is not None:
            end = start + duration
        if start is None or end is None:
            raise InputError(f"its {'start' if start is None else 'end'} is missing")
        return checked_span(start, end)

    def _time(self, row: list[str], edge: str) -> float | None:
        times = {}
        for column in self.columns:
            if column.edge == edge and not NO_VALUE.fullmatch(text := cell(row, column.position)):
                unit = SECONDS_IN.get(column.unit) or 1 / frame_rate(cell(row, self.rate))
                times[column.title] = seconds(text, unit)
        if times and max(times.values()) - min(times.values()) > AGREEMENT:
            raise InputError(f"the columns {' and '.join(times)} disagree; keep one")
        return next(iter(times.values()), None)


def time_columns(header: list[str]) -> list[TimeColumn]:
    """Those whose titles are of times, whatever they hold."""
    columns = []
    for index, title in enumerate(header):
        words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", title).lower())
        plain = squashed(title)
        unit = next((unit for unit, form in UNITS.items() if re.search(form, plain)), "")
        if not unit and {"s", "sec", "secs", "seconds"} & set(words):
            unit = "s"
        for edge, (telling, whole) in EDGES.items():
            if set(words) & set(telling.split()) or re.fullmatch(TITLE.format(whole), plain):
                columns.append(TimeColumn(index, title, edge, unit))
                break
    return columns


def find_timing(file: Path, header: list[str], body: Rows) -> Timing | None:
    """None if this header has no times under it."""
    titles, titled = list(map(squashed, header)), time_columns(header)
    if "time" in titles and [column.edge for column in titled] == ["duration"]:
        titled.append(TimeColumn(titles.index("time"), "time", "start", ""))
    timed = [column for column in titled if _holds_times(filled(body, column.position))]
    sure = [c for c in titled if SURE_TITLE.fullmatch(squashed(c.title))]
    is_paired = len({column.edge for column in sure}) > 1
    if not is_paired and all(column.edge == "duration" for column in timed):
        return None
    start, end, duration = (_best(timed, edge) or _best(titled, edge) for edge in EDGES)
    if not start or not (end or duration):
        found = ", ".join(column.title for column in start + end)
        raise InputError(
            f"{file}: has times under {found}, but a span needs a start, and an end or a "
            "duration. Add the other column; or if the clips are cut already, delete this one"
        )
    rate = next((titles.index(title) for title in RATE_TITLES if title in titles), None)
    timing = Timing(start + (end or duration), rate)
    _refuse_unclear_units(file, timing, body)
    return timing


def _holds_times(cells: list[str]) -> bool:
    return 2 * sum(bool(TIME_LIKE.fullmatch(text)) for text in cells) > len(cells)


def _best(columns: Sequence[TimeColumn], edge: str) -> list[TimeColumn]:
    own = [column for column in columns if column.edge == edge]
    return (
        [column for column in own if squashed(column.title) == edge]
        or [column for column in own if column.unit != "frames"]
        or own[:1]
    )


def _refuse_unclear_units(file: Path, timing: Timing, body: Rows) -> None:
    first, last = timing.columns[0], timing.columns[-1]
    where = f"{file}: the columns {first.title} and {last.title}"
    if timing.rate is None and any(column.unit == "frames" for column in timing.columns):
        raise InputError(
            f"{where} count frames, at no stated rate. Add a column fps, or use seconds"
        )
    if {first.unit, last.unit} - {"", "s"} and not (first.unit and last.unit):
        raise InputError(f"{where} may differ in their units. Name the unit in both titles")
    starts, ends = filled(body, first.position), filled(body, last.position)
    is_whole = all(re.fullmatch(r"\d+(\.0)?", text) for text in starts + ends)
    if first.unit or last.unit or not is_whole or not 0 < len(starts) == len(ends):
        return
    lengths = [number(text) for text in ends]
    if last.edge == "end":
        lengths = [end - number(start) for start, end in zip(starts, lengths, strict=True)]
    if median(lengths) >= LONG_SPAN:
        raise InputError(
            f"{where} may be in seconds, milliseconds or frames. Title them start_s and "
            f"{last.edge}_s, or with _ms, or with _frame beside a column fps"
        )
