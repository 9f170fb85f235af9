"""One encoder's features of the source: the fit to them, and how well it does on other scenes."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from tsda.recipes.ridge import ridge
from tsda.recipes.scenes import Scenes

PENALTY = 0.3
LEAST_SIGNAL = 0.1  # Of a ridge score, which is 1 for a sure class. One clip a class shows none.
LEAST_NOISE = 0.25  # Of the signal. No target is as clean as some sources.
# A clip is a stray if it lies so many times as far out in its site as the source's outer clips do.
MAYBE_STRAY, SURELY_STRAY = 1.3, 1.6
OUTER = 0.95  # A quantile.
LEAST_BELONGING = 1e-4


def centred(scores: Tensor) -> Tensor:
    return scores - scores.mean(1, keepdim=True)


def as_rows(features: Tensor) -> Tensor:
    """Of length 1, with a constant for the bias."""
    return functional.pad(functional.normalize(features), (0, 1), value=1)


def _remoteness(features: Tensor) -> Tensor:
    """Each clip's distance from the middle of the nearer half of the clips, against the median."""
    distances = (features - features.mean(0)).norm(dim=1)
    for _ in range(3):
        distances = (features - features[distances <= distances.median()].mean(0)).norm(dim=1)
    return distances / distances.median().clamp(min=1e-6)


def usual(features: Tensor) -> Tensor:
    """The half of the clips that are most like each other."""
    return features[_remoteness(features) <= 1]


class Space:
    def __init__(
        self, features: Tensor, one_hot: Tensor, weights: Tensor, scenes: Scenes, scale: Tensor
    ) -> None:
        """Each feature is multiplied by its `scale`. Every class has a clip."""
        weighted = one_hot * weights[:, None]
        averaging, wanted = (weighted / weighted.sum(0)).T, centred(one_hot)
        self.scale, self.centre = scale, (averaging @ features).mean(0) * scale
        source = self.place(features)
        self._reach = _remoteness(source).quantile(OUTER).clamp(min=1)
        self.class_means = averaging @ source
        self.length = source.norm(dim=1).mean().clamp(min=1e-6)
        self.spread = (source - one_hot @ self.class_means).square().sum(1).mean()  # In a class.
        alike = averaging.sum(0) * weights.sum() / one_hot.shape[1]  # Each class weighs the same.
        self.fit = ridge(as_rows(source), wanted, alike, PENALTY, scenes)
        held_out = self.fit.held_out
        self.error = float((held_out.argmax(1) != one_hot.argmax(1)).float().mean())

        # How far a held-out clip's own class stands out, and what else its scores hold.
        self.signal = max(float((held_out * wanted).sum() / wanted.square().sum()), LEAST_SIGNAL)
        ideal = self.signal * centred(torch.eye(one_hot.shape[1]))
        self.typical_scores = (averaging @ held_out + ideal) / 2  # Of each class.
        self.noise = self._deviation(held_out - one_hot @ self.typical_scores)
        # Its weight in the best sum of scores whose errors are independent.
        self.skill = self.signal / self._deviation(held_out - one_hot @ ideal) ** 2

    def _deviation(self, errors: Tensor) -> float:
        """Of one score. A clip's scores sum to 0."""
        length = float(errors.square().sum(1).mean().sqrt())
        return max(length, LEAST_NOISE * self.signal) / math.sqrt(errors.shape[1] - 1)

    def belonging(self, placed: Tensor) -> Tensor:
        """From 1 for a clip like the others of its site, to nearly 0 for one from elsewhere."""
        room = SURELY_STRAY - _remoteness(placed) / self._reach
        return (room / (SURELY_STRAY - MAYBE_STRAY)).clamp(LEAST_BELONGING, 1)

    def place(self, features: Tensor) -> Tensor:
        """Scaled, and as seen from the source's centre."""
        return features * self.scale - self.centre


def best_space(
    features: Tensor, one_hot: Tensor, weights: Tensor, scenes: Scenes, optional: int
) -> Space:
    """The last `optional` features rarely carry over to another domain.

    They count, as much as all the others, only where they more than halve a large error.
    """
    sizes = [features.shape[1] - optional, optional]

    def with_gain(gain: float) -> Space:
        scale = torch.tensor([1.0, gain]).repeat_interleave(torch.tensor(sizes))
        return Space(features, one_hot, weights, scenes, scale)

    plain = with_gain(0)
    if not optional or plain.error < 0.1:
        return plain
    usual, extra = (float(part.sum().sqrt()) for part in features.var(0).split(sizes))
    whole = with_gain(max(usual, 1e-3) / max(extra, 1e-3))
    return whole if whole.error < plain.error / 2 else plain
