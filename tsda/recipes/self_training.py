"""Let the encoders' heads teach each other on one site. docs/recipes.md gives the reasons."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor

from tsda.models.fusion import fuse
from tsda.recipes.census import Census
from tsda.recipes.ridge import Extension
from tsda.recipes.space import centred
from tsda.recipes.unknown import Bar, Expected, set_bar

TARGET_WEIGHT = 1.5  # Of a sure target clip in the last round. A source clip has 1.
ANCHOR = 0.15  # The source-only model's share in the labels.
BIAS_VARIANCE = 0.5  # Of what a new domain adds to a class's logit.


def self_train(
    extensions: Mapping[str, Extension],
    source_only: Tensor,
    census: Census,
    weights: Tensor,
    trust: Mapping[str, float],
    judges: Mapping[str, float],
    expected: Expected,
    strength: float,
    rounds: int,
) -> tuple[dict[str, Tensor], Bar]:
    """Each encoder's solution, and the bar for a model that moves to them by `strength`.

    `trust` fuses the encoders for the labels, and `judges` for whether a clip is known.
    """
    clips, classes = source_only.shape
    scores = {name: own.base_scores for name, own in extensions.items()}
    untaught = fuse(scores, judges)
    bar = set_bar(untaught, census.shares, census.unknown, weights, expected, first=True)
    unknown = bar.unknown(untaught)
    # Class counts say more about a bias the more clips there are, and the surer the shares.
    pull = BIAS_VARIANCE / (BIAS_VARIANCE + classes / weights.sum() + census.unevenness)
    labels, solutions = torch.zeros(clips, classes), {}
    for done in range(rounds):
        sharpness = 2 * math.log(classes + 1) * 2 ** (done / rounds) / bar.level
        logits = sharpness * fuse(scores, trust).lerp(source_only, ANCHOR) + census.shares.log()
        guesses = _pulled(logits, weights * (1 - unknown) + 1e-4, census.shares, pull)
        labels = (labels + guesses) / 2 if done else guesses
        # An unknown clip is taught no class, which lowers the scores of the clips like it.
        wanted = centred(labels) * (1 - unknown[:, None])
        sureness = labels.amax(1) * (1 - unknown) + unknown
        importance = TARGET_WEIGHT * (done + 1) / rounds * sureness * weights
        for name, extension in extensions.items():
            solutions[name], scores[name] = extension.fit(wanted, importance)
        judged = untaught.lerp(fuse(scores, judges), strength)
        bar = set_bar(judged, census.shares, unknown, weights, expected)
        unknown = bar.unknown(judged)
    return solutions, bar


def _pulled(logits: Tensor, weights: Tensor, shares: Tensor, pull: Tensor) -> Tensor:
    """Probabilities that lean to these shares: unbalanced Sinkhorn (Chizat et al., 2018)."""
    bias = torch.zeros_like(shares)
    for _ in range(20):
        found = weights @ (logits + bias).softmax(1) / weights.sum()
        bias = pull * (bias + (shares + 1e-9).log() - (found + 1e-6).log())
    return (logits + bias).softmax(1)
