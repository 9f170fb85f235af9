"""What a user should know about footage that could be read, though not as it should be."""

from collections import defaultdict
from pathlib import Path

from tsda.console import log
from tsda.errors import listed
from tsda.media.frames import Damage
from tsda.media.store import Record
from tsda.media.timing import FASTEST_FPS, SLOWEST_FPS, Rates

SHOWN = 5  # Files under each remark, but for the damaged ones.
FIRST_TIMED_FORMAT = 2  # Of stored clips.

DAMAGED = "Warning: these videos are damaged. The frames that decode are used:"
SLOW = (
    f"Warning: under {SLOWEST_FPS} frames a second, motion cannot be followed. "
    "Do not rely on the labels of these:"
)
FAST = "Warning: these files state a very high frame rate. If it is wrong, so are their labels:"
TIMELESS = (
    "These frames have no times, so they are taken to come at the model's rate. If they do not, "
    "make videos that state their rate, as with ffmpeg -framerate 8 -i %04d.jpg clip.mp4:"
)
RESCALED = (
    "The model learnt from footage of another frame rate, so the motion of these is scaled to that "
    "rate:"
)


class Remarks:
    """Gathered over many files, so that each is said once."""

    def __init__(self) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)

    def add(self, path: Path | str, rates: Rates | None, damage: Damage) -> None:
        if any(damage):
            self._files[DAMAGED].append(f"{path}: {damage}")
        if rates is None:
            self._files[TIMELESS].append(str(path))
        elif rates.distinct_fps < SLOWEST_FPS:
            self._files[SLOW].append(f"{path}: {rates}")
        elif rates.fps > FASTEST_FPS:
            self._files[FAST].append(f"{path}: {rates}")

    def add_stored(self, path: Path, record: Record | None) -> None:
        if record and record.format >= FIRST_TIMED_FORMAT:
            self.add(path, record.rates, record.damage)

    def add_rescaled(self, path: Path, rates: Rates | None) -> None:
        self._files[RESCALED].append(f"{path}: {rates}")

    def say(self) -> None:
        for remark, files in self._files.items():
            log.warning(
                remark + listed(dict.fromkeys(files), len(files) if remark == DAMAGED else SHOWN)
            )
