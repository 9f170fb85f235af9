"""Read a clip's snippets as bytes, for training or evaluation, in loader processes or in place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tsda.config import StreamConfig
from tsda.datasets.sampling import evaluation_starts, snippet_indices, training_starts
from tsda.datasets.transforms import Box, flip, multi_scale_box, placed_box, resized_crop_box
from tsda.errors import InputError
from tsda.media.clip import Clip, Modality
from tsda.media.resizing import resize, stored_size

Request = TypeVar("Request")


@dataclass(frozen=True)
class SnippetReader:
    """Gives uint8 tensors of shape (snippets, channels, height, width)."""

    modality: Modality
    length: int
    snippets: int
    crop: int
    short_side: int

    def augmented(self, clip: Clip, stream: StreamConfig, seed: int) -> Tensor:
        """Random snippets, all under one random crop and flip."""
        rng = np.random.default_rng(seed)
        starts = training_starts(clip.count(self.modality), self.length, self.snippets, rng)
        images = self._read(clip, starts)
        box, size = self._box(images[0].shape[1], images[0].shape[0], stream, rng), (self.crop,) * 2
        # Bilinear sampling skips pixels only where it shrinks an image to less than half.
        scale = cv2.resize if max(images[0][box].shape) <= 2 * self.crop else resize
        snippets = self._stack([scale(image[box], size) for image in images])
        flips = stream.augment != "none" and rng.random() < 0.5
        return flip(snippets, self.modality) if flips else snippets

    def _box(self, width: int, height: int, stream: StreamConfig, rng: np.random.Generator) -> Box:
        if stream.augment == "tsn":
            return multi_scale_box(width, height, stream.scales, self.crop, rng)
        if stream.augment == "resized_crop":
            return resized_crop_box(width, height, stream.area, rng)
        side = max(round(min(width, height) * self.crop / self.short_side), 1)
        return placed_box(width, height, side, side, rng if stream.augment == "crop" else None)

    def whole(self, clip: Clip) -> Tensor:
        """Evenly spread snippets at the evaluation size, not yet cropped."""
        starts = evaluation_starts(clip.count(self.modality), self.length, self.snippets)
        images = self._read(clip, starts)
        size = stored_size(images[0].shape[1], images[0].shape[0], self.short_side)
        return self._stack([resize(image, size) for image in images])

    def _read(self, clip: Clip, starts: list[int]) -> list[np.ndarray]:
        indices = snippet_indices(starts, clip.count(self.modality), self.length)
        return clip.read(self.modality, indices)

    def _stack(self, images: list[np.ndarray]) -> Tensor:
        planes = np.stack([np.atleast_3d(image).transpose(2, 0, 1) for image in images])
        return torch.from_numpy(planes.reshape(self.snippets, -1, *planes.shape[-2:]))


def load_ahead(
    read: Callable[[Request], Tensor], requests: Sequence[Request], workers: int
) -> Iterator[Tensor]:
    """`read(request)` for each request in order, with `workers` processes reading ahead."""
    if workers:
        cv2.setNumThreads(0)  # OpenCV's thread pool does not survive a fork.
    # A generator of its own keeps the loader from drawing on the one that dropout uses.
    loader = DataLoader(
        _Requests(read, requests), batch_size=None, num_workers=workers, generator=torch.Generator()
    )
    for item in loader:
        if isinstance(item, InputError):
            raise item
        yield item


@dataclass
class _Requests(Dataset[Any]):
    read: Callable[[Any], Tensor]
    requests: Sequence[Any]

    def __len__(self) -> int:
        return len(self.requests)

    def __getitem__(self, index: int) -> Tensor | InputError:
        try:
            return self.read(self.requests[index])
        except InputError as error:  # Raised in a worker, it would arrive with a traceback inside.
            return error
