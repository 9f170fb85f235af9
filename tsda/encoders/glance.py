"""A coarse look at a clip, which tells its scene, and whether anything happens in it."""

from collections.abc import Iterable

import torch
from torch import Tensor
from torch.nn import functional

from tsda.datasets.snippets import SnippetReader
from tsda.encoders.base import Encoder
from tsda.encoders.frames import brightened

SIDE = 32  # So small that a sensor's noise averages out.


class Glance(Encoder):
    """A row is a grey thumbnail, and then how much changes where most does, in grey levels.

    In a single picture, that is how much its parts differ.
    """

    kind = "Glance"

    def __init__(self, snippets: int) -> None:
        super().__init__(Encoder.Options(snippets=snippets), "rgb", 2 * SIDE)

    def forward(self, clips: list[Tensor]) -> Tensor:
        return torch.stack([self._row(clip) for clip in clips])

    def _row(self, frames: Tensor) -> Tensor:
        small = functional.interpolate(frames / 255, (SIDE, SIDE), mode="bilinear", antialias=True)
        grey = 255 * brightened(small.mean(1).flatten(1))
        grey = grey - grey.mean(1, keepdim=True)  # Drifting light is no change.
        change = grey.std(0).max() if len(grey) > 1 else grey.abs().max()
        return torch.cat([grey.mean(0), change[None]])


def glance_beside(readers: Iterable[SnippetReader]) -> Glance | None:
    """It looks at the frames of the first that reads any, so no further one is decoded."""
    return next((Glance(reader.snippets) for reader in readers if reader.modality == "rgb"), None)


def thumbnails(glances: Tensor) -> Tensor:
    return glances[:, :-1]


def changes(glances: Tensor) -> Tensor:
    return glances[:, -1]
