"""How bytes become a network's input. It belongs to the weights, and travels with them."""

from collections.abc import Sequence
from typing import Self

from pydantic import PositiveFloat

from tsda.schema import Schema


class Normalisation(Schema):
    """(byte - mean) / std. Colour values are in the network's own channel order."""

    bgr: bool
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    flow_mean: float
    flow_std: PositiveFloat

    @classmethod
    def from_unit_range(cls, mean: Sequence[float], std: Sequence[float]) -> Self:
        """For weights trained on RGB in [0, 1]; flow follows TSN's rule for such weights."""
        return cls(
            bgr=False,
            mean=(255 * mean[0], 255 * mean[1], 255 * mean[2]),
            std=(255 * std[0], 255 * std[1], 255 * std[2]),
            flow_mean=127.5,
            flow_std=255 * sum(std) / 3,
        )


IMAGENET = Normalisation.from_unit_range((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CAFFE = Normalisation(bgr=True, mean=(104, 117, 128), std=(1, 1, 1), flow_mean=128, flow_std=1)
SYMMETRIC = Normalisation.from_unit_range((0.5,) * 3, (0.5,) * 3)
