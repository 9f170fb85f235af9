"""A linear classifier on an encoder's features, with a centre and weights for each site."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD_PARTS = "scale", "centre", "weight", "bias"


class Head(nn.Module):
    scale: Tensor  # (features,)
    centre: Tensor  # (sites, features)
    weight: Tensor  # (sites, features, classes)
    bias: Tensor  # (sites, classes)

    def __init__(self, scale: Tensor, centre: Tensor, weight: Tensor, bias: Tensor) -> None:
        super().__init__()
        for name, tensor in zip(HEAD_PARTS, (scale, centre, weight, bias), strict=True):
            self.register_buffer(name, tensor)

    @classmethod
    def joined(cls, heads: Sequence["Head"]) -> "Head":
        """One for all of their sites."""
        parts = (torch.cat([head.get_buffer(part) for head in heads]) for part in HEAD_PARTS[1:])
        return cls(heads[0].scale, *parts)

    def distances(self, features: Tensor) -> Tensor:
        """Of each clip from each site's centre."""
        return torch.stack([(features * self.scale - own).norm(dim=1) for own in self.centre], 1)

    def centred(self, features: Tensor, sites: Tensor) -> Tensor:
        return functional.normalize(features * self.scale - self.centre[sites])

    def forward(self, features: Tensor, sites: Tensor) -> Tensor:
        """`sites` has each clip's."""
        everywhere = self.centred(features, sites) @ self.weight + self.bias[:, None]
        return everywhere[sites, torch.arange(features.shape[0])]
