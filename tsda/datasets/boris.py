"""Read BORIS's events: aggregated, with a row a span, or tabular, with START and STOP rows."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from tsda.console import log
from tsda.datasets.span_tables import own_video, read_each, tool_table
from tsda.datasets.splits import squashed
from tsda.datasets.tables import LABEL_TITLES, PATH_TITLES, Cells, Rows, Table, cell
from tsda.datasets.times import AGREEMENT, checked_span, number, seconds
from tsda.errors import InputError, listed
from tsda.media.clip import Span

PREAMBLE_ROWS = 200
KIND = ("behaviortype", "status")
MEDIA = ("mediafilename", "mediafilepath", "mediafile", *PATH_TITLES)
OFFSET = "timeoffsets"

Event = dict[str, str]  # Its cells, by their squashed titles.


def read_boris(file: Path, rows: Rows) -> Table | None:
    for index, (_, header) in enumerate(rows[:PREAMBLE_ROWS]):
        titles = list(map(squashed, header))
        if set(KIND) & set(titles) and ("time" in titles or {"starts", "stops"} <= set(titles)):
            body = rows[index + 1 :]
            events = {f"line {n}": dict(zip(titles, row, strict=False)) for n, row in body}
            if any(_get(event, KIND) in ("STATE", "START", "POINT") for event in events.values()):
                return _read(file, [row for _, row in rows[:index]], events)
    return None


def _read(file: Path, preamble: list[list[str]], events: dict[str, Event]) -> Table:
    _refuse_other_clocks(file, preamble, list(events.values()))
    states = {place: event for place, event in events.items() if _get(event, KIND) != "POINT"}
    if not states:
        raise InputError(f"{file}: holds only POINT events, which have no length; code states")
    if points := len(events) - len(states):
        log.warning(f"{file}: leaving out its POINT events ({points}), which have no length")

    def read(place: str, event: Event) -> Iterator[Cells]:
        span = checked_span(seconds(event.get("starts", "")), seconds(event.get("stops", "")))
        label = _get(event, ("behavior", *LABEL_TITLES)) or None
        for path, part in _parts(event, span):
            yield Cells(place, path or own_video(file), label, span=part)

    return tool_table(file, read_each(file, _paired(file, states).items(), read))


def _get(event: Event, titles: tuple[str, ...]) -> str:
    return next((event[title] for title in titles if title in event), "")


def _paired(file: Path, events: dict[str, Event]) -> dict[str, Event]:
    """Each START row with the time of its STOP row, as an aggregated export would have it."""
    paired, faults = {}, []
    running: dict[tuple[str, ...], str] = {}
    for place, event in events.items():
        kind = _get(event, KIND)
        names = ("observationid", "subject", "behavior", *LABEL_TITLES)
        key = tuple(text for title, text in event.items() if title in names or "modifier" in title)
        if kind == "START":
            if key in running:
                faults.append(f"{running[key]}: a START without a STOP")
            running[key] = place
            paired[place] = event | {"starts": event.get("time", "")}
        elif kind != "STOP":
            paired[place] = event
        elif key in running:
            paired[running.pop(key)]["stops"] = event.get("time", "")
        else:
            faults.append(f"{place}: a STOP without a START")
    faults += [f"{place}: a START without a STOP" for place in running.values()]
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    return paired


def _playlist(event: Event) -> list[tuple[str, str]]:
    """The first player's files with their lengths, where the export lists them."""
    source = re.match(r"player #1: ?([^|]*)", event.get("source", ""), re.IGNORECASE)
    names = source[1].split(";") if source else []
    lengths = event.get("mediadurations", "").split("|")[0].split(";")
    return [(name, cell(lengths, k)) for k, name in enumerate(names)]


def _parts(event: Event, span: Span) -> list[tuple[str, Span]]:
    """BORIS plays an observation's files one after another, and its clock runs on through them."""
    playlist = _playlist(event)
    if len(playlist) < 2:
        return [(playlist[0][0] if playlist else _get(event, MEDIA), span)]
    parts, start = [], 0.0
    for name, length in playlist:
        played = checked_span(start, start + number(length))
        if span.shared_with(played):
            end = min(span.end, played.end)
            parts.append((name, checked_span(max(span.start - start, 0), end - start)))
        start = played.end
    if not parts or span.end > start + AGREEMENT:
        raise InputError(f"it ends at {span.end:g} s, after its files end at {start:g} s")
    return parts


def _refuse_other_clocks(file: Path, preamble: list[list[str]], events: list[Event]) -> None:
    """Times that do not count from the first frame, and cannot be made to."""
    offsets = {cell(row, 1) for row in preamble if squashed(row[0]) == OFFSET}
    offsets |= {event.get(OFFSET, "") for event in events}
    if shifted := sorted(text for text in offsets if re.search("[1-9]", text)):
        raise InputError(
            f"{file}: has a time offset of {shifted[0]} s. Make its times count from the video's "
            "first frame, and set the offset to 0"
        )
    media = defaultdict(set)
    media[""] = {cell(row, 1) for row in preamble if squashed(row[0]) == "player1"}
    if len(media[""]) == 1:  # The rows may spell it otherwise.
        media.clear()
    for event in events:
        if not _playlist(event) and {"observationid", "totallength"} & set(event):
            media[event.get("observationid", "")].add(_get(event, MEDIA))
    for names in media.values():
        if len(names) > 1:
            raise InputError(
                f"{file}: an observation's times run on through several videos, and the file does "
                "not say how long each is. Export it again with a BORIS that writes the columns "
                f"Source and Media duration, or make an observation of each:{listed(sorted(names))}"
            )
