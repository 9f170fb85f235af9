"""iCAN (Zhang et al., 2018): CAN, plus confident target clips whose domain cannot be told."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from tsda.datasets.batches import Selection, picks
from tsda.methods.base import METHODS, Teacher
from tsda.methods.can import CAN, MOMENTUM
from tsda.methods.schedule import Course, Progress
from tsda.models.tsn import TSN

LEAST_WEIGHT = 0.5
DECAY = 3e-4


@METHODS.register_module()
class ICAN(CAN):
    teacher: Teacher = "self"
    z: Tensor  # How narrow the window round d = 0.5 is.
    z_velocity: Tensor

    def __init__(self, network: TSN, options: CAN.Options) -> None:
        super().__init__(network, options)
        self.register_buffer("z", torch.tensor(1, dtype=torch.float64))
        self.register_buffer("z_velocity", torch.tensor(0, dtype=torch.float64))

    def select(
        self, scores: Mapping[str, Tensor], accuracies: Sequence[float], course: Course
    ) -> Selection:
        confidence, labels = scores["probabilities"].max(1)
        distance = (200 * (scores["source"].double() - 0.5)) ** 4
        weights = self._weights(distance)
        passed = (confidence >= threshold(accuracies[-1])) & (weights > LEAST_WEIGHT)
        chosen = passed.nonzero()[:, 0]

        p = (len(accuracies) - course.stage1_epochs) / (course.epochs - course.stage1_epochs)
        rate = 200 * course.lr * course.sources / len(labels) * Progress(p, 2, 1).rate_factor
        for start in range(0, len(chosen), course.half):
            rows = chosen[start : start + course.half]
            self._descend_z(distance[rows], -confidence[rows].log(), rate)
        return Selection(picks(chosen, labels, weights))

    def _weights(self, distance: Tensor) -> Tensor:
        return (1.3 - self.z.item() * distance).clamp(min=LEAST_WEIGHT)

    def _descend_z(self, distance: Tensor, cross_entropy: Tensor, rate: float) -> None:
        """One step of SGD on the mean of w * CE, with the network frozen."""
        unclamped = self._weights(distance) > LEAST_WEIGHT
        gradient = -(distance * cross_entropy * unclamped).mean().item() + DECAY * self.z
        self.z_velocity = MOMENTUM * self.z_velocity + gradient
        self.z = self.z - rate * self.z_velocity

    def report(self) -> dict[str, list[float]]:
        return super().report() | {"z": [self.z.item()]}


def threshold(accuracy: float) -> float:
    """The confidence that a clip needs, given the last epoch's training accuracy."""
    return 1 / (1 + math.exp(-2.4 * accuracy))
