"""Clips straight from footage, with flow for just the frames that evaluation will look at."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tsda.datasets.snippets import SnippetReader
from tsda.flow.stored import flow_images
from tsda.media.clip import Modality
from tsda.media.frames import Frame
from tsda.media.store import Extraction, decode, encode
from tsda.media.timing import Motion, Step, steps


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
        return [decode(file, modality) for file in self._files(modality, indices)]

    def digest(self, modality: Modality, indices: Sequence[int]) -> str:
        return hashlib.sha256(b"".join(self._files(modality, indices))).hexdigest()

    def _files(self, modality: Modality, indices: Sequence[int]) -> list[bytes]:
        return [file for index in indices for file in self.files[modality, index]]


# The frames or the flow fields to keep, in a clip of so many frames.
LookedAt = Callable[[Modality, int], Iterable[int]]


def looked_at_by(readers: Sequence[SnippetReader]) -> LookedAt:
    def looked_at(modality: Modality, frames: int) -> set[int]:
        items = frames - 1 if modality == "flow" else frames
        return {n for own in readers if own.modality == modality for n in own.evaluated(items)}

    return looked_at


class Cutter:
    """Cuts excerpts from one piece of footage, in order. Where they overlap, they share flow."""

    def __init__(
        self, path: Path, settings: Extraction, looked_at: LookedAt, pool: Executor
    ) -> None:
        self._path, self._settings, self._looked_at, self._pool = path, settings, looked_at, pool
        self._flows: dict[tuple[int, int, float], Future[list[bytes]]] = {}

    def cut(self, own: Sequence[Step], whole: Mapping[int, Frame] | None = None) -> Excerpt:
        """Frames have images at the stored size, or else those in `whole` do, by their numbers."""
        (frames, motions), whole = self._chosen(own), whole or {}
        self._flows = {k: job for k, job in self._flows.items() if k[1] >= own[0].frame.number}
        jobs = {}
        for index, (first, second, gain) in motions.items():
            if (key := (first.number, second.number, gain)) not in self._flows:
                pair = Motion(whole.get(key[0], first), whole.get(key[1], second), gain)
                self._flows[key] = self._pool.submit(next, flow_images([pair], self._settings))
            jobs[index] = self._flows[key]
        files: dict[tuple[Modality, int], list[bytes]] = {}
        for index, frame in frames.items():
            files["rgb", index] = [encode(np.asarray(whole.get(frame.number, frame).image))]
        for index, job in jobs.items():
            files["flow", index] = job.result()
        return Excerpt(self._path, len(own), files)

    def cut_reading(
        self, stretches: Sequence[Sequence[Frame]], read: Callable[[set[int]], Iterable[Frame]]
    ) -> Iterator[Excerpt]:
        """From frames without images. `read` gives all again, with the wanted ones' images."""
        each = [list(steps(own, self._settings.fps)) for own in stretches]
        wanted: set[int] = set()
        for frames, motions in map(self._chosen, each):
            wanted.update(frame.number for frame in frames.values())
            wanted.update(f.number for own in motions.values() for f in (own.first, own.second))
        remaining, done, whole = iter(read(wanted)), 0, dict[int, Frame]()
        for stretch, own in zip(stretches, each, strict=True):
            whole = {n: frame for n, frame in whole.items() if n >= stretch[0].number}
            new = islice(remaining, max(stretch[-1].number + 1 - done, 0))
            whole |= {frame.number: frame for frame in new if frame.number in wanted}
            done = max(done, stretch[-1].number + 1)
            yield self.cut(own, whole)
        for _ in remaining:  # Lets the decoder finish.
            pass

    def _chosen(self, own: Sequence[Step]) -> tuple[dict[int, Frame], dict[int, Motion]]:
        """By the step's place."""
        frames = {n: own[n].frame for n in self._looked_at("rgb", len(own))}
        fields = sorted(self._looked_at("flow", len(own)))
        return frames, {n: motion for n in fields if (motion := own[n].motion)}
