"""What `test --recordings` found in each recording, kept for the report."""

import base64
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
from pydantic import PositiveFloat

from tsda.events.merging import Event
from tsda.events.scoring import OVERLAPS, matches, span_of
from tsda.files import write_text
from tsda.media.clip import Span
from tsda.media.decoder import Decoder
from tsda.runs.findings import Jpeg, as_text, read_record
from tsda.schema import Schema

FORMAT = 1
TIMELINES_NAME = "timelines.json"
MOST_PICTURES = 300  # Mistakes come first.
PICTURE_SIDE = 104
MOMENTS = 0.25, 0.75  # Of an event, which its picture shows side by side.
GLIMPSE = 0.3  # Seconds, in which a frame is sure to come.


class Mark(Schema):
    start: float
    end: float
    label: str
    confidence: float | None  # None for a true event.
    is_matched: bool
    jpeg: Jpeg = ""


class Timeline(Schema):
    path: str
    seconds: PositiveFloat
    marks: list[Mark]


class Timelines(Schema):
    format: int = FORMAT
    recordings: list[Timeline]


def write_timelines(
    folder: Path, lengths: dict[Path, float], found: Sequence[Event], true: Sequence[Event]
) -> None:
    partners = matches(found, true, OVERLAPS[0])
    matched = set(partners)
    marks = [(e, e.confidence, own is not None) for e, own in zip(found, partners, strict=True)]
    missed = [(event, None, False) for n, event in enumerate(true) if n not in matched]
    pictured = {own[0] for own in sorted(marks + missed, key=lambda m: m[2])[:MOST_PICTURES]}
    everything = [*marks, *((event, None, n in matched) for n, event in enumerate(true))]
    timelines = []
    with closing(Decoder()) as decoder:
        for path, seconds in lengths.items():
            own = sorted(
                (m for m in everything if m[0].path == str(path)), key=lambda m: m[0].start
            )
            pictures = _pictures(path, [e for e, *_ in own if e in pictured], decoder)
            drawn = [
                Mark(
                    **span_of(event)._asdict(),
                    label=event.label,
                    confidence=confidence,
                    is_matched=is_matched,
                    jpeg=pictures.get(event, ""),
                )
                for event, confidence, is_matched in own
            ]
            timelines.append(Timeline(path=as_text(path), seconds=seconds, marks=drawn))
    write_text(folder / TIMELINES_NAME, Timelines(recordings=timelines).model_dump_json() + "\n")


def read_timelines(folder: Path) -> list[Timeline]:
    path = folder / TIMELINES_NAME
    return Timelines.check(read_record(path, FORMAT), path).recordings if path.exists() else []


def _pictures(path: Path, events: Sequence[Event], decoder: Decoder) -> dict[Event, str]:
    times = {e: [e.start + share * span_of(e).length for share in MOMENTS] for e in events}
    due = sorted({seconds for own in times.values() for seconds in own})
    if not due:
        return {}
    images: dict[float, np.ndarray] = {}
    glimpses = [Span(seconds, seconds + GLIMPSE) for seconds in due]
    for frame in decoder.frames(path, PICTURE_SIDE, during=glimpses):
        while frame.image is not None and due and due[0] <= frame.seconds:
            images[due.pop(0)] = frame.image
    pictures = {}
    for event, own in times.items():
        if shown := [images[seconds] for seconds in own if seconds in images]:
            jpeg = cv2.imencode(".jpg", np.hstack(shown)[..., ::-1], (cv2.IMWRITE_JPEG_QUALITY, 80))
            pictures[event] = base64.b64encode(jpeg[1].tobytes()).decode()
    return pictures
