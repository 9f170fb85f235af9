"""From entries to checked clips, extracting raw videos into the cache on first use."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from tsda.console import log
from tsda.datasets.listing import Entry, is_video
from tsda.errors import InputError, listed
from tsda.files import cache_folder, digest
from tsda.flow.extract import extract_videos
from tsda.media.store import FORMAT, PACKED_SUFFIX, Clip, Extraction, Modality, open_clip
from tsda.schema import differences


@dataclass(frozen=True)
class TrainingData:
    """All that training may see: the target has no labels, and its order follows from content."""

    classes: list[str]
    source: list[Clip]
    labels: list[int]
    target: list[Clip]
    extraction: Extraction


def open_clips(
    entries: Sequence[Entry],
    modalities: Collection[Modality],
    settings: Extraction,
    required_by: str | None = None,
) -> tuple[list[Clip], Extraction]:
    """A clip for each entry, and the settings that all of them share.

    Stored clips bring their own settings, unless `settings` are `required_by` something. Raw
    videos are extracted to match.
    """
    clips = _open_stored([entry for entry in entries if not is_video(entry.path)], modalities)
    for path, clip in clips.items():
        if clip.record and required_by is None:
            settings, required_by = clip.record.extraction, str(path)
        if clip.record and (changed := differences(dict(clip.record.extraction), dict(settings))):
            raise InputError(f"{path} and {required_by} differ in their flow:{listed(changed)}")
    if foreign := sum(clip.record is None for clip in clips.values()):
        log.info(f"{foreign} frame folders hold no record; assuming {settings}")
    videos = [entry.path for entry in entries if entry.path not in clips]
    if videos:
        clips |= _open_videos(videos, settings)
    return [clips[entry.path] for entry in entries], settings


def _open_stored(entries: Sequence[Entry], modalities: Collection[Modality]) -> dict[Path, Clip]:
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


def cached_path(video: Path, settings: Extraction) -> Path:
    """Named by content and settings, so a moved video is found and a changed one is not."""
    size = "x".join(map(str, settings.size)) if isinstance(settings.size, tuple) else settings.size
    name = f"{settings.algorithm}-{settings.preset}-{size}-bound{settings.bound}"
    return cache_folder() / f"clips-{FORMAT}" / name / (digest(video) + PACKED_SUFFIX)


def _open_videos(videos: Sequence[Path], settings: Extraction) -> dict[Path, Clip]:
    outputs = {video: cached_path(video, settings) for video in videos}
    if new := sum(not out.exists() for out in outputs.values()):
        log.info(f"Extracting flow from {new} videos into {outputs[videos[0]].parent}")
    extract_videos(outputs, settings).require_all()
    return {video: open_clip(out) for video, out in outputs.items()}
