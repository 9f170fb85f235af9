"""Footage as stored clips, extracted into the user's cache on first use."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tsda import cache, ranks
from tsda.console import log
from tsda.errors import InputError
from tsda.files import cache_folder, each_file
from tsda.flow.extract import extract_videos
from tsda.media.stills import content_digest
from tsda.media.store import FORMAT, PACKED_SUFFIX, Extraction, StoredClip, open_clip


def cached_path(sha256: str, settings: Extraction) -> Path:
    """Named by content and settings, so a moved video is found and a changed one is not."""
    size = "x".join(map(str, settings.size)) if isinstance(settings.size, tuple) else settings.size
    name = f"{settings.algorithm}-{settings.preset}-{size}-bound{settings.bound}"
    if settings.flow_size:
        name += f"-flow{settings.flow_size}"
    if settings.brighten:
        name += "-bright"
    if settings.fps:
        name += f"-{settings.fps}fps"
    return cache_folder() / f"clips-{FORMAT}" / name / (sha256 + PACKED_SUFFIX)


def open_videos(videos: Sequence[Path], settings: Extraction) -> dict[Path, StoredClip]:
    """A folder of frames or a stored clip serves as a video too."""
    digests = dict(zip(videos, each_file(content_digest, videos, "videos"), strict=True))
    outputs = {video: cached_path(sha256, settings) for video, sha256 in digests.items()}
    cache.use(outputs.values())
    clips: dict[Path, StoredClip] = {}

    def lacking(among: Sequence[Path]) -> dict[Path, Path]:
        for video in set(among) - clips.keys():
            with suppress(InputError, FileNotFoundError):  # The extractor replaces it, or says why.
                clips[video] = open_clip(outputs[video])
        return {video: outputs[video] for video in among if video not in clips}

    if new := lacking(videos):
        log.info(f"Extracting flow from {len(new)} new videos into {outputs[videos[0]].parent}")
    # All processes share the work; then each machine fills in what its own cache still lacks.
    for rank, world in ((ranks.RANK, ranks.WORLD), (ranks.LOCAL_RANK, ranks.LOCAL_WORLD)):
        if mine := lacking(videos[rank::world]):
            extract_videos(mine, settings, digests=digests).require_all()
        ranks.gather(None)
    return {v: replace(clips.get(v) or open_clip(out), video=v) for v, out in outputs.items()}
