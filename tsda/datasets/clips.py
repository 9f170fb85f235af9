"""From entries to checked clips, extracting raw videos into the cache on first use."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from tsda import ranks
from tsda.console import log
from tsda.datasets.entry import Entry, is_video
from tsda.errors import InputError, listed
from tsda.files import cache_folder, digest
from tsda.flow.extract import extract_videos
from tsda.media.clip import Clip, Modality
from tsda.media.image import open_picture
from tsda.media.store import FORMAT, PACKED_SUFFIX, Extraction, StoredClip, open_clip
from tsda.schema import differences

Opened = TypeVar("Opened")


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
    return list(_open_all(open_picture, [entry.path for entry in entries], "images"))


def _open_all(open_one: Callable[[Path], Opened], paths: Sequence[Path], what: str) -> list[Opened]:
    """On all cores. Faults are named together."""

    def attempt(path: Path) -> Opened | Exception:
        try:
            return open_one(path)
        except (InputError, OSError) as error:
            return error

    with ThreadPoolExecutor(ranks.usable_cores()) as pool:
        results = list(pool.map(attempt, paths))
    if faults := [result for result in results if isinstance(result, Exception)]:
        raise InputError(f"cannot use these {what}:{listed(faults)}")
    return cast(list[Opened], results)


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
        clips |= _open_videos(videos, settings)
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


def cached_path(video: Path, settings: Extraction) -> Path:
    """Named by content and settings, so a moved video is found and a changed one is not."""
    size = "x".join(map(str, settings.size)) if isinstance(settings.size, tuple) else settings.size
    name = f"{settings.algorithm}-{settings.preset}-{size}-bound{settings.bound}"
    return cache_folder() / f"clips-{FORMAT}" / name / (digest(video) + PACKED_SUFFIX)


def _open_videos(videos: Sequence[Path], settings: Extraction) -> dict[Path, StoredClip]:
    paths = _open_all(partial(cached_path, settings=settings), videos, "videos")
    outputs = dict(zip(videos, paths, strict=True))
    clips: dict[Path, StoredClip] = {}

    def lacking(among: Sequence[Path]) -> dict[Path, Path]:
        for video in set(among) - clips.keys():
            with suppress(InputError, FileNotFoundError):  # The extractor replaces it, or says why.
                clips[video] = open_clip(outputs[video])
        return {video: outputs[video] for video in among if video not in clips}

    if new := lacking(videos):
        log.info(f"Extracting flow from {len(new)} videos into {outputs[videos[0]].parent}")
    # All processes share the work; then each machine fills in what its own cache still lacks.
    for rank, world in ((ranks.RANK, ranks.WORLD), (ranks.LOCAL_RANK, ranks.LOCAL_WORLD)):
        if mine := lacking(videos[rank::world]):
            extract_videos(mine, settings).require_all()
        ranks.gather(None)
    return {video: clips.get(video) or open_clip(out) for video, out in outputs.items()}
