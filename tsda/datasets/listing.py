"""Find the clips that a folder or a list names, and their labels as written."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tsda.console import log
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.media.image import is_image
from tsda.media.store import FRAME_NAME, PACKED_SUFFIX, RECORD_NAME
from tsda.media.video import VIDEO_SUFFIXES

LIST_SUFFIXES = (".txt", ".lst", ".list")


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str | int | None  # A class name, or a list's number.
    origin: str  # Where it was named, for messages.
    frames: int | None = None  # As a list of frame folders states it.


def kind_of(path: Path) -> Kind:
    return "image" if is_image(path) and not path.is_dir() else "video"


def is_video(path: Path) -> bool:
    """Whether this is a raw video: not an image, a stored clip or a frame folder."""
    return path.suffix.lower() != PACKED_SUFFIX and not path.is_dir() and not is_image(path)


def is_list(path: Path) -> bool:
    return path.suffix.lower() in LIST_SUFFIXES and not path.is_dir()


def find_kind(data: Path) -> Kind:
    """What most of a source's clips are. An image named like a video beside it is its preview."""
    if not data.is_dir():
        paths = [entry.path for entry in _named_entries(data, missing_ok=False)]
    else:  # Files called img_00001.jpg are not a clip's frames if their folder must be a class.
        paths = [path for path in _walk(data, frozenset(), 2) if _is_clip(path)]
    videos = {path.with_suffix("") for path in paths if kind_of(path) == "video"}
    images = [path for path in paths if kind_of(path) == "image"]
    previews = sum(path.with_suffix("") in videos for path in images)
    return "image" if len(images) - previews > len(videos) else "video"


def list_entries(data: Path, kind: Kind = "video", missing_ok: bool = False) -> list[Entry]:
    """The clips of one kind in a folder, those in a list, or the one given."""
    entries = _read_folder(data, kind) if data.is_dir() else _named_entries(data, missing_ok)
    if not entries:
        wanted = "images" if kind == "image" else "videos, stored clips or frame folders"
        raise InputError(f"{data}: no {wanted} found")
    if strangers := [entry.origin for entry in entries if kind_of(entry.path) != kind]:
        raise InputError(f"expected {kind}s, which these are not:{listed(strangers, 5)}")
    return entries


def _named_entries(data: Path, missing_ok: bool) -> list[Entry]:
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    return _read_list(data, missing_ok) if is_list(data) else [Entry(data, None, str(data))]


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold anything, stripped, with their numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return ((number, line) for number, line in lines if line)


def _read_folder(folder: Path, kind: Kind) -> list[Entry]:
    entries, others = [], []
    for path in _walk(folder, frozenset(), math.inf if kind == "image" else 0):
        parts = path.relative_to(folder).parts
        if _is_clip(path) and kind_of(path) == kind:
            entries.append(Entry(path, parts[0] if len(parts) > 1 else None, str(path)))
        elif not is_list(path):
            others.append(path.suffix.lower() or path.name)
    if others:
        counts = ", ".join(f"{suffix} ({n})" for suffix, n in Counter(others).most_common(10))
        log.info(f"{folder}: passing over files that are not {kind}s: {counts}")
    return entries


def _has_video_suffix(name: str) -> bool:
    suffix = os.path.splitext(name)[1].lower()
    return suffix in VIDEO_SUFFIXES or suffix == PACKED_SUFFIX


def _is_clip(path: Path) -> bool:
    return _has_video_suffix(path.name) or is_image(path) or path.is_dir()


def _walk(folder: Path, above: frozenset[Path], bare_from: float) -> Iterator[Path]:
    """Files and frame folders. Links are followed, except back into a folder `above`.

    A folder of frames without flow or a record counts as one from the depth `bare_from` on.
    """
    real = folder.resolve()
    if real in above:
        return
    names = sorted(n for n in os.listdir(folder) if not n.startswith(".") and n != "__MACOSX")
    frames = [match for match in map(FRAME_NAME.fullmatch, names) if match]
    has_frames = RECORD_NAME in names or any(m[2] or len(above) >= bare_from for m in frames)
    if has_frames and not any(map(_has_video_suffix, names)):
        yield folder
        return
    for path in (folder / name for name in names):
        yield from _walk(path, above | {real}, bare_from) if path.is_dir() else [path]


def _read_list(file: Path, missing_ok: bool) -> list[Entry]:
    """Lines of `PATH [LABEL]` or `FOLDER FRAMES LABEL`; paths start from the list's folder."""
    if re.search(r"_test_split\d+$", file.stem):
        raise InputError(
            f"{file}: the numbers in an HMDB51 split file are not labels; "
            "preprocessing/ucf_hmdb.py picks clips by these files"
        )
    entries, faults = [], []
    for number, line in read_lines(file):
        origin = f"{file}, line {number}"
        # Names may hold spaces, so the path is the longest start of the line that exists.
        readings = (line.rsplit(maxsplit=columns) for columns in range(3))
        fields = next((r for r in readings if os.path.exists(file.parent / r[0])), None)
        if fields is None and missing_ok:
            entries.append(Entry(file.parent / re.sub(r"(\s+\d+)+$", "", line), None, origin))
            continue
        if fields is None:
            faults.append(f"line {number}: no such file in {file.parent}: {line}")
            continue
        path, numbers = file.parent / fields[0], fields[1:]
        if not all(re.fullmatch(r"-?[0-9]{1,9}", text) for text in numbers):
            faults.append(f"line {number}: expected a label's number, got {' '.join(numbers)!r}")
        elif len(numbers) == 2 and (is_video(path) or is_image(path)):
            faults.append(f"line {number}: expected one label after a file, got two")
        else:
            label = int(numbers[-1]) if numbers else None
            entries.append(Entry(path, label, origin, int(numbers[0]) if numbers[1:] else None))
    counts = Counter(os.path.abspath(entry.path) for entry in entries)
    faults += [f"listed {n} times: {path}" for path, n in counts.items() if n > 1]
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    return entries
