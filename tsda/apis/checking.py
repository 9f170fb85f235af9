"""Find what would spoil a run, in seconds: videos are skimmed, and nothing is extracted."""

import shutil
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.filesize import decimal

from tsda.apis.options import PathLike, Paths, configured, resolved
from tsda.apis.setup import build_trainer, list_domains, same_clips, strange_classes
from tsda.config import data_paths
from tsda.datasets.cache import cached_path, joined
from tsda.datasets.clips import check_repeats, open_clips
from tsda.datasets.entry import Entry, is_video
from tsda.datasets.gathering import gather_test, list_parts
from tsda.datasets.outlines import outlines, outlines_of
from tsda.datasets.stored import open_stored
from tsda.datasets.untrimmed import find_untrimmed
from tsda.datasets.windows import during
from tsda.errors import InputError
from tsda.files import cache_folder, each_file, nearest_existing, require_writable
from tsda.media.clip import WHOLE, Kind, Modality, Span
from tsda.media.decoder import Decoder
from tsda.media.resizing import stored_size
from tsda.media.stills import content_digest
from tsda.media.store import Extraction, encode, span_identity
from tsda.media.timing import steps
from tsda.runs.folder import check_folder
from tsda.shipped import DEFAULT_CONFIG

FLOW_BYTES_PER_PIXEL = 0.12  # Of both JPEG files of a field.
STEP_BYTES = 1000  # Of the names and headers of a frame's three files.
FEATURE_BYTES = 8192  # About, of each of a clip's files in the feature cache.


@dataclass
class Checked:
    facts: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    @contextmanager
    def noting_faults(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            self.faults.append(str(error))


def check(
    config: PathLike = DEFAULT_CONFIG,
    *,
    source: Paths | None = None,
    target: Paths | None = None,
    recordings: Paths | None = None,
    work_dir: PathLike | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> Checked:
    """It raises only if the config or the listing of the data is at fault."""
    data = {"source": source, "target": target, "recordings": recordings}
    file = configured(config, cfg_options, **data, work_dir=work_dir)
    cfg, kind = resolved(file)
    domains, checked = list_domains(cfg, kind), Checked()
    sets = {"source": domains.sources, "target": domains.targets}
    if cfg.recordings:
        sets["target"] = []
        with checked.noting_faults():
            found = outlines_of(entry.path for entry in domains.targets).values()
            minutes = sum(outline.footage for outline in found) / 60
            checked.facts.append(f"recordings: {len(found)}, of {minutes:.1f} minutes in all")
    elif untrimmed := find_untrimmed(domains.sources, domains.targets):
        checked.faults.append(untrimmed.advice)
    if cfg.test_data:
        with checked.noting_faults():
            parts = list_parts(data_paths(cfg.test_data), kind, "test")
            sets["test set"] = [entry for _, entries in parts for entry in entries]
            gather_test(parts, domains.classes, cfg.rename_classes)
            outlines(sets["test set"])
    counts = Counter(domains.labels)
    checked.facts += [
        f"{name}: {len(entries)} {kind}s"
        for name, entries in sets.items()
        if entries or not cfg.recordings
    ]
    checked.facts += ["source clips per class:"]
    checked.facts += [f"  {counts[k]:6}  {name}" for k, name in enumerate(domains.classes)]
    checked.faults += domains.slips + strange_classes(cfg, domains)
    with checked.noting_faults():
        check_folder(cfg, resume=True)
    needs: dict[Path, int] = {}
    modalities: Collection[Modality] = ()
    with checked.noting_faults():
        trainer = build_trainer(cfg, kind, len(domains.classes), file.options)
        cfg, modalities = trainer.config, trainer.modalities
        needs[Path(cfg.work_dir)] = trainer.disk_bytes()
    needs[cache_folder()] = _check_files(cfg.extraction, modalities, kind, sets, checked)
    for folder, needed in needs.items():
        with checked.noting_faults():
            require_writable(folder)
            free = shutil.disk_usage(nearest_existing(folder)).free
            line = f"disk: about {decimal(needed)} more in {folder}, which has {decimal(free)} free"
            (checked.facts if needed < free else checked.faults).append(line)
    return checked


def _check_files(
    settings: Extraction,
    modalities: Collection[Modality],
    kind: Kind,
    sets: Mapping[str, Sequence[Entry]],
    checked: Checked,
) -> int:
    """Returns the bytes that the run will add to the cache."""
    entries = list({entry.name: entry for own in sets.values() for entry in own}.values())
    identities: dict[Path, str] = {}
    unread = {entry.path for entry in entries if is_video(entry.path)}
    with checked.noting_faults():
        if kind == "image":
            clips, _ = open_clips(entries, modalities, settings)
            identities |= {clip.path: clip.identity for clip in clips}
        else:
            stored, settings = open_stored(entries, modalities, settings)
            identities |= {path: clip.identity for path, clip in stored.items()}
            unread = {entry.path for entry in entries} - stored.keys()
    decoders: dict[threading.Thread, Decoder] = defaultdict(partial(Decoder, "skim"))
    sizes: list[int] = []
    spans = defaultdict(list)
    for entry in entries:
        spans[entry.path].append(entry.span or WHOLE)

    def skim(video: Path) -> None:
        identities[video] = content_digest(video)
        parts = joined(spans[video])
        if new := [p for p in parts if not cached_path(identities[video], settings, p).exists()]:
            sizes.append(_stored_bytes(video, new, decoders[threading.current_thread()], settings))

    with checked.noting_faults():
        each_file(skim, sorted(unread), "videos")
    known = {
        name: {
            e.name: span_identity(identities[e.path], e.span or WHOLE)
            for e in own
            if e.path in identities
        }
        for name, own in sets.items()
    }
    for name, own in known.items():
        with checked.noting_faults():
            check_repeats(own)
        if name != "source":
            checked.faults += same_clips(known["source"], own, name)
    return sum(sizes) + FEATURE_BYTES * len(entries) * (len(modalities) + 1)


def _stored_bytes(
    video: Path, spans: Sequence[Span], decoder: Decoder, settings: Extraction
) -> int:
    try:
        frames = list(decoder.frames(video, settings.size, {0}, settings.fps))
        parts = (window.frames for window in during(frames, spans))
        count = sum(1 for part in parts for _ in steps(part, settings.fps))
    except InputError as error:
        raise InputError(f"{video}: {error}") from None
    first = np.asarray(frames[0].image)
    width, height = stored_size(first.shape[1], first.shape[0], settings.flow_size or 0)
    return count * round(len(encode(first)) + FLOW_BYTES_PER_PIXEL * width * height + STEP_BYTES)
