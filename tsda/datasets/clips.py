"""From entries to checked clips."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tsda.console import log
from tsda.datasets.cache import open_videos
from tsda.datasets.entry import Entry, is_video
from tsda.errors import InputError, listed
from tsda.files import each_file
from tsda.media.clip import Clip, Modality
from tsda.media.image import open_picture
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


def open_pictures(entries: Sequence[Entry]) -> list[Clip]:
    """A clip for each image. Those that do not decode are named together."""
    return list(each_file(open_picture, [entry.path for entry in entries], "images"))


def open_clips(
    entries: Sequence[Entry],
    modalities: Collection[Modality],
    configured: Extraction,
    of_model: Extraction | None = None,
) -> tuple[list[Clip], Extraction]:
    """A clip for each entry, and the settings that all of them share.

    Those are the model's, or else the stored clips', or else the config's. Raw videos are extracted
    to match.
    """
    clips = _open_stored([entry for entry in entries if not is_video(entry.path)], modalities)
    claims: dict[Extraction, object] = {of_model: "the model"} if of_model else {}
    for path, clip in clips.items():
        if clip.record:
            claims.setdefault(clip.record.extraction, path)
    settings = next(iter(claims), configured)
    if foreign := [path for path, clip in clips.items() if clip.record is None]:
        stated = settings.model_copy(update={"bound": configured.bound})
        claims.setdefault(stated, f"{foreign[0]} (by the config's extraction.bound)")
        log.info(f"{len(foreign)} frame folders hold no record; assuming {stated}")
    if len(claims) > 1:
        (first, here), (second, there), *_ = claims.items()
        changed = listed(differences(dict(first), dict(second)))
        raise InputError(f"{here} and {there} differ in their flow:{changed}")
    if videos := [entry.path for entry in entries if entry.path not in clips]:
        clips |= open_videos(videos, settings)
    return [clips[entry.path] for entry in entries], settings


def check_repeats(entries: Sequence[Entry], clips: Sequence[Clip]) -> None:
    """Refuse a video beside its own extracted clip. Plain copies are named: UCF101 has some."""
    copies = defaultdict(list)
    for entry, clip in zip(entries, clips, strict=True):
        copies[clip.identity].append(entry.path)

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


def _open_stored(
    entries: Sequence[Entry], modalities: Collection[Modality]
) -> dict[Path, StoredClip]:
    clips, faults = {}, []
    for entry in entries:
        try:
            clip = clips[entry.path] = open_clip(entry.path)
        except (InputError, OSError) as error:
            faults.append(str(error))
            continue
        faults += [f"{entry.path}: holds no {m} images" for m in modalities if not clip.count(m)]
        held = clip.count("rgb") or clip.count("flow") + 1
        if entry.frames is not None and entry.frames not in (held, held - 1):
            faults.append(f"{entry.origin}: says {entry.frames} frames, {entry.path} has {held}")
    if faults:
        raise InputError(f"cannot use these clips:{listed(faults)}")
    return clips
