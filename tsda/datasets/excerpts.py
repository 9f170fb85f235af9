"""Clips straight from a video, with flow for just the frames that evaluation will look at."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path
from typing import Any

import numpy as np

from tsda.flow.stored import flow_images, require_two_frames
from tsda.media.clip import Modality
from tsda.media.store import Extraction, decode, encode


@dataclass(frozen=True)
class Excerpt:
    """It holds the same JPEG files as a stored clip would, so it gets the same scores."""

    path: Path
    frames: int
    files: dict[tuple[Modality, int], list[bytes]]
    identity: str = ""

    def count(self, modality: Modality) -> int:
        return self.frames - (modality == "flow")

    def read(self, modality: Modality, indices: Sequence[int]) -> list[np.ndarray]:
        files = (file for index in indices for file in self.files[modality, index])
        return [decode(file, modality) for file in files]


class Cutter:
    """Cuts a video into excerpts of `lengths` consecutive frames each."""

    def __init__(
        self, lengths: Sequence[int], looked_at: Callable[[Modality, int], Iterable[int]]
    ) -> None:
        """`looked_at` gives the frames or the flow fields to keep, in a clip of so many frames."""
        require_two_frames(min(lengths))
        self.lengths = lengths
        self.sampled: dict[Modality, set[int]] = {"rgb": set(), "flow": set()}
        for start, length in zip(accumulate(lengths, initial=0), lengths, strict=False):
            for modality, indices in self.sampled.items():
                indices.update(start + index for index in looked_at(modality, length))
        rgb, flow = self.sampled.values()
        self.wanted = rgb | flow | {index + 1 for index in flow}  # The frames that it needs.

    def cut(
        self, path: Path, images: Iterable[Any], settings: Extraction, pool: Executor
    ) -> Iterator[Excerpt]:
        """`images` has an item for every frame; the wanted ones are at the stored size."""
        remaining, previous = enumerate(images), np.empty(0)
        for length in self.lengths:
            files: dict[tuple[Modality, int], list[bytes]] = {}
            jobs = {}
            for own, (index, image) in enumerate(islice(remaining, length)):
                if index in self.sampled["rgb"]:
                    files["rgb", own] = [encode(image)]
                if index - 1 in self.sampled["flow"]:
                    jobs[own - 1] = pool.submit(next, flow_images([previous, image], settings))
                previous = image
            files |= {("flow", own): job.result() for own, job in jobs.items()}
            yield Excerpt(path, length, files)
        next(remaining, None)  # Lets the decoder finish.


def windows(times: Sequence[float], seconds: float) -> list[int]:
    """The frames in each window. A lone frame, or a short last window, joins a neighbour."""
    starts = [0]
    for index, time in enumerate(times):
        crossed = (time + 1e-3) // seconds > (times[starts[-1]] + 1e-3) // seconds
        roomy = min(index - starts[-1], len(times) - index) >= 2
        if crossed and roomy and times[-1] - time >= seconds / 4:
            starts.append(index)
    return np.diff([*starts, len(times)]).tolist()
