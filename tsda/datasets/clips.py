"""From entries to checked clips."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tsda.console import log
from tsda.datasets.cache import open_videos
from tsda.datasets.entry import Entry, is_video, kind_of
from tsda.errors import InputError, listed
from tsda.files import each_file
from tsda.media.clip import Clip, Modality
from tsda.media.image import open_picture
from tsda.media.resizing import Size, stored_size
from tsda.media.store import Extraction, StoredClip, open_clip
from tsda.schema import differences


@dataclass(frozen=True)
class TrainingData:
    """All that training may see: the target has no labels, and its order follows from content."""

    classes: list[str]
    source: list[Clip]
    labels: list[int]
    target: list[Clip]
    extraction: Extraction | None  # None for images.


def open_clips(
    entries: Sequence[Entry],
    modalities: Collection[Modality],
    configured: Extraction,
    of_model: Extraction | None = None,
) -> tuple[list[Clip], Extraction | None]:
    """A clip for each entry, which are of one kind, and the settings that videos share.

    Those are the model's, or else the stored clips', or else the config's. Raw videos are extracted
    to match.
    """
    if kind_of(entries[0].path) == "image":
        return list(each_file(open_picture, [entry.path for entry in entries], "images")), None
    stored = [entry for entry in entries if not is_video(entry.path)]
    clips = {c.path: c for c in each_file(partial(_open_stored, modalities), stored, "clips")}
    claims: dict[Extraction, object] = {of_model: "the model"} if of_model else {}
    for path, clip in clips.items():
        if clip.record:
            claims.setdefault(clip.record.extraction, path)
    settings = next(iter(claims), configured)
    if foreign := [path for path, clip in clips.items() if clip.record is None]:
        size = _flow_size([clips[path] for path in foreign], settings.size)
        stated = settings.model_copy(update={"bound": configured.bound, "size": size})
        claims.setdefault(stated, f"{foreign[0]} (by its size and the config's extraction.bound)")
        log.info(f"{len(foreign)} frame folders hold no record; assuming {stated}")
        settings = next(iter(claims))
    if len(claims) > 1:
        (first, here), (second, there), *_ = claims.items()
        changed = listed(differences(dict(first), dict(second)))
        raise InputError(f"{here} and {there} differ in their flow:{changed}")
    if videos := [entry.path for entry in entries if entry.path not in clips]:
        clips |= open_videos(videos, settings)
    return [clips[entry.path] for entry in entries], settings


def identities(entries: Sequence[Entry], clips: Sequence[Clip]) -> dict[Path, str]:
    return {entry.path: clip.identity for entry, clip in zip(entries, clips, strict=True)}


def check_repeats(identities: Mapping[Path, str]) -> None:
    """Refuse a video beside its own extracted clip. Plain copies are named: UCF101 has some."""
    copies = defaultdict(list)
    for path, identity in identities.items():
        copies[identity].append(path)

    def name_and_form(path: Path) -> tuple[str, str]:
        return (path.name, "frames") if path.is_dir() else (path.stem, str(is_video(path)))

    repeats, doubled = [], []
    for paths in (paths for paths in copies.values() if len(paths) > 1):
        repeats.append(" and ".join(map(str, paths[:3])) + " and more" * (len(paths) > 3))
        forms = set(map(name_and_form, paths))
        if len(forms) > len({name for name, _ in forms}):
            doubled.append(repeats[-1])
    if doubled:
        raise InputError(f"these are one video in two forms; keep one form:{listed(doubled, 5)}")
    if repeats:
        log.warning(f"These are copies of one file, and each counts:{listed(repeats, 5)}")


def _flow_size(clips: Sequence[Clip], assumed: Size) -> Size:
    """Flow is in pixels, so a raw video must be scaled as these were: `assumed`, if that fits."""
    sample = [clip for clip in clips if clip.count("flow")][:: len(clips) // 20 + 1]
    shapes = {clip.read("flow", [0])[0].shape[::-1] for clip in sample}
    if all(stored_size(width, height, assumed) == (width, height) for width, height in shapes):
        return assumed
    sides = set(map(min, shapes))
    return sides.pop() if len(sides) == 1 else 0


def _open_stored(modalities: Collection[Modality], entry: Entry) -> StoredClip:
    clip = open_clip(entry.path)
    if lacking := [modality for modality in modalities if not clip.count(modality)]:
        raise InputError(f"{entry.path}: holds no {lacking[0]} images")
    held = clip.count("rgb") or clip.count("flow") + 1
    if entry.frames is not None and entry.frames not in (held, held - 1):
        raise InputError(f"{entry.origin}: says {entry.frames} frames, {entry.path} has {held}")
    return clip
