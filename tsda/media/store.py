"""Stored clips: JPEG frames and flow under their usual names, in one ZIP file or in a folder."""

import hashlib
import io
import json
import os
import re
import zipfile
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from PIL.Image import DecompressionBombError
from PIL.JpegImagePlugin import JpegImageFile
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from tsda import limits
from tsda.errors import InputError
from tsda.files import written_aside
from tsda.media.clip import ROUNDING, WHOLE, Modality, Span
from tsda.media.frames import USUAL_FPS, Damage
from tsda.media.timing import Rates
from tsda.schema import Schema, check_format

FORMAT = 2  # Format 1 has no times, and takes frames as they come.
PACKED_SUFFIX = ".clip"
RECORD_NAME = "clip.json"
FRAME_NAME = re.compile(r"(?:(img)|(?:flow_)?([xy]))_(\d{5,})\.jpg")

VIEWER_FILES = ".DS_Store", "Thumbs.db"  # What looking at a folder leaves in it.
KINDS = {"rgb": ["img"], "flow": ["x", "y"]}
ZIP_HEADER = 30  # Bytes before a member's name, which its content follows.

Layout = Literal["packed", "rawframes"]


class Extraction(Schema):
    """How frames and flow are made from a video."""

    algorithm: Literal["tvl1"] = "tvl1"
    preset: Literal["reference", "fast"] = "reference"
    size: NonNegativeInt | tuple[PositiveInt, PositiveInt] = 256  # Short side, or width and height.
    flow_size: PositiveInt | None = None  # The short side of the flow, if not that of the frames.
    brighten: bool = False  # Whether dark frames are made brighter before their flow is computed.
    bound: PositiveInt = 20
    step: Literal[1] = 1
    fps: Annotated[float, Field(ge=0.1, le=1000)] | None = None  # None: frames as they come.

    def timed(self, fps: float | None) -> Self:
        return self.model_copy(update={"fps": fps})

    def prepared_like(self, other: "Extraction") -> Self:
        """With the other's keys that can be applied to stored frames afterwards."""
        return self.model_copy(update=other.model_dump(include={"fps", "brighten", "flow_size"}))

    def fitted(self, trained: Rates | None, footage: Rates | None) -> Self:
        """For a model that took frames as they came: far different footage gets its rate."""
        if self.fps or not trained or not footage or trained.covers(footage):
            return self
        return self.timed(trained.fps)


class Record(Schema):
    """What a stored clip says about itself."""

    format: int = FORMAT
    video_sha256: str
    frames: PositiveInt
    width: PositiveInt
    height: PositiveInt
    extraction: Extraction
    rates: Rates | None = None  # Of the footage that it was made from, if that had times.
    seconds: list[float] | None = None  # Of each frame, if taken as they came or from a recording.
    damage: Damage = Damage()

    @model_validator(mode="after")
    def _times_fit(self) -> Self:
        times = self.seconds
        if times is not None and (len(times) != self.frames or times != sorted(set(times))):
            raise ValueError("seconds must rise, with one for each frame")
        return self

    def time_of(self, index: int) -> float | None:
        if self.seconds:
            return self.seconds[index]
        return index / self.extraction.fps if self.extraction.fps else None


@dataclass(frozen=True, eq=False)
class Series:
    """The numbered images of one kind in a clip."""

    prefix: str
    first: int
    count: int
    places: np.ndarray | None = None  # In a packed clip: each image's offset, size and CRC.

    def name(self, index: int) -> str:
        return f"{self.prefix}{self.first + index:05d}.jpg"

    def part(self, start: int, count: int) -> "Series":
        places = None if self.places is None else self.places[start : start + count]
        return Series(self.prefix, self.first + start, count, places)


@dataclass(frozen=True)
class StoredClip:
    """A clip of which no image is missing."""

    path: Path
    identity: str
    record: Record | None  # None in frame folders that other tools made.
    series: dict[str, Series]  # By kind: "img", "x" and "y".
    video: Path | None = None  # For a clip in the cache: the user's file.
    span: Span | None = None  # For a part of a recording.

    @property
    def rates(self) -> Rates | None:
        return self.record.rates if self.record else None

    @property
    def settings(self) -> Extraction:
        return self.record.extraction if self.record else Extraction()

    @property
    def seconds(self) -> float:
        """How long it lasts."""
        times = self.times()
        return (times[-1] - times[0]) * len(times) / max(len(times) - 1, 1)

    def times(self) -> list[float]:
        """Of its frames, at the usual rate if they have none."""
        indices = range(self.count("rgb") or self.count("flow") + 1)
        stated = [self.record.time_of(index) if self.record else None for index in indices]
        return [n / USUAL_FPS if own is None else own for n, own in enumerate(stated)]

    def part(self, span: Span) -> "StoredClip":
        """Its frames in this span of the recording that it is from."""
        if span == WHOLE:
            return self
        times = self.times()
        start, end = (bisect_left(times, edge - ROUNDING) for edge in span)
        start = min(start, len(times) - 2)
        end = max(end, start + 2)  # Flow needs two frames.
        series = {k: own.part(start, end - start - (k != "img")) for k, own in self.series.items()}
        record = self.record and self.record.model_copy(update={"seconds": times[start:end]})
        identity = span_identity(self.identity, span)
        return replace(self, identity=identity, record=record, series=series, span=span)

    def fits(self, settings: Extraction) -> bool:
        """Whether its flow is prepared as they say, or it lacks the frames to make other flow."""
        return self.settings.prepared_like(settings) == self.settings or not self.count("rgb")

    def count(self, modality: Modality) -> int:
        series = self.series.get(KINDS[modality][0])
        return series.count if series else 0

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        wanted = [(self.series[kind], index) for index in indices for kind in KINDS[modality]]
        images = {}
        for series, index in dict.fromkeys(wanted):
            content = self._content(series, index)
            try:
                images[series, index] = decode(content, modality)
            except InputError as error:
                raise InputError(f"{self.path}: {series.name(index)}: {error}") from None
        if len({image.shape for image in images.values()}) > 1:
            raise InputError(f"{self.path}: its images differ in size")
        return [images[key] for key in wanted]

    def digest(self, modality: Modality, indices: Sequence[int]) -> str:
        """Of what `read` would decode."""
        files = (self._content(self.series[kind], i) for i in indices for kind in KINDS[modality])
        return hashlib.sha256(b"".join(files)).hexdigest()

    def _content(self, series: Series, index: int) -> bytes:
        """Opening the ZIP would parse its whole directory, which takes longer than decoding."""
        if series.places is None:
            return _read_small(self.path / series.name(index))
        offset, size, crc = series.places[index].tolist()
        with self.path.open("rb", buffering=0) as file:
            file.seek(offset)
            content = file.read(size)
        if zlib.crc32(content) != crc:
            raise InputError(
                f"{self.path}: {series.name(index)} fails its checksum; delete the clip"
            )
        return content


def span_identity(recording: str, span: Span) -> str:
    if span == WHOLE:
        return recording
    return hashlib.sha256(f"{recording} {span.start:.3f} {span.end:.3f}".encode()).hexdigest()


def is_stored(path: Path) -> bool:
    """Whether this is a packed clip, or a folder that has flow or a record beside its frames."""
    if not path.is_dir():
        return path.suffix.lower() == PACKED_SUFFIX
    names = os.listdir(path)
    return RECORD_NAME in names or any(m and m[2] for m in map(FRAME_NAME.fullmatch, names))


def open_clip(path: Path) -> StoredClip:
    """Check that no image of a clip is missing, and read its record."""
    try:
        series, stated = _index_folder(path) if path.is_dir() else _index_packed(path)
        values = json.loads(stated) if stated is not None else None
    except (zipfile.BadZipFile, KeyError, NotImplementedError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error})") from None
    if stated is None:
        clip = StoredClip(path, "", None, series)
        samples = (clip._content(s, i) for s in series.values() for i in (0, s.count // 2))
        counts = str([s.count for s in series.values()]).encode()
        return replace(clip, identity=hashlib.sha256(b"".join([counts, *samples])).hexdigest())
    check_format(values, FORMAT, path)
    record = Record.check(values, path)
    clip = StoredClip(path, record.video_sha256, record, series)
    if (clip.count("rgb"), clip.count("flow")) != (record.frames, record.frames - 1):
        raise InputError(
            f"{path}: holds {clip.count('rgb')} frames and {clip.count('flow')} flows, "
            f"but was made with {record.frames} and {record.frames - 1}"
        )
    return clip


def _read_small(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path}: missing, or not a plain file")
    limits.check(path.stat().st_size, limits.STORED_FILE_BYTES, f"{path}: its bytes")
    return path.read_bytes()


def _index_folder(path: Path) -> tuple[dict[str, Series], bytes | None]:
    names = os.listdir(path)
    stated = _read_small(path / RECORD_NAME) if RECORD_NAME in names else None
    return _find_series(path, names), stated


def _index_packed(path: Path) -> tuple[dict[str, Series], bytes | None]:
    with zipfile.ZipFile(path) as archive:
        members = {info.filename: info for info in archive.infolist()}
        if any(info.compress_type or info.flag_bits & 1 for info in members.values()):
            raise InputError(f"{path}: a clip must be an uncompressed ZIP without a password")
        largest = max((max(i.file_size, i.compress_size) for i in members.values()), default=0)
        limits.check(largest, limits.STORED_FILE_BYTES, f"{path}: the bytes of a file in it")
        stated = archive.read(RECORD_NAME) if RECORD_NAME in members else None

    def placed(series: Series) -> Series:
        infos = (members[series.name(index)] for index in range(series.count))
        rows = [(i.header_offset + ZIP_HEADER + len(i.filename), i.file_size, i.CRC) for i in infos]
        return replace(series, places=np.array(rows))

    return {kind: placed(s) for kind, s in _find_series(path, list(members)).items()}, stated


def _find_series(path: Path, names: list[str]) -> dict[str, Series]:
    found: dict[str, list[re.Match[str]]] = {"img": [], "x": [], "y": []}
    for match in filter(None, map(FRAME_NAME.fullmatch, names)):
        found[match[1] or match[2]].append(match)
    series = {}
    for kind, matches in found.items():
        if matches:
            numbers = [int(match[3]) for match in matches]
            prefix, first, last = matches[0][0][: matches[0].start(3)], min(numbers), max(numbers)
            if first > 1 or last - first + 1 != len(numbers):
                raise InputError(f"{path}: {len(numbers)} {prefix} images, numbered {first}-{last}")
            series[kind] = Series(prefix, first, len(numbers))
    limits.check(max(map(len, found.values())), limits.CLIP_FRAMES, f"{path}: its frames")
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


def decode(content: bytes, modality: Modality) -> np.ndarray:
    mode = cv2.IMREAD_COLOR_RGB if modality == "rgb" else cv2.IMREAD_GRAYSCALE
    try:
        width, height = JpegImageFile(io.BytesIO(content)).size  # Reads just the header.
    except (OSError, SyntaxError):
        raise InputError("not a readable JPEG image") from None
    except DecompressionBombError:  # Pillow's limit is above ours.
        raise InputError(f"its pixels are over the limit of {limits.STORED_PIXELS:,}") from None
    limits.check(width * height, limits.STORED_PIXELS, "its pixels")
    whole = content.rfind(b"\xff\xd9") > content.rfind(b"\xff\xda")  # The last scan has an end.
    image = cv2.imdecode(np.frombuffer(content, np.uint8), mode) if whole else None
    if image is None:
        raise InputError("not a readable JPEG image")
    return image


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
            for old in [
                *path.glob("*.jpg"),
                *(path / name for name in (*VIEWER_FILES, RECORD_NAME)),
            ]:
                old.unlink(missing_ok=True)
            with suppress(FileNotFoundError):  # Windows cannot rename onto even an empty folder.
                path.rmdir()


def is_replaceable(path: Path) -> bool:
    """Whether writing a clip here would destroy nothing but an earlier clip of ours."""
    if not path.is_dir():
        return path.suffix == PACKED_SUFFIX or not path.exists()
    names = set(os.listdir(path)) - set(VIEWER_FILES)
    others = [name for name in names if not FRAME_NAME.fullmatch(name)]
    return not names or others == [RECORD_NAME]
