"""Extract a collection of videos into a folder that mirrors it. Nothing here imports torch."""

import hashlib
import json
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from tsda.datasets.labels import CLASSES_NAME
from tsda.datasets.listing import list_entries
from tsda.datasets.remarks import Remarks
from tsda.errors import InputError, listed
from tsda.files import cache_folder, write_bytes, write_text
from tsda.flow.extract import Outcome, extract_videos
from tsda.flow.pyramid import Device
from tsda.media.decoder import Library
from tsda.media.stills import content_digest
from tsda.media.store import PACKED_SUFFIX, Extraction, Layout, is_stored


def extract_flow(
    videos: Path,
    out: Path,
    settings: Extraction,
    layout: Layout = "packed",
    workers: int | None = None,
    device: Device = "cpu",
    shard: tuple[int, int] = (0, 1),
    decoder: Library = "pyav",
) -> Outcome:
    """`videos` is a file, a folder or a list. Bad videos are reported in the outcome.

    With `shard` (I, N), this is job I of N, from 0, that together extract each video once.
    """
    entries = list_entries(videos, missing_ok=True)
    paths = [entry.path for entry in entries if not is_stored(entry.path)]
    if not paths:
        raise InputError(f"{videos}: no videos found")
    folder = (
        videos if videos.is_dir() and paths != [videos] else Path(os.path.abspath(videos)).parent
    )
    outputs = _mirrored(paths, folder, out, PACKED_SUFFIX if layout == "packed" else "")
    out.mkdir(parents=True, exist_ok=True)
    if videos.is_dir() and (videos / CLASSES_NAME).is_file() and not (out / CLASSES_NAME).exists():
        write_bytes(out / CLASSES_NAME, (videos / CLASSES_NAME).read_bytes())
    share = dict(sorted(outputs.items())[shard[0] :: shard[1]])
    _refuse_other_collections(outputs, out)
    outcome, remarks = extract_videos(share, settings, layout, workers, device, decoder), Remarks()
    for video, record in sorted(outcome.records.items()):
        remarks.add_stored(video, record)
    remarks.say()
    return outcome


def _refuse_other_collections(outputs: dict[Path, Path], out: Path) -> None:
    """A clip may be replaced when its video has changed, but not by a namesake from elsewhere.

    Clips hold no paths, so the user's cache remembers which videos went into `out`.
    """
    memo = cache_folder() / "origins" / hashlib.sha256(os.fsencode(out.resolve())).hexdigest()
    origins = json.loads(memo.read_bytes()) if memo.exists() else {}
    clashes = []
    for video, clip in outputs.items():
        earlier = Path(origins.get(str(clip.resolve()), video))
        is_other = earlier.exists() and video.exists() and not earlier.samefile(video)
        if clip.exists() and is_other and content_digest(earlier) != content_digest(video):
            clashes.append(f"{clip} is of {earlier}, not of {video}")
    if clashes:
        raise InputError(f"choose another folder, or delete these clips:{listed(clashes, 5)}")
    origins |= {str(clip.resolve()): os.path.abspath(video) for video, clip in outputs.items()}
    with suppress(OSError):  # Extraction needs no cache.
        write_text(memo, json.dumps(origins))


def _mirrored(videos: list[Path], folder: Path, out: Path, suffix: str) -> dict[Path, Path]:
    """Each video's place under `out`. Outside a list's `folder`, videos keep their own."""
    root, stems = Path(os.path.abspath(folder)), {}
    for video in videos:
        whole = Path(os.path.abspath(video))
        stems[video] = whole if video.is_dir() else whole.with_suffix("")
    if not all(stem.parent.is_relative_to(root) for stem in stems.values()):
        root = Path(os.path.commonpath([stem.parent.parent for stem in stems.values()]))
    outputs = {video: out / f"{stem.relative_to(root)}{suffix}" for video, stem in stems.items()}

    sharing = defaultdict(list)
    for video, output in outputs.items():
        sharing[output].append(str(video))
    for video, output in outputs.items():  # A frame folder cannot hold another.
        for parent in sharing.keys() & set(output.parents):
            sharing[parent].append(str(video))
    if clashes := [" and ".join(group) for group in sharing.values() if len(group) > 1]:
        raise InputError(f"these videos would share one output; rename one:{listed(clashes)}")
    return outputs
