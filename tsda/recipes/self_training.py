"""Adapt linear heads on frozen features. docs/recipes.md gives the steps and their reasons."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tsda.config import SelfTrainingConfig
from tsda.media.clip import Modality
from tsda.models.probe import Head
from tsda.recipes.ridge import Fit
from tsda.recipes.view import View, centred

TARGET_WEIGHT = 3  # Of a sure target clip in the last round. A source clip has 1.


class Prior(NamedTuple):
    """What is assumed of the target's class shares."""

    from_source_only: bool  # The first guess is the source-only model's; or else even shares.
    levelling: float  # A class at an even share has its prior divided by 1 + this.
    pull: float  # How firmly the labels are held to the prior, from 0 to 1.


PRIORS = {"balanced": Prior(False, 1, 0.9), "skewed": Prior(True, 0.05, 0.5)}


class Candidate(NamedTuple):
    heads: dict[Modality, Head]
    scores: dict[Modality, Tensor]  # Of each target clip, by heads that were not fitted to it.
    labels: Tensor  # (target clips, classes): its belief.


class SelfTraining:
    def __init__(
        self,
        views: Mapping[Modality, View],
        known: Tensor,
        fusion: Mapping[Modality, float],
        config: SelfTrainingConfig,
    ) -> None:
        """`known` tells the classes that have source clips."""
        self.views, self.known, self.config = views, known, config
        self.sharpness = 2 * math.log(len(self.known) + 1)
        best = max(view.skill for view in self.views.values())
        self.trust = {n: v.skill / best if config.trust else 1 for n, v in self.views.items()}
        total = sum(fusion[name] for name in views)
        self.fusion = {name: weight / total for name, weight in fusion.items()}

    def candidates(self) -> dict[str, Candidate]:
        trained = {name: self.self_trained(prior, {}) for name, prior in PRIORS.items()}
        return {"source_only": self.source_only(), "aligned": self.aligned(), **trained}

    def source_only(self) -> Candidate:
        return self._unfitted({name: view.source_centre for name, view in self.views.items()})

    def aligned(self, shares: Tensor | None = None) -> Candidate:
        """The source's heads on centred features: for these class shares, or for even ones."""
        shares = self.known / self.known.sum() if shares is None else shares
        return self._unfitted({name: view.centre(shares) for name, view in self.views.items()})

    def self_trained(self, prior: Prior, votes: Mapping[Modality, Tensor]) -> Candidate:
        """`votes` are the logits of other networks, which have a say in every round's labels."""
        shares = self.known / self.known.sum()
        if prior.from_source_only:
            first = self.source_only().labels.argmax(1)
            shares = self._shares(functional.one_hot(first, len(shares)), prior)
        current = self.aligned(shares)
        for done in range(self.config.rounds):
            progress = (done + 1) / self.config.rounds
            logits = self._fused(current.scores, votes)
            logits *= self.sharpness * 2 ** (done / self.config.rounds) / _top(logits)
            labels = _pulled(logits, shares, prior.pull)
            labels = (labels + current.labels) / 2 if done else labels
            shares = self._shares(labels, prior)
            current = self._fitted(labels, shares, TARGET_WEIGHT * progress * labels.amax(1))
        return current

    def _shares(self, labels: Tensor, prior: Prior) -> Tensor:
        """Large classes are drawn towards even. One that nothing resembles may fade away."""
        shares = (labels.sum(0) + 1) / (len(labels) + labels.shape[1])
        shares = self.known * shares / (1 + prior.levelling * self.known.sum() * shares)
        return shares / shares.sum()

    def _unfitted(self, centres: Mapping[Modality, Tensor]) -> Candidate:
        heads, scores = {}, {}
        for name, view in self.views.items():
            heads[name] = self._head(name, centres[name], view.source_fit)
            rows = functional.normalize(view.target - centres[name])
            scores[name] = rows @ view.source_fit.weight + view.source_fit.bias
        return Candidate(heads, scores, self._fused(scores, {}).softmax(1))

    def _fitted(self, labels: Tensor, shares: Tensor, weights: Tensor) -> Candidate:
        heads, scores = {}, {}
        for name, view in self.views.items():
            centre = view.centre(shares)
            rows = functional.normalize(view.target - centre)
            _, fit = view.ridge.fit(rows, centred(labels), weights)
            heads[name], scores[name] = self._head(name, centre, fit), fit.held_out
        return Candidate(heads, scores, labels)

    def _gain(self, name: Modality) -> float:
        """From ridge scores, about 1 for a sure class, to logits."""
        return 2 * self.sharpness * self.trust[name]

    def _head(self, name: Modality, centre: Tensor, fit: Fit) -> Head:
        gain = self._gain(name)
        return Head(self.views[name].scale, centre, gain * fit.weight, gain * fit.bias)

    def _fused(self, scores: Mapping[Modality, Tensor], votes: Mapping[Modality, Tensor]) -> Tensor:
        parts = [self.fusion[name] * self._gain(name) * own for name, own in scores.items()]
        parts += [self.fusion[name] * centred(own) for name, own in votes.items()]
        return torch.stack(parts).sum(0)


def _top(logits: Tensor) -> Tensor:
    return centred(logits).amax(1).mean().clamp(min=1e-6)


def _pulled(logits: Tensor, shares: Tensor, pull: float) -> Tensor:
    """Probabilities that lean to these shares: unbalanced Sinkhorn (Chizat et al., 2018)."""
    bias = torch.zeros_like(shares)
    for _ in range(20):
        found = (logits + bias).softmax(1).mean(0)
        bias = pull * (bias + (shares + 1e-9).log() - (found + 1e-6).log())
    return (logits + bias).softmax(1)
