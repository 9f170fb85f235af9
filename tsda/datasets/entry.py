"""A clip as a folder or a list names it, and what a file's name says that it is."""

import os
from dataclasses import dataclass
from pathlib import Path

from tsda.media.clip import WHOLE, Kind, Span
from tsda.media.image import is_image
from tsda.media.store import PACKED_SUFFIX

VIDEO_SUFFIXES = frozenset(
    ".264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .gif .h264 .h265 .hevc .m1v .m2t .m2ts "
    ".m2v .m4v .mj2 .mjpeg .mjpg .mkv .mod .mov .mp4 .mpe .mpeg .mpg .mts .mxf .nut .ogv .qt .rm "
    ".rmvb .ts .vob .webm .wmv .y4m".split()
)
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl")
LIST_SUFFIXES = (".txt", ".lst", ".list", *TABLE_SUFFIXES)


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str | int | None  # A class name, or a list's number.
    origin: str  # Where it was named, for messages.
    frames: int | None = None  # As a list of frame folders states it.
    split: str | None = None  # As a table or a folder names it.
    # The part of a recording that is meant. In a table of spans, a path alone has the span WHOLE
    # and no label: it is a recording in which nothing occurs.
    span: Span | None = None

    @property
    def name(self) -> Path:
        """Its path, which for a span ends as in a browser's address: gate.mp4#t=5,8."""
        return named(self.path, self.span)


def named(path: Path, span: Span | None) -> Path:
    if span is None or span == WHOLE:
        return path
    start, end = (f"{edge:.3f}".rstrip("0").rstrip(".") for edge in span)
    return Path(f"{path}#t={start},{end}")


def kind_of(path: Path) -> Kind:
    return "image" if is_image(path) and not path.is_dir() else "video"


def is_video(path: Path) -> bool:
    """Whether this is a raw video: not an image, a stored clip or a frame folder."""
    return path.suffix.lower() != PACKED_SUFFIX and not path.is_dir() and not is_image(path)


def is_list(path: Path) -> bool:
    return path.suffix.lower() in LIST_SUFFIXES and not path.is_dir()


def has_video_suffix(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()
    return suffix in VIDEO_SUFFIXES or suffix == PACKED_SUFFIX


def has_clip_suffix(path: Path) -> bool:
    return has_video_suffix(path.name) or is_image(path)
