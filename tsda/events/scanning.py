"""The windows of unlabelled recordings that a run adapts to."""

import hashlib
import math
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from tsda import cache, ranks
from tsda.console import log, progress_bar
from tsda.datasets.clips import open_clips
from tsda.datasets.entry import Entry
from tsda.datasets.habits import Habits
from tsda.datasets.sites import Site, group_sites
from tsda.encoders.features import FORMAT
from tsda.errors import InputError
from tsda.events.windows import Ending, find_windows
from tsda.files import cache_folder, each_file, write_bytes
from tsda.media.clip import Modality, Span
from tsda.media.decoder import Decoder
from tsda.media.frames import Frame
from tsda.media.stills import content_digest
from tsda.media.store import Extraction
from tsda.media.timing import Moment, moments

VERSION = 5  # Raise it whenever other windows would be found.
MOST_WINDOWS = 400  # Of a site.
LEAST_FRAMES, LONGEST_WAIT = 4, 0.4  # In a window; and between two, in seconds.
EMPTY_WINDOWS = 16
LEAST_QUIET = 20  # Windows' worth of stillness. With less, what lies still may be most of it.


class Scan(NamedTuple):
    """Of one recording."""

    entry: Entry
    identity: str
    windows: list[Span]
    quiet: list[Span]  # Where nothing moves.


def recorded_sites(
    recordings: Sequence[Entry],
    names: Sequence[str],
    modalities: Collection[Modality],
    settings: Extraction,
    habits: Habits,
) -> list[Site]:
    """`names` has each recording's site. A site's clips are windows of its recordings."""
    by_site = defaultdict(list)
    for name, own in zip(names, _scan(recordings, settings, habits), strict=True):
        by_site[name].append(own)
    chosen = {name: _choose(scans, habits) for name, scans in by_site.items()}
    for name, (windows, empty) in chosen.items():
        if not windows and not empty:
            raise InputError(f"{name}: nothing moves in its recordings, and they are very short")
        log.info(f"{name}: {len(windows)} windows with movement, and {len(empty)} without")
    entries = [entry for own in chosen.values() for part in own for entry in part]
    opened = open_clips(entries, modalities, settings, settings)[0]
    clips = dict(zip(entries, opened, strict=True))
    busy = [(clips[e], name) for name, (windows, empty) in chosen.items() for e in windows or empty]
    empties = {name: [clips[entry] for entry in empty] for name, (_, empty) in chosen.items()}
    return group_sites([clip for clip, _ in busy], [name for _, name in busy], empties)


def _scan(entries: Sequence[Entry], settings: Extraction, habits: Habits) -> list[Scan]:
    """The cache keeps each, so a run that was cut short goes on with the next recording."""
    key = hashlib.sha256(
        f"windows {VERSION} {settings.size} {settings.fps} {habits}".encode()
    ).hexdigest()
    folder = cache_folder() / f"features-{FORMAT}" / key[:32]
    decoders: dict[threading.Thread, Decoder] = defaultdict(Decoder)
    log.info(f"Looking for movement in {len(entries)} recordings")

    def of_all(own: Sequence[Entry]) -> list[Scan]:
        identities = each_file(content_digest, [entry.path for entry in own], "recordings")
        files = [folder / f"{identity}.safetensors" for identity in identities]
        cache.use(files)
        with progress_bar("Looking", sum(entry.path.stat().st_size for entry in own)) as advance:

            def counted(frame: Frame) -> Frame:
                advance(frame.bytes_read)
                return frame

            def of_one(number: int) -> Scan:
                path = own[number].path
                with suppress(FileNotFoundError, SafetensorError):
                    return _as_scan(own[number], identities[number], load_file(files[number]))
                decoder = decoders[threading.current_thread()]
                frames = decoder.frames(path, settings.size, None, settings.fps)
                try:
                    found = _scanned(moments(map(counted, frames), settings.fps), habits)
                except InputError as error:
                    raise InputError(f"{path}: {error}") from None
                write_bytes(files[number], save(found))
                return _as_scan(own[number], identities[number], found)

            try:
                return each_file(of_one, range(len(own)), "recordings")
            finally:
                for decoder in list(decoders.values()):
                    decoder.close()

    return ranks.sharded(of_all, entries)


def _as_scan(entry: Entry, identity: str, found: dict[str, np.ndarray]) -> Scan:
    windows, quiet = ([Span(*row) for row in found[key].tolist()] for key in ("windows", "quiet"))
    return Scan(entry, identity, windows, quiet)


def _scanned(parts: Iterable[Iterator[Moment]], habits: Habits) -> dict[str, np.ndarray]:
    windows: list[Span] = []
    quiet: list[Span] = []
    for part in parts:
        filmed: list[Span] = []
        moving = []
        for found in find_windows(_noting(part, filmed), habits):
            if isinstance(found, Ending):
                continue
            if len({step.frame.number for step in found.steps}) >= LEAST_FRAMES:
                windows.append(found.span)
            if not found.is_still:
                moving.append(found.span)
        gaps = (gap for span in filmed for gap in span.without(moving))
        quiet += [gap for gap in gaps if gap.length >= habits.window]
    spans = {"windows": windows, "quiet": quiet}
    return {key: np.array(own, float).reshape(-1, 2).round(3) for key, own in spans.items()}


def _noting(part: Iterator[Moment], filmed: list[Span]) -> Iterator[Moment]:
    """Adds to `filmed` the spans in which frames come without a long wait."""
    number = None
    for moment in part:
        if moment.step.frame.number != number:
            number, now = moment.step.frame.number, moment.seconds
            goes_on = filmed and now - filmed[-1].end <= LONGEST_WAIT
            filmed.append(Span(filmed.pop().start if goes_on else now, now))
        yield moment


def _choose(scans: Sequence[Scan], habits: Habits) -> tuple[list[Entry], list[Entry]]:
    """Of one site: windows to adapt to, and windows of its empty scene. Each are spread evenly."""
    scans = [*{own.identity: own for own in sorted(scans, key=lambda own: own.identity)}.values()]
    windows = [replace(own.entry, span=span) for own in scans for span in own.windows]
    empty = [
        replace(own.entry, span=Span(start, round(start + habits.window, 3)))
        for own in scans
        for gap in own.quiet
        for start in (gap.start + habits.window * np.arange(gap.length // habits.window)).tolist()
    ]
    if windows and habits.resting and len(empty) < LEAST_QUIET:
        empty = []
    return _spread(windows, MOST_WINDOWS), _spread(empty, EMPTY_WINDOWS)


def _spread(entries: list[Entry], most: int) -> list[Entry]:
    count = min(len(entries), most)
    return [entries[math.floor((n + 0.5) * len(entries) / count)] for n in range(count)]
