"""Stored clips: JPEG frames and flow under their usual names, in one ZIP file or in a folder."""

import hashlib
import json
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from tsda.errors import InputError
from tsda.files import written_aside
from tsda.media.clip import Modality
from tsda.schema import Schema, check_format

FORMAT = 1
PACKED_SUFFIX = ".clip"
RECORD_NAME = "clip.json"
FRAME_NAME = re.compile(r"(?:(img)|(?:flow_)?([xy]))_(\d{5,})\.jpg")

Layout = Literal["packed", "rawframes"]


class Extraction(Schema):
    """How frames and flow are made from a video."""

    algorithm: Literal["tvl1"] = "tvl1"
    preset: Literal["reference", "fast"] = "reference"
    size: NonNegativeInt | tuple[PositiveInt, PositiveInt] = 256  # Short side, or width and height.
    bound: PositiveInt = 20
    step: Literal[1] = 1


class Record(Schema):
    """What a stored clip says about itself."""

    format: int = FORMAT
    video_sha256: str
    frames: PositiveInt
    width: PositiveInt
    height: PositiveInt
    extraction: Extraction


@dataclass(frozen=True)
class Series:
    """The numbered images of one kind in a clip."""

    prefix: str
    first: int
    count: int

    def name(self, index: int) -> str:
        return f"{self.prefix}{self.first + index:05d}.jpg"


@dataclass(frozen=True)
class StoredClip:
    """A clip of which no image is missing."""

    path: Path
    identity: str
    record: Record | None  # None in frame folders that other tools made.
    series: dict[str, Series]  # By kind: "img", "x" and "y".

    def count(self, modality: Modality) -> int:
        series = self.series.get("img" if modality == "rgb" else "x")
        return series.count if series else 0

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        kinds = ["img"] if modality == "rgb" else ["x", "y"]
        mode = cv2.IMREAD_COLOR_RGB if modality == "rgb" else cv2.IMREAD_GRAYSCALE
        names = [self.series[kind].name(index) for index in indices for kind in kinds]
        images = {}
        with _opened(self.path) as (_, read):
            for name in dict.fromkeys(names):
                data = np.frombuffer(read(name), np.uint8)
                image = cv2.imdecode(data, mode) if data.size else None
                if image is None:
                    raise InputError(f"{self.path}: {name} is not a readable image")
                images[name] = image
        return [images[name] for name in names]


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Callable[[], list[str]], Callable[[str], bytes]]]:
    """Yield the functions that list and read the files of a clip in either layout."""
    try:
        if path.is_dir():
            yield lambda: os.listdir(path), lambda name: (path / name).read_bytes()
        else:
            with zipfile.ZipFile(path) as archive:
                yield archive.namelist, archive.read
    except (zipfile.BadZipFile, json.JSONDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path}: damaged ({error})") from None


def open_clip(path: Path) -> StoredClip:
    """Check that no image of a clip is missing, and read its record."""
    with _opened(path) as (list_names, read):
        names = list_names()
        series = _find_series(path, names)
        if RECORD_NAME not in names:
            samples = (read(s.name(i)) for s in series.values() for i in (0, s.count // 2))
            return StoredClip(path, hashlib.sha256(b"".join(samples)).hexdigest(), None, series)
        values = json.loads(read(RECORD_NAME))
    check_format(values, FORMAT, path)
    record = Record.check(values, path)
    clip = StoredClip(path, record.video_sha256, record, series)
    if (clip.count("rgb"), clip.count("flow")) != (record.frames, record.frames - 1):
        raise InputError(
            f"{path}: holds {clip.count('rgb')} frames and {clip.count('flow')} flows, "
            f"but was made with {record.frames} and {record.frames - 1}"
        )
    return clip


def _find_series(path: Path, names: list[str]) -> dict[str, Series]:
    found: dict[str, list[re.Match[str]]] = {"img": [], "x": [], "y": []}
    for match in filter(None, map(FRAME_NAME.fullmatch, names)):
        found[match[1] or match[2]].append(match)
    series = {}
    for kind, matches in found.items():
        if matches:
            numbers = [int(match[3]) for match in matches]
            prefix, first, last = matches[0][0][: matches[0].start(3)], min(numbers), max(numbers)
            if last - first + 1 != len(numbers):
                raise InputError(f"{path}: {len(numbers)} {prefix} images, numbered {first}-{last}")
            series[kind] = Series(prefix, first, len(numbers))
    if not series:
        raise InputError(f"{path}: holds no frames")
    if len(found["x"]) != len(found["y"]):
        raise InputError(f"{path}: {len(found['x'])} x flows but {len(found['y'])} y flows")
    images, flows = len(found["img"]), len(found["x"])
    if images and flows and flows not in (images, images - 1):
        raise InputError(f"{path}: {images} images but {flows} flows")
    return series


def encode(image: np.ndarray) -> bytes:
    """An RGB or grey image as JPEG."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".jpg", stored, (cv2.IMWRITE_JPEG_QUALITY, 95))[1].tobytes()


def stored_name(prefix: Literal["img_", "flow_x_", "flow_y_"], index: int) -> str:
    """The name under which tsda writes frame or flow `index`, counted from 0."""
    return Series(prefix, 1, 0).name(index)


@contextmanager
def new_clip(path: Path, layout: Layout) -> Iterator[Callable[[str, bytes], object]]:
    """Yield a function that adds a file to the clip. The clip appears whole or not at all."""
    with written_aside(path) as aside:
        if layout == "packed":
            with zipfile.ZipFile(aside, "w") as archive:
                # A bare ZipInfo has a fixed date, so equal clips are equal files.
                yield lambda name, data: archive.writestr(zipfile.ZipInfo(name), data)
        else:
            aside.mkdir()
            yield lambda name, data: (aside / name).write_bytes(data)
            # The record goes last: it is what marks a half-removed folder as ours to redo.
            for old in [*path.glob("*.jpg"), *path.glob(RECORD_NAME)]:
                old.unlink()


def is_replaceable(path: Path) -> bool:
    """Whether writing a clip here would destroy nothing but an earlier clip of ours."""
    if not path.is_dir():
        return path.suffix == PACKED_SUFFIX or not path.exists()
    names = os.listdir(path)
    others = [name for name in names if not FRAME_NAME.fullmatch(name)]
    return not names or others == [RECORD_NAME]
