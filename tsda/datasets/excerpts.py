"""Clips straight from footage, with flow for just the frames that evaluation will look at."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tsda.flow.stored import flow_images
from tsda.media.clip import Modality
from tsda.media.frames import Frame
from tsda.media.store import Extraction, decode, encode
from tsda.media.timing import Motion, steps


@dataclass(frozen=True)
class Excerpt:
    """It holds the same JPEG files as a stored clip would, so it gets the same scores."""

    path: Path
    frames: int
    files: dict[tuple[Modality, int], list[bytes]]
    identity: str = ""

    def count(self, modality: Modality) -> int:
        return self.frames - 1 if modality == "flow" else self.frames

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        files = (file for index in indices for file in self.files[modality, index])
        return [decode(file, modality) for file in files]


class _Plan(NamedTuple):
    """Of one excerpt."""

    steps: int
    frames: dict[int, Frame]  # By step, as are the motions.
    motions: dict[int, Motion]
    end: int  # The number of the first frame after it.


class Cutter:
    """Cuts an excerpt from each of these stretches of frames, which need no images yet."""

    def __init__(
        self,
        stretches: Iterable[Sequence[Frame]],
        settings: Extraction,
        looked_at: Callable[[Modality, int], Iterable[int]],
    ) -> None:
        """`looked_at` gives the frames or the flow fields to keep, in a clip of so many frames."""
        self._settings = settings
        self._plans = []
        self.wanted: set[int] = set()  # The frames whose images it needs.
        for stretch in stretches:
            own = list(steps(stretch, settings.fps))
            frames = {n: own[n].frame for n in looked_at("rgb", len(own))}
            motions = {n: m for n in sorted(looked_at("flow", len(own))) if (m := own[n].motion)}
            self._plans.append(_Plan(len(own), frames, motions, stretch[-1].number + 1))
            self.wanted.update(frame.number for frame in frames.values())
            self.wanted.update(f.number for m in motions.values() for f in (m.first, m.second))

    def cut(self, path: Path, frames: Iterable[Frame], pool: Executor) -> Iterator[Excerpt]:
        """`frames` are all of the footage's. The wanted ones have images, at the stored size."""
        remaining, done = iter(frames), 0
        for plan in self._plans:
            read = islice(remaining, plan.end - done)
            whole = {frame.number: frame for frame in read if frame.number in self.wanted}
            done = plan.end
            jobs = {}  # In slow footage, several steps share a pair of frames.
            for motion in dict.fromkeys(plan.motions.values()):
                pair = Motion(whole[motion.first.number], whole[motion.second.number], motion.gain)
                jobs[motion] = pool.submit(next, flow_images([pair], self._settings))
            files: dict[tuple[Modality, int], list[bytes]] = {}
            for step, frame in plan.frames.items():
                files["rgb", step] = [encode(np.asarray(whole[frame.number].image))]
            for step, motion in plan.motions.items():
                files["flow", step] = jobs[motion].result()
            yield Excerpt(path, plan.steps, files)
        for _ in remaining:  # Lets the decoder finish.
            pass
