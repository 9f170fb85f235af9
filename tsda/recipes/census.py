"""What a target is made of: its class shares, and the clips that are of no class.

A target's mean scores lean to a class either because that class is common, or because the domain
has shifted that way. One Gaussian mixture of the source-only scores weighs the two:

    a clip's scores = carry * its class's typical scores + shift + that class's drift + noise

All are in units of the source's noise, which a target's may exceed. One more component, typical of
no class, takes the unknown clips. Variational Bayes fits it under several assumptions, which are
averaged by their evidence.
"""

import math
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor
from torch.distributions import Dirichlet, kl_divergence
from torch.nn import functional

from tsda.recipes.space import Space

STEPS = 15
USUAL_CARRY, CARRY_DEVIATION = 0.8, 0.25
LEAST_SHIFT, MOST_SHIFT = 0.15, 10  # These four are standard deviations.
DRIFT = 0.85
UNKNOWN_NOISE = 1.3
NOISE_PRIOR = 10  # The source's word on the noise counts as much as so many of the target's scores.
NOISE_SLACK = 1.4  # Unknown clips may raise the variance by this factor, so it is not called noise.
FIRST_UNKNOWN = 0.3  # The share with which a fit starts that expects unknown clips.


class Shares(NamedTuple):
    """An assumption about the class shares."""

    evenness: float  # The concentration of a Dirichlet prior.
    log_prior: float
    starts: tuple[str, ...]


class Openness(NamedTuple):
    """An assumption about the share of unknown clips, as a Beta prior."""

    known: float
    unknown: float
    log_prior: float


SHARES = (
    Shares(0.15, 0, ("as_scored", "narrowed")),  # Few of the classes occur.
    Shares(1.5, 0, ("as_scored", "centred")),
    Shares(30, 5, ("centred",)),  # Nearly even.
)
CLOSED, OPEN = Openness(30, 0.3, 0), Openness(4, 2, -2)


class Census(NamedTuple):
    shares: Tensor  # Of the classes, among the clips that have one.
    unevenness: Tensor  # The variance that the prior expects of the logarithm of a share.
    unknown: Tensor  # Each clip's probability of being so.
    carry: Tensor  # For each encoder: 1 if the classes are as distinct as in the source.
    noise: Tensor  # For each encoder: its variance, against the source's.


class _Step(NamedTuple):
    """Of a fit, in one view."""

    likelihood: Tensor  # Its logarithm, of each clip in each component.
    carry: Tensor
    cost: Tensor  # Against the priors.
    noise: float  # The variance to assume in the next step.


class _View:
    """The part of the mixture that is about one encoder's scores."""

    def __init__(self, space: Space, target: Tensor, weights: Tensor) -> None:
        solution = space.fit.solution
        self.scores = (target @ solution[:-1] / space.length + solution[-1]) / space.noise
        self.typical = functional.pad(space.typical_scores / space.noise, (0, 0, 0, 1))
        self.variance = torch.ones(len(self.typical))
        self.variance[-1] = UNKNOWN_NOISE**2
        visible = _visible_shift(space, weights @ target / weights.sum())
        shift = (LEAST_SHIFT**2 + visible).clamp(max=MOST_SHIFT**2)
        self.covariance = shift + DRIFT**2 * torch.eye(len(self.typical))  # Of the components.
        self.precision = self.covariance.inverse()

    def fit(self, membership: Tensor, noise: float) -> _Step:
        variance = noise * self.variance
        dimensions, weights = self.scores.shape[1] - 1, membership / variance
        doubt = (self.precision + weights.sum(0).diag()).inverse()  # About the components' means.
        sums, pull = weights.T @ self.scores, self.precision @ self.typical
        following, firmness = doubt @ pull, CARRY_DEVIATION**-2
        carry = (following * sums).sum() + firmness * USUAL_CARRY
        carry = (carry / ((pull * (self.typical - following)).sum() + firmness)).clamp(min=0)
        means = doubt @ sums + carry * following

        squares = torch.cdist(self.scores, means).square() + dimensions * doubt.diag()
        likelihood = -(squares / variance + dimensions * variance.log()) / 2
        moved = means - carry * self.typical
        narrowing = (self.precision * doubt).sum() - len(doubt)
        narrowing += self.covariance.logdet() - doubt.logdet()
        cost = (moved * (self.precision @ moved)).sum() + dimensions * narrowing
        cost += firmness * (carry - USUAL_CARRY) ** 2
        cost += NOISE_PRIOR * (1 / noise + math.log(noise) - 1)

        found = (membership * squares / self.variance).sum() + NOISE_PRIOR
        found /= dimensions * membership.sum() + NOISE_PRIOR
        return _Step(likelihood, carry, cost / 2, max(float(found) / NOISE_SLACK, 1.0))

    def first_guess(self, scores: Tensor) -> Tensor:
        means = USUAL_CARRY * self.typical[:-1]
        return scores @ means.T - means.square().sum(1) / 2


def _visible_shift(space: Space, mean: Tensor) -> Tensor:
    """The square of the part that no class shares could explain, against a class's spread.

    The larger it is, the further the domain may also have shifted towards some class.
    """
    between = torch.linalg.qr(space.class_means[1:].T).Q
    return (mean - between @ (mean @ between)).square().sum() / (
        space.spread + space.length**2 / 100
    )


def take_census(
    spaces: Mapping[str, Space], target: Mapping[str, Tensor], weights: Tensor
) -> Census:
    """`target` is placed in each space. A clip counts for its weight."""
    views = [_View(space, target[name], weights) for name, space in spaces.items()]
    mean = weights / weights.sum()
    as_scored = torch.stack([view.first_guess(view.scores) for view in views]).sum(0)
    starts = {
        "as_scored": as_scored,
        "narrowed": as_scored + 3 * (mean @ as_scored.softmax(1) + 1e-9).log(),
        "centred": torch.stack([v.first_guess(v.scores - mean @ v.scores) for v in views]).sum(0),
    }
    fits, evidence = [], []
    for shares, openness in product(SHARES, (CLOSED, OPEN)):
        for start in shares.starts:
            census, bound = _fit(views, weights, starts[start], shares, openness)
            fits.append(census)
            evidence.append(
                bound + shares.log_prior + openness.log_prior - math.log(len(shares.starts))
            )
    belief = torch.stack(evidence).softmax(0)
    return Census(
        *(torch.tensordot(belief, torch.stack(own), 1) for own in zip(*fits, strict=True))
    )


def _fit(
    views: list[_View], weights: Tensor, logits: Tensor, shares: Shares, openness: Openness
) -> tuple[Census, Tensor]:
    """From first `logits` of the classes. It also returns a lower bound on the log evidence."""
    best = logits.amax(1, keepdim=True)
    unknown = (best.quantile(FIRST_UNKNOWN) - best).sigmoid() * (openness == OPEN)
    membership = torch.cat([logits.softmax(1) * (1 - unknown), unknown], 1)
    class_prior = torch.full((logits.shape[1],), float(shares.evenness))
    known_prior = torch.tensor([openness.known, openness.unknown], dtype=torch.float)
    noises = (1.0,) * len(views)
    for _ in range(STEPS):
        counted = membership * weights[:, None]
        steps = (view.fit(counted, noise) for view, noise in zip(views, noises, strict=True))
        likelihoods, carry, costs, noises = zip(*steps, strict=True)
        counts = counted.sum(0)
        classes = class_prior + counts[:-1]
        known = known_prior + torch.stack([counts[:-1].sum(), counts[-1]])
        log_known, log_unknown = _mean_log(known)
        log_shares = torch.cat([_mean_log(classes) + log_known, log_unknown[None]])
        joint = torch.stack(likelihoods).sum(0) + log_shares
        membership = joint.softmax(1)
    bound = weights @ joint.logsumexp(1) - sum(costs)
    for after, before in ((classes, class_prior), (known, known_prior)):
        bound -= kl_divergence(Dirichlet(after), Dirichlet(before))
    unevenness = torch.tensor(1 / max(shares.evenness, 1.5))
    of_encoders = torch.stack(carry), torch.tensor(noises)
    return Census(classes / classes.sum(), unevenness, membership[:, -1], *of_encoders), bound


def _mean_log(concentrations: Tensor) -> Tensor:
    """Of the shares, under a Dirichlet distribution."""
    return concentrations.digamma() - concentrations.sum().digamma()
