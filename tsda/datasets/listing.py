"""Find the clips that a folder or a list names, and their labels as written."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tsda.console import log
from tsda.errors import InputError, listed
from tsda.media.store import FRAME_NAME, PACKED_SUFFIX, RECORD_NAME
from tsda.media.video import VIDEO_SUFFIXES

LIST_SUFFIXES = (".txt", ".lst", ".list")


@dataclass(frozen=True)
class Entry:
    path: Path
    label: str | int | None  # A class name, or a list's number.
    origin: str  # Where it was named, for messages.
    frames: int | None = None  # As a list of frame folders states it.


def is_video(path: Path) -> bool:
    return path.suffix.lower() != PACKED_SUFFIX and not path.is_dir()


def is_list(path: Path) -> bool:
    return path.suffix.lower() in LIST_SUFFIXES and not path.is_dir()


def list_entries(data: Path, missing_ok: bool = False) -> list[Entry]:
    """The videos, stored clips and frame folders in a folder, in a list, or the one given."""
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if is_list(data):
        entries = _read_list(data, missing_ok)
    elif data.is_dir():
        entries = _read_folder(data)
    else:
        entries = [Entry(data, None, str(data))]
    if not entries:
        raise InputError(f"{data}: no videos, stored clips or frame folders found")
    return entries


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that hold anything, stripped, with their numbers."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    return ((number, line) for number, line in lines if line)


def _read_folder(folder: Path) -> list[Entry]:
    entries, others = [], []
    for path in _walk(folder, frozenset()):
        parts = path.relative_to(folder).parts
        if _has_clip_suffix(path.name) or path.is_dir():
            entries.append(Entry(path, parts[0] if len(parts) > 1 else None, str(path)))
        elif not is_list(path):
            others.append(path.suffix.lower() or path.name)
    if others:
        kinds = ", ".join(f"{kind} ({n})" for kind, n in Counter(others).most_common(10))
        log.info(f"{folder}: passing over files that are not videos: {kinds}")
    return entries


def _has_clip_suffix(name: str) -> bool:
    suffix = Path(name).suffix.lower()
    return suffix in VIDEO_SUFFIXES or suffix == PACKED_SUFFIX


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    """Files and frame folders. Links are followed, except back into a folder `above`."""
    real = folder.resolve()
    if real in above:
        return
    names = sorted(n for n in os.listdir(folder) if not n.startswith(".") and n != "__MACOSX")
    has_frames = RECORD_NAME in names or any(map(FRAME_NAME.fullmatch, names))
    if has_frames and not any(map(_has_clip_suffix, names)):
        yield folder
        return
    for path in (folder / name for name in names):
        yield from _walk(path, above | {real}) if path.is_dir() else [path]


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
        elif len(numbers) == 2 and is_video(path):
            faults.append(f"line {number}: expected one label after a video, got two")
        else:
            label = int(numbers[-1]) if numbers else None
            entries.append(Entry(path, label, origin, int(numbers[0]) if numbers[1:] else None))
    counts = Counter(os.path.abspath(entry.path) for entry in entries)
    faults += [f"listed {n} times: {path}" for path, n in counts.items() if n > 1]
    if faults:
        raise InputError(f"{file}:{listed(faults)}")
    return entries
