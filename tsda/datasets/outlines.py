"""How long recordings are, found without decoding them."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsda.datasets.entry import Entry
from tsda.errors import InputError, listed
from tsda.files import each_file
from tsda.media.clip import ROUNDING, WHOLE, Span
from tsda.media.decoder import Decoder
from tsda.media.timing import GAP_SECONDS, TOO_SHORT

OVERRUN = 1  # Seconds by which a span may pass the end: people round its times.


class Outline(NamedTuple):
    parts: list[Span]  # Between its breaks.
    sizes: np.ndarray  # Of the usual frame in each second, in bytes.
    wait: float  # The usual one between frames.

    @property
    def seconds(self) -> float:
        return self.parts[-1].end

    @property
    def footage(self) -> float:
        """Its seconds without the breaks."""
        return sum(part.length for part in self.parts)

    def busyness(self, span: Span) -> float:
        """Frames take more bytes where things move."""
        return float(self.sizes[int(span.start) : int(span.end) + 1].mean())


def outlines(entries: Sequence[Entry]) -> dict[Path, Outline]:
    """Of the recordings of which these name spans. A span past the end is refused."""
    found, faults = outlines_of(entry.path for entry in entries if entry.span), []
    for entry in entries:
        if (span := entry.span) and span != WHOLE:
            outline, where = found[entry.path], f"{entry.origin}: {span.start:g} to {span.end:g} s"
            seconds = outline.seconds
            if span.start >= seconds or span.end > seconds + OVERRUN:
                faults.append(f"{where} is past the end of {entry.path.name}, at {seconds:.2f} s")
            elif sum(map(span.shared_with, outline.parts)) < 2 * outline.wait - ROUNDING:
                faults.append(f"{where} holds under two frames of {entry.path.name}")
    if faults:
        raise InputError(f"these spans do not fit their recordings:{listed(faults)}")
    return found


def outlines_of(paths: Iterable[Path]) -> dict[Path, Outline]:
    decoders: dict[threading.Thread, Decoder] = defaultdict(partial(Decoder, "skim"))

    def outline(path: Path) -> Outline:
        facts = path.stat()
        known = _remembered(path.resolve(), facts.st_size, facts.st_mtime_ns)
        if not known:
            try:
                known.append(_skimmed(path, decoders[threading.current_thread()]))
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
        return known[0]

    unique = list(dict.fromkeys(paths))
    return dict(zip(unique, each_file(outline, unique, "recordings"), strict=True))


@lru_cache(maxsize=2**16)
def _remembered(*identity: object) -> list[Outline]:
    """A place for a file's outline, since a run asks for it more than once."""
    return []


def _skimmed(path: Path, decoder: Decoder) -> Outline:
    frames = ((frame.seconds, frame.bytes_read) for frame in decoder.frames(path, 0, ()))
    times, sizes = np.fromiter(frames, (float, 2)).T
    if len(times) < 2:
        raise InputError(TOO_SHORT)
    waits = np.diff(times)
    wait = float(np.median(waits))
    parts = np.split(times, np.flatnonzero(waits > GAP_SECONDS) + 1)
    usual = np.zeros(int(times[-1] + wait) + 1)
    seconds, starts = np.unique(times.astype(int), return_index=True)
    usual[seconds] = [np.median(own) for own in np.split(sizes, starts[1:])]
    return Outline([Span(float(own[0]), float(own[-1]) + wait) for own in parts], usual, wait)
