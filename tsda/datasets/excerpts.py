"""Clips straight from a video, with flow for just the frames that evaluation will look at."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from tsda.datasets.snippets import SnippetReader
from tsda.errors import InputError
from tsda.flow.stored import flow_images
from tsda.media.clip import Modality
from tsda.media.resizing import resize, stored_size
from tsda.media.store import Extraction, decode, encode
from tsda.media.video import Frame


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
        return [np.asarray(decode(file, modality)) for file in files]


def excerpts(
    path: Path,
    frames: Iterable[Frame],
    lengths: Sequence[int],
    readers: Sequence[SnippetReader],
    settings: Extraction,
    pool: Executor,
) -> Iterator[Excerpt]:
    """One for each run of `lengths` consecutive frames."""
    remaining, size = iter(frames), None
    for length in lengths:
        if length < 2:
            raise InputError(f"too short for flow: {length} of at least 2 frames")
        wanted = {r.modality: set(r.evaluated(length - (r.modality == "flow"))) for r in readers}
        rgb, flow = wanted.get("rgb", set()), wanted.get("flow", set())
        images, jobs = {}, {}
        for index, frame in enumerate(islice(remaining, length)):
            if size is None or index in rgb or index in flow or index - 1 in flow:
                image = frame.image()
                size = size or stored_size(image.shape[1], image.shape[0], settings.size)
                images[index] = resize(image, size)
            if index - 1 in flow:
                pair = flow_images([images[index - 1], images[index]], settings)
                jobs[index - 1] = pool.submit(next, pair)
        files: dict[tuple[Modality, int], list[bytes]] = {}
        files |= {("rgb", index): [encode(images[index])] for index in rgb}
        files |= {("flow", index): job.result() for index, job in jobs.items()}
        yield Excerpt(path, length, files)


def windows(times: Sequence[float], seconds: float) -> list[int]:
    """The frames in each window. A lone frame, or a short last window, joins a neighbour."""
    starts = [0]
    for index, time in enumerate(times):
        crossed = (time + 1e-3) // seconds > (times[starts[-1]] + 1e-3) // seconds
        roomy = min(index - starts[-1], len(times) - index) >= 2
        if crossed and roomy and times[-1] - time >= seconds / 4:
            starts.append(index)
    return np.diff([*starts, len(times)]).tolist()
