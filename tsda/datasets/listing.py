"""Find the clips that a folder or a list names, and their labels as written."""

import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from tsda.console import log
from tsda.datasets.entry import Entry, has_clip_suffix, has_video_suffix, is_list, kind_of
from tsda.datasets.lists import read_list
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.media.store import FRAME_NAME, RECORD_NAME

FLOW_IMAGE = re.compile(r"flow_[xy]_\d+\.(png|jpe?g|bmp|tiff?|webp)")
# What archivers, Windows and network drives leave among a user's folders.
SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}

# A user's own data sets. Each turns what follows "NAME:" into paths, with their labels or None.
DATASETS: dict[str, Callable[[str], Iterable[tuple[str | Path, str | int | None]]]] = {}


def is_custom(data: Path) -> bool:
    name, colon, _ = str(data).partition(":")
    return bool(colon) and name in DATASETS


def find_kind(data: Path) -> Kind:
    """What most of a source's clips are. An image named like a video is its preview."""
    if not data.is_dir():
        paths = [entry.path for entry in _named_entries(data, missing_ok=False)]
    else:  # Files called img_00001.jpg are not a clip's frames if their folder must be a class.
        paths = [path for path in _walk(data, frozenset(), 2) if _is_clip(path)]
    videos = [path for path in paths if kind_of(path) == "video"]
    stems = {path.stem for path in videos}
    images = [path for path in paths if kind_of(path) == "image" and path.stem not in stems]
    return "image" if len(images) > len(videos) else "video"


def list_entries(data: Path, kind: Kind = "video", missing_ok: bool = False) -> list[Entry]:
    """The clips of one kind in a folder, those in a list, or the one given."""
    entries = _read_folder(data, kind) if data.is_dir() else _named_entries(data, missing_ok)
    if not entries:
        wanted = "images" if kind == "image" else "videos, stored clips or frame folders"
        raise InputError(f"{data}: no {wanted} found")
    if strangers := [entry.origin for entry in entries if kind_of(entry.path) != kind]:
        raise InputError(f"expected {kind}s, which these are not:{listed(strangers, 5)}")
    if flow := [entry.origin for entry in entries if FLOW_IMAGE.fullmatch(entry.path.name)]:
        raise InputError(
            f"these are flow, and frame folders must be of .jpg files:{listed(flow, 5)}"
        )
    return entries


def _named_entries(data: Path, missing_ok: bool) -> list[Entry]:
    if is_custom(data):
        name, _, argument = str(data).partition(":")
        return [Entry(Path(path), label, str(path)) for path, label in DATASETS[name](argument)]
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if data.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{data}: save this sheet as CSV, in UTF-8")
    return read_list(data, missing_ok) if is_list(data) else [Entry(data, None, str(data))]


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


def _is_clip(path: Path) -> bool:
    return has_clip_suffix(path) or path.is_dir()


def _is_frame_folder(folder: Path, names: list[str], bare_will_do: bool) -> bool:
    matches = {name: FRAME_NAME.fullmatch(name) for name in names}
    kinds = {match[1] or match[2] for match in matches.values() if match}
    others = (name for name, match in matches.items() if not match)
    fits = RECORD_NAME in names or kinds >= {"x", "y"} or (bare_will_do and bool(kinds))
    return fits and not any(has_video_suffix(name) or (folder / name).is_dir() for name in others)


def _walk(folder: Path, above: frozenset[Path], bare_from: float) -> Iterator[Path]:
    """Files and frame folders. Links are followed, except back into a folder `above`.

    A folder of frames without flow or a record counts as one from the depth `bare_from` on.
    """
    real = folder.resolve()
    if real in above:
        return
    names = sorted(
        n for n in os.listdir(folder) if not n.startswith(".") and n not in SYSTEM_FOLDERS
    )
    if _is_frame_folder(folder, names, len(above) >= bare_from):
        yield folder
        return
    for path in (folder / name for name in names):
        yield from _walk(path, above | {real}, bare_from) if path.is_dir() else [path]
