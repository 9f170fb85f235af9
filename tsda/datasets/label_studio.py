"""Read Label Studio's timelines, from its exports as JSON, JSON-MIN and CSV."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tsda.console import log
from tsda.datasets.addresses import is_address
from tsda.datasets.entry import has_video_suffix
from tsda.datasets.span_tables import by_line, read_each, tool_table
from tsda.datasets.splits import SPLIT_TITLE, squashed
from tsda.datasets.tables import Cells, Rows, Table
from tsda.datasets.times import RATE_TITLES, checked_span, frame_rate, number
from tsda.errors import InputError
from tsda.media.clip import WHOLE

DEFAULT_RATE = "24"  # Label Studio counts at its Video tag's rate, whatever the video's own is.
CONFIG_RATE = re.compile(r"""<Video\b[^>]*\bframerate\s*=\s*["']([^"']*)""", re.IGNORECASE)


class Task(NamedTuple):
    data: dict[str, Any]
    regions: list[dict[str, Any]]  # Those on the timeline.
    is_annotated: bool
    rate: str | None


def read_label_studio(file: Path, content: Any) -> Table | None:
    records = content if isinstance(content, list) else [content]
    return _read(file, {f"task {count}": own for count, own in enumerate(records, 1)})


def read_label_studio_table(file: Path, rows: Rows) -> Table | None:
    """Its CSV is JSON-MIN with a task a row."""
    if not any(text.startswith("[{") for _, row in rows for text in row):
        return None
    records = {}
    for place, row in by_line(rows[1:]):
        try:
            values = [json.loads(text) if text.startswith("[{") else text for text in row]
        except (RecursionError, ValueError):
            if any('"ranges"' in text for text in row):
                raise InputError(f"{file}, {place}: its timeline is not valid JSON") from None
            values = row
        records[place] = dict(zip(rows[0][1], values, strict=False))
    return _read(file, records)


def _read(file: Path, records: dict[str, Any]) -> Table | None:
    tasks = {place: _task(record) for place, record in records.items()}
    if not any(task.regions for task in tasks.values()):
        return None
    annotated = {place: task for place, task in tasks.items() if task.is_annotated}
    if left := len(tasks) - len(annotated):
        log.warning(f"{file}: leaving out the tasks that are not annotated ({left})")
    if any(not task.rate and "ranges" in own for task in tasks.values() for own in task.regions):
        log.warning(
            f"{file}: states no frame rate, so taking Label Studio's default of {DEFAULT_RATE}. If "
            "the project's Video tag sets a frameRate, give it as fps beside each task's video"
        )
    return tool_table(file, read_each(file, annotated.items(), _read_task))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [own for own in (value if isinstance(value, list) else [value]) if isinstance(own, dict)]


def _task(record: Any) -> Task:
    match record:
        case {"task": {"data": dict(data)}}:  # One annotation, as a webhook or a storage gets it.
            annotations = _objects(record.get("annotation", record))
        case {"data": dict(data)}:
            annotations = _objects(record.get("annotations"))
        case dict(data):
            values = [own for value in data.values() for own in _objects(value)]
            is_annotated = bool(values or data.get("annotation_id") or data.get("annotator"))
            annotations = [{"result": [{"value": own} for own in values]}] if is_annotated else []
        case _:
            return Task({}, [], False, None)
    annotations = [own for own in annotations if not own.get("was_cancelled")]
    results = [result for own in annotations for result in _objects(own.get("result"))]
    values = [value for result in results for value in _objects(result.get("value"))]
    regions = [own for own in values if "ranges" in own or {"start", "labels"} <= own.keys()]
    return Task(data, regions, bool(annotations), _stated_rate(record, data))


def _stated_rate(record: dict[str, Any], data: dict[str, Any]) -> str | None:
    match record:
        case {"project": {"label_config": str(config)}}:
            rate = tag[1] if (tag := CONFIG_RATE.search(config)) else DEFAULT_RATE
            return str(data.get(rate[1:], "")) if rate.startswith("$") else rate
    return next((str(own) for key, own in data.items() if squashed(key) in RATE_TITLES), None)


def _read_task(place: str, task: Task) -> Iterator[Cells]:
    texts = {key: own for key, own in task.data.items() if isinstance(own, str) and own}
    videos = [own for own in texts.values() if has_video_suffix(own.split("?")[0])]
    videos += filter(is_address, texts.values())
    if not (path := texts.get("video") or next(iter(videos), "")):
        raise InputError("it names no video")
    split = next((own for key, own in texts.items() if SPLIT_TITLE.fullmatch(squashed(key))), None)
    if not task.regions:
        yield Cells(place, path, None, split, WHOLE)
    for region in task.regions:
        labels = region.get("timelinelabels") or region.get("labels") or [""]
        if not (ranges := _objects(region.get("ranges", region))):
            raise InputError("a region has no range")
        for own in ranges:
            start, end = (number(str(own.get(edge, ""))) for edge in ("start", "end"))
            if "ranges" in region:  # Of frames from 1, with the last. An audio track has seconds.
                rate = frame_rate(task.rate or DEFAULT_RATE)
                rate = max(rate, 1 / rate)  # Below 1, Label Studio takes it for a frame's length.
                start, end = (start - 1) / rate, end / rate
            for label in labels if isinstance(labels, list) else [labels]:
                yield Cells(place, path, str(label) or None, split, checked_span(start, end))
