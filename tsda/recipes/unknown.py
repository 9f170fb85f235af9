"""How high a clip must score for some class, to count as known."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from tsda.recipes.census import UNKNOWN_NOISE

CLEARANCE = 0.3  # The share of the way from an unknown clip's best score to a known one's.
DEVIATIONS = 1.4  # Of the noise, by which the bar stays under a known clip's.
FIRST_RISE = 1.3  # Known clips that fall under the first bar get over it as their class is learnt.
WIDTH = 0.06  # Of the doubtful zone, against a known clip's best score.
UNKNOWN_SHARES = 0.05, 0.6  # The least and the most that are expected.
# No more of the target is called unknown than the census's share times the one, plus the other.
SPARE_FACTOR, SPARE_SHARE = 1.5, 0.04
CLASS_LEVELS = 0.3, 1.5
PRIOR_CLIPS = 4  # The source's word on the levels counts as much as so many target clips.
LEAST_LEVEL = 0.5  # Of the source's signal, or a target of no class at all would set its own level.


class Expected(NamedTuple):
    """Of the fused scores."""

    signal: float  # A known clip's best, in the source.
    carried: float  # What is left of it in the target.
    noise: float
    unknown: float  # The share of the target, by the census.

    def height(self, classes: int) -> float:
        """Of the bar, against a known clip's best score. Where scores say little, it is low."""
        noise = self.noise / max(self.carried, 1e-6)
        unknown = UNKNOWN_NOISE * noise * math.sqrt(2 * math.log(classes))  # The best of so many.
        return max(min(unknown + CLEARANCE * (1 - unknown), 1 - DEVIATIONS * noise), 0)


class Bar(NamedTuple):
    """The log odds that a clip is known are the largest of `scores * gains + offset`."""

    gains: Tensor
    offset: Tensor
    level: Tensor  # The usual best score of a known clip.

    def unknown(self, scores: Tensor) -> Tensor:
        return 1 - ((scores * self.gains).amax(1) + self.offset).sigmoid()


def set_bar(
    scores: Tensor,
    shares: Tensor,
    unknown: Tensor,
    weights: Tensor,
    expected: Expected,
    first: bool = False,
) -> Bar:
    """From the target's held-out scores, and the last belief in each clip's being unknown."""
    known = weights * (1 - unknown) + 1e-6
    experience = known.sum() / (known.sum() + PRIOR_CLIPS)
    level = experience * known @ scores.amax(1) / known.sum() + (1 - experience) * expected.carried
    level = level.clamp(min=LEAST_LEVEL * expected.signal)
    gains = 1 / (WIDTH * level * _class_levels(scores, shares, (1 - unknown).sum()) ** experience)
    height = expected.height(len(shares)) * weights.sum() / (weights.sum() + 1)
    if first:
        return Bar(gains, -FIRST_RISE * height / WIDTH, level)
    share = (weights @ unknown / weights.sum()).clamp(*UNKNOWN_SHARES)
    most = min(SPARE_SHARE + SPARE_FACTOR * expected.unknown, 1)
    lowest_known = (scores * gains).amax(1).quantile(most)
    return Bar(gains, -torch.minimum(height / WIDTH + share.logit(), lowest_known), level)


def _class_levels(scores: Tensor, shares: Tensor, clips: Tensor) -> Tensor:
    """How high each class's best clips score, against those of all classes.

    A class that looks different in the target scores low throughout, and is not unknown for that.
    """
    counts = (shares * clips).clamp(1, len(scores))
    among_best = (counts - torch.arange(len(scores))[:, None]).clamp(0, 1)
    sums = (among_best * scores.sort(0, descending=True).values).sum(0)
    overall = (shares @ (sums / counts)).clamp(min=1e-6)
    return ((sums / overall + 1) / (counts + 1)).clamp(*CLASS_LEVELS)
