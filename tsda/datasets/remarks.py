"""What a user should know about footage that could be read, though not as it should be."""

from dataclasses import dataclass, field
from pathlib import Path

from tsda.console import log
from tsda.errors import listed
from tsda.media.frames import Damage
from tsda.media.store import Record
from tsda.media.timing import SLOWEST_FPS, Rates

SHOWN = 5  # Files under each remark.
FIRST_TIMED_FORMAT = 2  # Of stored clips.


@dataclass
class Remarks:
    """Gathered over many files, so that each is said once."""

    damaged: list[str] = field(default_factory=list)
    timeless: list[Path] = field(default_factory=list)
    slow: list[str] = field(default_factory=list)
    rescaled: list[str] = field(default_factory=list)

    def add(self, path: Path, rates: Rates | None, damage: Damage) -> None:
        if any(damage):
            self.damaged.append(f"{path}: {damage}")
        if rates is None:
            self.timeless.append(path)
        elif rates.fps < SLOWEST_FPS:
            self.slow.append(f"{path}: {rates}")

    def add_stored(self, path: Path, record: Record | None) -> None:
        if record and record.format >= FIRST_TIMED_FORMAT:
            self.add(path, record.rates, record.damage)

    def add_rescaled(self, path: Path, rates: Rates | None) -> None:
        self.rescaled.append(f"{path}: {rates}")

    def say(self) -> None:
        if self.damaged:
            log.warning(
                "Warning: these videos are damaged. The frames that decode are used:"
                + listed(self.damaged, len(self.damaged))
            )
        if self.slow:
            log.warning(
                f"Warning: under {SLOWEST_FPS} frames a second, motion cannot be followed. "
                f"Do not rely on the labels of these:{listed(self.slow, SHOWN)}"
            )
        if self.timeless:
            log.info(
                "These frames have no times, so they are taken to come at the model's rate. If "
                "they do not, make videos, as with ffmpeg -framerate 8 -i %04d.jpg clip.mp4:"
                + listed(self.timeless, SHOWN)
            )
        if self.rescaled:
            log.info(
                "The model learnt from footage of another frame rate, so the motion of these is "
                f"scaled to that rate:{listed(self.rescaled, SHOWN)}"
            )
