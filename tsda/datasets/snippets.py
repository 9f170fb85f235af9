"""Read a clip's snippets as bytes, for training or evaluation."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from tsda.config import StreamConfig
from tsda.datasets.sampling import evaluation_starts, snippet_indices, training_starts
from tsda.datasets.transforms import Box, flip, multi_scale_box, placed_box, resized_crop_box
from tsda.media.clip import Clip, Modality
from tsda.media.resizing import resize, stored_size


@dataclass(frozen=True)
class SnippetReader:
    """Gives uint8 tensors of shape (snippets, channels, height, width)."""

    modality: Modality
    length: int
    snippets: int
    crop: int
    short_side: int

    @property
    def planes(self) -> int:
        """The channels of a snippet."""
        return (2 if self.modality == "flow" else 3) * self.length

    def augmented(self, clip: Clip, stream: StreamConfig, seed: int) -> Tensor:
        """Random snippets, all under one random crop and flip."""
        rng = np.random.default_rng(seed)
        items = clip.count(self.modality)
        starts = training_starts(items, self.length, self.snippets, rng)
        images = clip.read(self.modality, snippet_indices(starts, items, self.length))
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
        images = clip.read(self.modality, self.evaluated(clip.count(self.modality)))
        size = stored_size(images[0].shape[1], images[0].shape[0], self.short_side)
        return self._stack([resize(image, size) for image in images])

    def evaluated(self, items: int) -> list[int]:
        """The frames or flow fields, of so many, that evaluation looks at."""
        starts = evaluation_starts(items, self.length, self.snippets)
        return snippet_indices(starts, items, self.length)

    def _stack(self, images: list[np.ndarray]) -> Tensor:
        planes = np.stack([np.atleast_3d(image).transpose(2, 0, 1) for image in images])
        return torch.from_numpy(planes.reshape(self.snippets, -1, *planes.shape[-2:]))
