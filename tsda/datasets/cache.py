"""Footage as stored clips, extracted into the user's cache on first use."""

from bisect import bisect_right
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tsda import cache, ranks
from tsda.console import log
from tsda.errors import InputError
from tsda.files import cache_folder, each_file
from tsda.flow.extract import extract_parts
from tsda.media.clip import WHOLE, Span
from tsda.media.stills import content_digest
from tsda.media.store import FORMAT, PACKED_SUFFIX, Extraction, StoredClip, open_clip, span_identity

Excerpted = tuple[Path, Span]


def cached_path(sha256: str, settings: Extraction, span: Span = WHOLE) -> Path:
    """Named by content and settings, so a moved video is found and a changed one is not."""
    size = "x".join(map(str, settings.size)) if isinstance(settings.size, tuple) else settings.size
    name = f"{settings.algorithm}-{settings.preset}-{size}-bound{settings.bound}"
    if settings.flow_size:
        name += f"-flow{settings.flow_size}"
    if settings.brighten:
        name += "-bright"
    if settings.fps:
        name += f"-{settings.fps}fps"
    return cache_folder() / f"clips-{FORMAT}" / name / (span_identity(sha256, span) + PACKED_SUFFIX)


def open_videos(wanted: Collection[Excerpted], settings: Extraction) -> dict[Excerpted, StoredClip]:
    """Each video is decoded once, and what several of its spans share is stored once.

    A folder of frames or a stored clip serves as a video too.
    """
    spans: dict[Path, list[Span]] = {}
    for video, span in wanted:
        spans.setdefault(video, []).append(span)
    digests = dict(zip(spans, each_file(content_digest, [*spans], "videos"), strict=True))
    parts = {video: joined(own) for video, own in spans.items()}
    outputs = {
        video: {part: cached_path(digests[video], settings, part) for part in own}
        for video, own in parts.items()
    }
    clips, found = _extracted(outputs, settings, digests), {}
    for video, span in wanted:
        part = parts[video][bisect_right(parts[video], (span.start, WHOLE.end)) - 1]
        found[video, span] = replace(clips[outputs[video][part]].part(span), video=video)
    return found


def joined(spans: Collection[Span]) -> list[Span]:
    """In order, with those that overlap as one."""
    parts: list[Span] = []
    for span in sorted(spans):
        if parts and span.start < parts[-1].end:
            parts[-1] = Span(parts[-1].start, max(parts[-1].end, span.end))
        else:
            parts.append(span)
    return parts


def _extracted(
    outputs: Mapping[Path, Mapping[Span, Path]], settings: Extraction, digests: Mapping[Path, str]
) -> dict[Path, StoredClip]:
    """By their paths in the cache."""
    videos, files = list(outputs), [out for own in outputs.values() for out in own.values()]
    cache.use(files)
    clips: dict[Path, StoredClip] = {}

    def lacking(among: Sequence[Path]) -> dict[Path, Mapping[Span, Path]]:
        for out in {out for video in among for out in outputs[video].values()} - clips.keys():
            with suppress(InputError, FileNotFoundError):  # The extractor replaces it, or says why.
                clips[out] = open_clip(out)
        return {v: outputs[v] for v in among if not clips.keys() >= set(outputs[v].values())}

    if new := lacking(videos):
        log.info(f"Extracting flow from {len(new)} new videos into {files[0].parent}")
    # All processes share the work; then each machine fills in what its own cache still lacks.
    for rank, world in ((ranks.RANK, ranks.WORLD), (ranks.LOCAL_RANK, ranks.LOCAL_WORLD)):
        if mine := lacking(videos[rank::world]):
            extract_parts(mine, settings, digests=digests).require_all()
        ranks.gather(None)
    return {out: clips.get(out) or open_clip(out) for out in files}
