"""Events as CSV, as ActivityNet's JSON and as WebVTT. They are written as they come."""

import csv
import html
import json
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tsda.errors import InputError
from tsda.events.merging import Event
from tsda.files import csv_text, write_text
from tsda.outputs import remember, require_replaceable

VTT_HEADER = "WEBVTT - events found by tsda\n"
JSON_VERSION = "tsda events 1"
WRITING_SHARE = 0.1  # Of the time, at most. JSON cannot be added to, so it is written anew.


class EventFile:
    """An earlier file stays until there is something to put in its place."""

    def __init__(self, path: Path, inputs: Sequence[str]) -> None:
        self._path, self._form = path, path.suffix.lower()
        if self._form not in (".csv", ".json", ".vtt"):
            raise InputError(f"--out: expected a name that ends in .csv, .json or .vtt, got {path}")
        if self._form == ".vtt" and len(inputs) > 1:
            raise InputError(f"--out: a .vtt file is for one video, and there are {len(inputs)}")
        require_replaceable(path, _is_events, "--out")
        stems = Counter(Path(name).stem for name in inputs)
        is_plain = {name: stems[Path(name).stem] == 1 and Path(name).exists() for name in inputs}
        self._ids = {name: Path(name).stem if is_plain[name] else name for name in inputs}
        self._results: dict[str, list[dict[str, object]]] = {own: [] for own in self._ids.values()}
        self._has_begun, self._next_writing = False, 0.0

    def add(self, event: Event) -> None:
        row = event.as_row()
        if self._form == ".json":
            segment = [row["start"], row["end"]]
            result = {"label": event.label, "score": row["confidence"], "segment": segment}
            self._results[self._ids[event.path]].append(result)
            if time.monotonic() >= self._next_writing:
                self._write()
            return
        if not self._has_begun:
            self._write()
        with self._path.open("a", encoding="utf-8", errors="surrogateescape", newline="") as file:
            file.write(csv_text([row.values()]) if self._form == ".csv" else _cue(event))
        remember(self._path)

    def close(self, succeeded: bool) -> None:
        if not self._has_begun and not succeeded:
            return
        if not self._has_begun or self._form == ".json":
            self._write()

    def _write(self) -> None:
        """All of the JSON, or the first line of the others."""
        began = time.thread_time()
        if self._form == ".json":
            whole = {"version": JSON_VERSION, "results": self._results, "external_data": {}}
            text = json.dumps(whole, indent=1) + "\n"
        else:
            text = csv_text([Event._fields]) if self._form == ".csv" else VTT_HEADER
        write_text(self._path, text)
        remember(self._path)
        self._has_begun = True
        self._next_writing = time.monotonic() + (time.thread_time() - began) / WRITING_SHARE


def _cue(event: Event) -> str:
    assert event.end is not None
    text = html.escape(" ".join(event.label.split()), quote=False)
    return f"\n{_clock(event.start)} --> {_clock(event.end)}\n{text} ({event.confidence:.0%})\n"


def _clock(seconds: float) -> str:
    whole, thousandths = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}.{thousandths:03}"


def _is_events(path: Path) -> bool:
    if path.suffix.lower() == ".json":
        return json.loads(path.read_bytes())["version"] == JSON_VERSION
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        if path.suffix.lower() == ".vtt":
            return file.readline() == VTT_HEADER
        titles, *rows = csv.reader(file)
    return tuple(titles) == Event._fields and all(0 <= float(row[4]) <= 1 for row in rows)
