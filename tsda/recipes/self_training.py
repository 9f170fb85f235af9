"""Adapt linear heads on fixed features. docs/recipes.md gives the steps and their reasons."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tsda.config import SelfTrainingConfig
from tsda.models.fusion import fuse
from tsda.models.head import Head
from tsda.recipes.ridge import Fit
from tsda.recipes.space import Space, centred

TARGET_WEIGHT = 3  # Of a sure target clip in the last round. A source clip has 1.


class Prior(NamedTuple):
    """What is assumed of the target's class shares."""

    from_source_only: bool  # The first guess is the source-only model's; or else even shares.
    levelling: float  # A class at an even share has its prior divided by 1 + this.
    pull: float  # How firmly the labels are held to the prior, from 0 to 1.


PRIORS = {"balanced": Prior(False, 1, 0.9), "skewed": Prior(True, 0.05, 0.5)}
CANDIDATES = "source_only", "aligned", *PRIORS


class Candidate(NamedTuple):
    heads: dict[str, Head]
    scores: dict[str, Tensor]  # Of each target clip, by heads that were not fitted to it.
    probabilities: Tensor  # (target clips, classes)


class SelfTraining:
    def __init__(
        self,
        spaces: Mapping[str, Space],
        known: Tensor,
        fusion: Mapping[str, float],
        config: SelfTrainingConfig,
    ) -> None:
        """`known` tells the classes that have source clips."""
        self.spaces, self.known, self.config = spaces, known, config
        self.sharpness = 2 * math.log(len(self.known) + 1)
        best = max(space.skill for space in self.spaces.values())
        self.trust = {n: v.skill / best if config.trust else 1 for n, v in self.spaces.items()}
        total = sum(fusion[name] for name in spaces)
        self.weights = {name: fusion[name] / total * self._gain(name) for name in spaces}

    def candidates(self) -> dict[str, Candidate]:
        trained = {name: self.self_trained(prior) for name, prior in PRIORS.items()}
        return {"source_only": self.source_only(), "aligned": self.aligned(), **trained}

    def source_only(self) -> Candidate:
        return self._unfitted({name: space.source_centre for name, space in self.spaces.items()})

    def aligned(self, shares: Tensor | None = None) -> Candidate:
        """The source's heads on centred features: for these class shares, or for even ones."""
        shares = self.known / self.known.sum() if shares is None else shares
        return self._unfitted({name: space.centre(shares) for name, space in self.spaces.items()})

    def self_trained(self, prior: Prior) -> Candidate:
        shares = self.known / self.known.sum()
        if prior.from_source_only:
            first = self.source_only().probabilities.argmax(1)
            shares = self._shares(functional.one_hot(first, len(shares)), prior)
        current = self.aligned(shares)
        for done in range(self.config.rounds):
            progress = (done + 1) / self.config.rounds
            logits = fuse(current.scores, self.weights)
            logits *= self.sharpness * 2 ** (done / self.config.rounds) / _top(logits)
            labels = _pulled(logits, shares, prior.pull)
            labels = (labels + current.probabilities) / 2 if done else labels
            shares = self._shares(labels, prior)
            current = self._fitted(labels, shares, TARGET_WEIGHT * progress * labels.amax(1))
        return current

    def _shares(self, labels: Tensor, prior: Prior) -> Tensor:
        """Large classes are drawn towards even. One that nothing resembles may fade away."""
        shares = (labels.sum(0) + 1) / (len(labels) + labels.shape[1])
        shares = self.known * shares / (1 + prior.levelling * self.known.sum() * shares)
        return shares / shares.sum()

    def _unfitted(self, centres: Mapping[str, Tensor]) -> Candidate:
        heads, scores = {}, {}
        for name, space in self.spaces.items():
            heads[name] = self._head(name, centres[name], space.source_fit)
            rows = functional.normalize(space.target - centres[name])
            scores[name] = rows @ space.source_fit.weight + space.source_fit.bias
        return Candidate(heads, scores, fuse(scores, self.weights).softmax(1))

    def _fitted(self, labels: Tensor, shares: Tensor, weights: Tensor) -> Candidate:
        heads, scores = {}, {}
        for name, space in self.spaces.items():
            centre = space.centre(shares)
            rows = functional.normalize(space.target - centre)
            _, fit = space.ridge.fit(rows, centred(labels), weights)
            heads[name], scores[name] = self._head(name, centre, fit), fit.held_out
        return Candidate(heads, scores, labels)

    def _gain(self, name: str) -> float:
        """From ridge scores, about 1 for a sure class, to logits."""
        return 2 * self.sharpness * self.trust[name]

    def _head(self, name: str, centre: Tensor, fit: Fit) -> Head:
        gain = self._gain(name)
        return Head(self.spaces[name].scale, centre, gain * fit.weight, gain * fit.bias)


def _top(logits: Tensor) -> Tensor:
    return centred(logits).amax(1).mean().clamp(min=1e-6)


def _pulled(logits: Tensor, shares: Tensor, pull: float) -> Tensor:
    """Probabilities that lean to these shares: unbalanced Sinkhorn (Chizat et al., 2018)."""
    bias = torch.zeros_like(shares)
    for _ in range(20):
        found = (logits + bias).softmax(1).mean(0)
        bias = pull * (bias + (shares + 1e-9).log() - (found + 1e-6).log())
    return (logits + bias).softmax(1)
