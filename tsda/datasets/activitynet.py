"""Read ActivityNet's JSON: for each video's id, its subset and its annotations."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from tsda.console import log
from tsda.datasets.span_tables import read_each, tool_table
from tsda.datasets.splits import role_of
from tsda.datasets.tables import Cells, Table
from tsda.datasets.times import checked_span, seconds
from tsda.errors import InputError
from tsda.media.clip import WHOLE


def read_activitynet(file: Path, content: Any) -> Table | None:
    videos = content.get("database", content) if isinstance(content, dict) else None
    if not isinstance(videos, dict):
        return None
    annotated = {
        name: video
        for name, video in videos.items()
        if isinstance(video, dict) and "annotations" in video
    }
    if not annotated:
        return None
    tests = [name for name, video in annotated.items() if role_of(_subset(video)) == "test"]
    if not any(annotated[name]["annotations"] for name in tests):  # ActivityNet withholds them.
        for name in tests:
            del annotated[name]
    if left := len(videos) - len(annotated):
        log.warning(f"{file}: leaving out the videos whose annotations it does not give ({left})")
    items = ((f"key {name}", (name, video)) for name, video in annotated.items())
    return tool_table(file, read_each(file, items, _read_video))


def _subset(video: dict[str, Any]) -> str:
    return str(video.get("subset") or "")


def _read_video(place: str, item: tuple[str, dict[str, Any]]) -> Iterator[Cells]:
    name, video = item
    split = _subset(video) or None
    if not isinstance(video["annotations"], list):
        raise InputError("expected a list of annotations")
    if not video["annotations"]:
        yield Cells(place, name, None, split, WHOLE)
    for count, annotation in enumerate(video["annotations"], 1):
        match annotation:
            case {"segment": [start, end]}:
                span = checked_span(seconds(str(start)), seconds(str(end)))
            case _:
                raise InputError(f"annotation {count} has no segment of a start and an end")
        label = annotation.get("label")
        label = label if isinstance(label, int) else str(label or "") or None
        yield Cells(f"{place}, annotation {count}", name, label, split, span)
