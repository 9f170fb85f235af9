"""Features of flow: what small patches of motion look like, wherever and however large.

The patches are histograms of flow and of its boundaries (HOF: Laptev et al., 2008; MBH: Dalal et
al., 2006). A fixed random layer codes them, so nothing is learnt and no weights are fetched.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tsda.datasets.transforms import flip
from tsda.encoders.base import ENCODERS, Encoder

SHORT_SIDE = 128
MOMENTS, FIELDS = 3, 3  # A patch has three moments, each the mean of three flow fields.
PATCHES = {3: 150, 6: 100, 10: 50}  # For each side of a cell, at half size: how many are kept.
DIRECTIONS = 8
WIDTH = 2048
CODES_SEED = 0
THRESHOLD = 2  # In standard deviations: a patch stirs about one unit in forty.


@ENCODERS.register_module()
class MotionPatches(Encoder):
    optional = 2 * DIRECTIONS + 1
    directions: Tensor
    codes: Tensor

    def __init__(self, options: Encoder.Options) -> None:
        super().__init__(options, "flow", SHORT_SIDE, MOMENTS * FIELDS)
        angles = torch.arange(DIRECTIONS) * 2 * math.pi / DIRECTIONS
        self.register_buffer("directions", torch.stack([angles.cos(), angles.sin()], 1), False)
        shape = MOMENTS * 3 * DIRECTIONS * 9, WIDTH
        codes = np.random.default_rng(CODES_SEED).standard_normal(shape, np.float32)
        self.register_buffer("codes", torch.from_numpy(codes))

    def forward(self, clips: list[Tensor]) -> Tensor:
        with torch.autocast(self.codes.device.type, enabled=False):
            return torch.stack([self._features(clip) for clip in clips])

    def _features(self, snippets: Tensor) -> Tensor:
        flow, camera = _without_camera(snippets)
        mirrored, _ = _without_camera(flip(snippets, "flow"))
        coded = (self._coded(flow) + self._coded(mirrored)).sqrt()
        return torch.cat([coded, self._course(flow, camera)])

    def _course(self, flow: Tensor, camera: Tensor) -> Tensor:
        """What the patches ignore: which way things move, how fast, and how the camera does."""
        squares = flow.square().sum(1, keepdim=True)
        mean = (flow * squares).sum((2, 3)) / (squares.sum((1, 2, 3)).mean() + 1e-3)
        speed = (squares.square().sum() / (squares.sum() + 1e-3)).sqrt()
        ways = [(own @ self.directions.T).relu().mean(0) for own in (mean, camera)]
        return torch.cat([*ways, speed[None]]).log1p()

    def _coded(self, flow: Tensor) -> Tensor:
        histograms = self._histograms(flow).unflatten(0, (-1, MOMENTS))
        total = self.codes.new_zeros(WIDTH)
        for side, count in PATCHES.items():
            patches, energy = _strongest(histograms, side, count)
            x = (patches / (patches.sum((1, 3, 4), keepdim=True) + 1e-3)).sqrt().flatten(1)
            x = functional.normalize(x - x.mean(1, keepdim=True))
            total += energy / (energy.sum() + 1e-6) @ (x @ self.codes - THRESHOLD).relu()
        return total

    def _histograms(self, flow: Tensor) -> Tensor:
        """Of the flow and the gradients of its x and y: (fields, 3, DIRECTIONS, height, width)."""
        down, across = torch.gradient(flow, dim=(2, 3))
        vectors = torch.cat([flow[:, None], torch.stack([across, down], 2)], 1)
        length = vectors.square().sum(2, keepdim=True).sqrt()
        along = (self.directions @ vectors.flatten(3)).unflatten(3, flow.shape[2:])
        return along.sub_(length, alpha=math.cos(2 * math.pi / DIRECTIONS)).relu_()


def _without_camera(snippets: Tensor) -> tuple[Tensor, Tensor]:
    """Each moment's flow at half size, less its median; and that median."""
    moments = snippets.unflatten(1, (-1, FIELDS, 2)).flatten(0, 1).float().mean(1)
    flow = functional.avg_pool2d(moments, 2)
    median = flow.flatten(2).median(2).values
    return flow - median[..., None, None], median - 127.5


def _strongest(histograms: Tensor, side: int, count: int) -> tuple[Tensor, Tensor]:
    """The patches of 3 x 3 cells with the most motion boundary, and how much each has.

    Patches have the shape (count, MOMENTS, 3, DIRECTIONS, 9).
    """
    cells = functional.avg_pool2d(histograms.flatten(1, 3), side)
    patches = functional.unfold(cells, 3, padding=1).mT.flatten(0, 1)
    patches = patches.unflatten(1, (MOMENTS, 3, DIRECTIONS, 9))
    energy, order = patches[:, :, 1:].sum((1, 2, 3, 4)).topk(min(count, len(patches)))
    return patches[order], energy
