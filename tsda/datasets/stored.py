"""Open the clips that are stored already, and find the flow settings that they share."""

import os
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from tsda.console import log
from tsda.datasets.entry import Entry
from tsda.errors import InputError, listed
from tsda.files import each_file
from tsda.media.clip import Modality
from tsda.media.frame_folder import numbered_frames
from tsda.media.frames import USUAL_FPS
from tsda.media.resizing import Size, stored_size
from tsda.media.store import FRAME_NAME, Extraction, StoredClip, is_stored, open_clip
from tsda.schema import differences

SAMPLED_FOLDERS = 20  # For the size of their flow.


def open_stored(
    entries: Sequence[Entry],
    modalities: Collection[Modality],
    configured: Extraction,
    of_model: Extraction | None = None,
) -> tuple[dict[Path, StoredClip], Extraction]:
    """Those entries that need no extraction. The settings are the model's, theirs, or the config's.

    Clips may differ from those settings only in what can be made anew from their frames.
    """
    opened = each_file(
        partial(_open, modalities), [*{e.path: e for e in entries}.values()], "clips"
    )
    clips = {clip.path: clip for clip in opened if clip}
    settings = _shared(clips, configured, of_model)
    if of_model:
        return clips, of_model
    if not clips:
        return clips, configured
    ways = {clip.settings for clip in clips.values() if clip.record}
    if len({settings.prepared_like(way) for way in ways}) > 1:
        return clips, settings.prepared_like(configured).timed(configured.fps or USUAL_FPS)
    return clips, settings.prepared_like(ways.pop()) if ways else settings


def _open(modalities: Collection[Modality], entry: Entry) -> StoredClip | None:
    path, clip = entry.path, None
    if is_stored(path) or ("flow" not in modalities and _has_stored_names(path)):
        clip = open_clip(path)
        if lacking := [modality for modality in modalities if not clip.count(modality)]:
            raise InputError(f"{path}: holds no {lacking[0]} images")
        held = clip.count("rgb") or clip.count("flow") + 1
    elif path.is_dir():
        held = len(numbered_frames(os.listdir(path)))
    else:
        return None
    if entry.frames is not None and entry.frames not in (held, held - 1):
        raise InputError(f"{entry.origin}: says {entry.frames} frames, {path} has {held}")
    return clip


def _has_stored_names(path: Path) -> bool:
    return path.is_dir() and any(map(FRAME_NAME.fullmatch, os.listdir(path)))


def _shared(
    clips: Mapping[Path, StoredClip], configured: Extraction, of_model: Extraction | None
) -> Extraction:
    """The settings on which all must agree."""
    plain = Extraction()
    claims: dict[Extraction, object] = (
        {of_model.prepared_like(plain): "the model"} if of_model else {}
    )
    for path, clip in clips.items():
        if clip.record:
            claims.setdefault(clip.settings.prepared_like(plain), path)
    settings = next(iter(claims), configured.prepared_like(plain))
    if foreign := [clip for clip in clips.values() if clip.record is None]:
        size = _flow_size(foreign, settings.size)
        stated = settings.model_copy(update={"bound": configured.bound, "size": size})
        origin = f"{foreign[0].path} (by its size and the config's extraction.bound)"
        claims.setdefault(stated, origin)
        log.info(f"{len(foreign)} frame folders hold no record; assuming {stated}")
        settings = next(iter(claims))
    if len(claims) > 1:
        (first, here), (second, there), *_ = claims.items()
        changed = listed(differences(dict(first), dict(second)))
        raise InputError(f"{here} and {there} differ in their flow:{changed}")
    return settings


def _flow_size(clips: Sequence[StoredClip], assumed: Size) -> Size:
    """Flow is in pixels, so a raw video must be scaled as these were: `assumed`, if that fits."""
    sample = [clip for clip in clips if clip.count("flow")][:: len(clips) // SAMPLED_FOLDERS + 1]
    shapes = {clip.read("flow", [0])[0].shape[::-1] for clip in sample}
    if all(stored_size(width, height, assumed) == (width, height) for width, height in shapes):
        return assumed
    sides = set(map(min, shapes))
    return sides.pop() if len(sides) == 1 else 0
