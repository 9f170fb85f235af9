"""Frozen features of RGB: a pretrained network's, averaged over a clip's frames."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from tsda.datasets.snippets import SnippetReader
from tsda.errors import InputError
from tsda.models.encoder import Encoder

BRIGHT_ENOUGH = 0.4  # A darker clip is raised to about this mean, by a gamma curve.


class AppearanceEncoder(Encoder):
    mean: Tensor
    std: Tensor

    def __init__(self, name: str, pretrained: str | None, size: int, snippets: int) -> None:
        from tsda.models.timm_backbone import load_timm  # Seconds to import.

        super().__init__(SnippetReader("rgb", 1, snippets, size, size))
        self.model, self.size = load_timm(name, pretrained, size).eval(), size
        colour = self.model.pretrained_cfg
        self.register_buffer("mean", torch.tensor(colour["mean"]).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(colour["std"]).view(3, 1, 1))
        try:
            with torch.no_grad():
                self.width = self.model(torch.zeros(1, 3, size, size)).shape[1]
        except (AssertionError, RuntimeError, ValueError) as error:
            raise InputError(f"{name} at {size} px does not run ({error})") from None

    def forward(self, clips: list[Tensor]) -> Tensor:
        frames = torch.cat([self._prepared(clip) for clip in clips])
        features = self.model(frames.contiguous(memory_format=torch.channels_last))
        return features.float().unflatten(0, (len(clips), -1)).mean(1)

    def _prepared(self, frames: Tensor) -> Tensor:
        """The whole frame, squeezed into a square: the action may be at its edge."""
        size = self.size, self.size
        x = functional.interpolate(frames / 255, size, mode="bilinear", antialias=True)
        gamma = math.log(BRIGHT_ENOUGH) / x.mean().clamp(1e-3, BRIGHT_ENOUGH).log()
        return (x**gamma - self.mean) / self.std
