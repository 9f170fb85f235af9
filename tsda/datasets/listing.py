"""Find the clips that a folder or a list names, and their labels as written."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import NamedTuple, get_args

from tsda.console import log
from tsda.datasets.entry import Entry, has_clip_suffix, is_list, kind_of
from tsda.datasets.folder_table import with_table
from tsda.datasets.folders import FLOW_IMAGE, Contents, is_named_as_frames, read_contents
from tsda.datasets.label_files import UNREAD
from tsda.datasets.lists import read_list
from tsda.datasets.splits import Request, Use, are_splits, take_splits
from tsda.errors import InputError, listed
from tsda.media.clip import Kind

BURST = 5  # So few images in a row are sooner a burst of photos than a clip.

# A user's own data sets. Each turns what follows "NAME:" into paths, with their labels or None.
DATASETS: dict[str, Callable[[str], Iterable[tuple[str | Path, str | int | None]]]] = {}


def is_custom(data: Path) -> bool:
    name, colon, _ = str(data).partition(":")
    return bool(colon) and name in DATASETS


def exists(data: Path) -> bool:
    return is_custom(data) or Request.of(data).path.exists()


class _Census(NamedTuple):
    shares: dict[Kind, float]  # Of the clips that can be taken as each kind.
    likeliest: Kind


def find_kind(*sources: Path, targets: Iterable[Path] = ()) -> Kind:
    """The kind that leaves out the least, of whichever side has less of it."""
    source = _census(sources, frames_from=2)  # One folder down, numbered images are a class.
    others = [target for target in targets if exists(target)]
    if not others or not all(source.shares.values()):
        return source.likeliest
    target = _census(others, frames_from=1 if len(others) == 1 else 0)

    def fit(kind: Kind) -> tuple[float, bool]:
        return min(source.shares[kind], target.shares[kind]), kind == source.likeliest

    return max(get_args(Kind), key=fit)


def _census(given: Iterable[Path], frames_from: int) -> _Census:
    """An image named like a video is its preview. A folder of RGB frames will do as either kind."""
    paths: list[Path] = []
    either: dict[Path, list[str]] = {}
    for request in map(Request.of, given):
        if request.path.is_dir():
            contents = read_contents(request.path)
            folders = contents.frame_folders(frames_from)
            either |= {folder: contents.series[folder] for folder in folders}
            paths += [p for p in contents.with_clips(folders) if _is_clip(p) and p not in either]
        else:
            paths += [entry.path for entry in _named_entries(request, missing_ok=True)]
    stems = [path.stem for path in paths if kind_of(path) == "video"]
    videos, previewed = len(stems), set(stems)
    images = sum(kind_of(path) == "image" and path.stem not in previewed for path in paths)
    total = max(videos + images + len(either), 1)
    shares: dict[Kind, float] = {
        "video": (videos + len(either)) / total,
        "image": (images + len(either)) / total,
    }
    series = either.values()
    if series and (median(map(len, series)) > BURST or any(map(is_named_as_frames, series))):
        videos += len(series)
    else:
        images += len(series)
    return _Census(shares, "image" if images > videos else "video")


def list_entries(
    data: Path, kind: Kind = "video", missing_ok: bool = False, use: Use = "any"
) -> list[Entry]:
    """The clips of one kind in a folder, those in a list, or the one given.

    Where the data is split, `use` decides which splits are taken, unless `data` names some.
    """
    request = Request.of(data, use)
    if request.path.is_dir():
        entries = _read_folder(request.path, kind)
        if missing_ok and not request.splits:  # To label or to extract, a table adds nothing.
            return _checked(entries, data, kind)
        return _checked(with_table(entries, request), data, kind)
    return _checked(_named_entries(request, missing_ok), data, kind)


def _checked(entries: list[Entry], data: Path, kind: Kind) -> list[Entry]:
    if not entries:
        raise InputError(_none_found(data, kind))
    if strangers := [entry.origin for entry in entries if kind_of(entry.path) != kind]:
        raise InputError(f"expected {kind}s, which these are not:{listed(strangers, 5)}")
    if flow := [entry.origin for entry in entries if FLOW_IMAGE.fullmatch(entry.path.name)]:
        raise InputError(
            f"these are flow, and frame folders must be of .jpg files:{listed(flow, 5)}"
        )
    return entries


def _none_found(data: Path, kind: Kind) -> str:
    wanted = "images" if kind == "image" else "videos, stored clips or frame folders"
    return f"{data}: no {wanted} found"


def _named_entries(request: Request, missing_ok: bool) -> list[Entry]:
    data, suffix = request.path, request.path.suffix.lower()
    if is_custom(data):
        name, _, argument = str(data).partition(":")
        return [Entry(Path(path), label, str(path)) for path, label in DATASETS[name](argument)]
    if not data.exists():
        raise InputError(f"{data}: no such file or folder")
    if suffix in UNREAD:
        raise InputError(f"{data}: {UNREAD[suffix]}")
    if is_list(data) or suffix == ".json":
        return read_list(request, missing_ok)
    return take_splits([Entry(data, None, str(data))], request)


def _read_folder(folder: Path, kind: Kind) -> list[Entry]:
    contents = read_contents(folder)
    entries, others = [], []
    for path in contents.with_clips(contents.frame_folders() if kind == "video" else []):
        if _is_clip(path) and kind_of(path) == kind:
            entries.append(Entry(path, _subfolder(contents, path, 0), str(path)))
        elif not is_list(path):
            others.append(path)
    if others:
        suffixes = Counter(path.suffix.lower() or path.name for path in others)
        counts = ", ".join(f"{suffix} ({n})" for suffix, n in suffixes.most_common(10))
        log.info(f"{folder}: passing over files that are not {kind}s: {counts}")
    other_kind = [path for path in others if _is_clip(path)]
    if not entries:
        raise InputError(_none_found(folder, kind) + _what_else(contents, kind, other_kind))
    used = {entry.label for entry in entries}
    if lost := {_subfolder(contents, path, 0) for path in other_kind} - used - {None}:
        log.warning(f"{folder}: these folders hold no {kind}s:{listed(sorted(map(str, lost)), 5)}")
    splits = [_subfolder(contents, entry.path, 1) or "train" for entry in entries]
    if len(set(splits)) > 1 and are_splits(set(splits)):
        return [replace(entry, split=split) for entry, split in zip(entries, splits, strict=True)]
    return entries


def _what_else(contents: Contents, kind: Kind, other_kind: list[Path]) -> str:
    if not other_kind:
        return ""
    if kind == "image":
        return ". It holds videos, but the source or the model is of images"
    text = ". It holds images, but the source or the model is of videos"
    if contents.series:
        text += "; numbered ones that do not look like a video's frames are clips only in a list"
    return text


def _subfolder(contents: Contents, path: Path, level: int) -> str | None:
    """The name of the folder at this level on the way to `path`."""
    return (
        path.parts[len(contents.folder.parts) + level] if contents.depth(path) > level + 1 else None
    )


def _is_clip(path: Path) -> bool:
    return has_clip_suffix(path) or path.is_dir()
