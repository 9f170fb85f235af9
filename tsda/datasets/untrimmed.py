"""Notice recordings that were given as clips. Each would get one label, for all that happens."""

from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tsda.datasets.entry import Entry, is_video
from tsda.errors import InputError, listed
from tsda.media.decoder import Decoder
from tsda.media.timing import GAP_SECONDS

SAMPLE, LARGEST = 9, 3  # Videos of each side that are looked at.
# A video is long past so many seconds and so many times the source's usual clip.
LONG, TIMES = 12, 3
SURELY_LONG = 60
MOST_SECONDS = 600  # It is not read further.
LEAST_BYTES = 2**16  # Unless a video is larger than the source's, nothing so small is long.


class Untrimmed(NamedTuple):
    advice: str
    is_certain: bool


def find_untrimmed(sources: Sequence[Entry], targets: Sequence[Entry]) -> Untrimmed | None:
    ours, theirs = _sample(sources), _sample(targets)
    sizes = [[path.stat().st_size for path in own] for own in (ours, theirs)]
    if max(sizes[1], default=0) <= min(LEAST_BYTES, TIMES * median(sizes[0] or [0])):
        return None
    with closing(Decoder("skim")) as decoder:
        lengths = {path: _seconds(path, decoder) for path in theirs}
        if max(lengths.values()) <= LONG:
            return None
        usual = [entry.span.length for entry in sources if entry.span]
        usual += [_seconds(path, decoder) for path in ours]
    limit = max(LONG, TIMES * median(usual or [0]))
    if not (long := [path for path, seconds in lengths.items() if seconds > limit]):
        return None
    advice = (
        "--target is for clips of one action each, and these are far longer than the source's. "
        f"Give untrimmed footage as --recordings in its place:{listed(long, 5)}"
    )
    return Untrimmed(advice, median(lengths.values()) > max(limit, SURELY_LONG))


def _sample(entries: Sequence[Entry]) -> list[Path]:
    videos = [e.path for e in entries if not e.span and is_video(e.path) and e.path.is_file()]
    videos.sort(key=lambda path: -path.stat().st_size)
    return list(dict.fromkeys(videos[:LARGEST] + videos[:: len(videos) // SAMPLE + 1]))


def _seconds(video: Path, decoder: Decoder) -> float:
    """A bad video is named later, with the others."""
    count = reached = 0.0
    with suppress(InputError, OSError), closing(decoder.frames(video, 0, ())) as frames:
        for frame in frames:
            count += min(frame.seconds - reached, GAP_SECONDS)
            reached = frame.seconds
            if count > MOST_SECONDS:
                break
    return count
