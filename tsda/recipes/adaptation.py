"""A recipe's steps in order: from the source and each site's clips to the model's heads."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import torch

from tsda.config import SelfTrainingConfig
from tsda.models.fusion import fuse
from tsda.models.head import Head
from tsda.recipes.census import Census, take_census
from tsda.recipes.guard import Grounds, weigh
from tsda.recipes.ridge import Extension, taught
from tsda.recipes.scenes import copy_weights
from tsda.recipes.self_training import self_train
from tsda.recipes.source import Clips, Source
from tsda.recipes.space import Space, as_rows, usual
from tsda.recipes.unknown import Expected

CANDIDATES = "source_only", "aligned"  # Kept beside the model, to compare it with.
TAUGHT = 0.8  # The most that the self-trained heads count. The centred ones have the rest.
LEAST_CARRY = 0.1
LEAST_CONFIDENCE = 0.3  # The factor on the logits where nothing carries over.

Heads = dict[str, Head]  # By encoder.


class Adaptation(NamedTuple):
    heads: Heads
    candidates: dict[str, Heads]
    screens: Heads  # The largest of their summed scores is the log odds that a clip is known.
    grounds: list[Grounds]  # For each site.
    least_change: float  # A clip with less is blank or frozen, and so unknown.


def adapt(
    source: Source,
    sites: Sequence[Clips],
    fusion: Mapping[str, float],
    config: SelfTrainingConfig,
    empties: Sequence[Clips] = (),
) -> Adaptation:
    """Each site is adapted to by itself, so none can harm another.

    `empties` has for each site some clips in which nothing moves, or none.
    """
    heads, plain, aligned, screens, grounds = [], [], [], [], []
    for clips, empty in zip_longest(sites, empties):
        site = _Site(source, clips, empty, fusion, config)
        heads.append({name: site.head(name) for name in source.spaces})
        plain.append({name: site.source_head(name, centred=False) for name in source.spaces})
        aligned.append({name: site.source_head(name, centred=True) for name in source.spaces})
        screens.append({name: site.screen(name) for name in source.spaces})
        grounds.append(site.grounds)
    candidates = {"source_only": _joined(plain), "aligned": _joined(aligned)}
    return Adaptation(_joined(heads), candidates, _joined(screens), grounds, source.least_change)


def _joined(each: Sequence[Heads]) -> Heads:
    return {name: Head.joined([heads[name] for heads in each]) for name in each[0]}


class _Site:
    """The guard's strength scales every step away from the source-only model."""

    def __init__(
        self,
        source: Source,
        clips: Clips,
        empty: Clips | None,
        fusion: Mapping[str, float],
        config: SelfTrainingConfig,
    ) -> None:
        spaces, lively = source.spaces, source.lively(clips)
        clips = clips.take(lively) if lively.any() else clips
        self._source, self._fusion = source, fusion
        placed = {name: space.place(clips.features[name]) for name, space in spaces.items()}
        scenes = clips.scenes()
        weights = copy_weights(scenes, placed.values())
        belonging = math.prod(spaces[name].belonging(rows) for name, rows in placed.items())
        strays = 1 - float((weights * belonging).sum() / weights.sum())
        weights = weights * belonging
        census = take_census(spaces, placed, weights)
        carry = dict(zip(spaces, census.carry.tolist(), strict=True))

        skill = {name: space.skill if config.trust else 1 for name, space in spaces.items()}
        self._source_trust = _summing_to_one({n: fusion[n] * skill[n] for n in spaces})
        self._sharpness = source.sharpness(self._source_trust)
        self._carry = sum(self._source_trust[name] * carry[name] for name in spaces)
        self.grounds = weigh(
            self._carry, census.shares * (weights @ (1 - census.unknown)) * lively.any()
        )
        strength = self.grounds.strength
        here = {n: skill[n] * max(carry[n], LEAST_CARRY) ** (strength / 2) for n in spaces}
        self._trust = _summing_to_one({n: fusion[n] * here[n] for n in spaces})
        self._judges = _summing_to_one(here)

        # The shift is what the class shares do not explain. An unknown clip is of no class.
        mean = weights / weights.sum()
        unknown = float(mean @ census.unknown)
        shares = census.shares * (1 - unknown)
        self._shifts, extensions, plain_scores = {}, {}, {}
        bases = {name: space.fit for name, space in spaces.items()}
        for name, space in spaces.items():
            target = placed[name]
            self._shifts[name] = strength * (mean @ target - shares @ space.class_means)
            if empty and empty.size:
                rows = as_rows(space.place(usual(empty.features[name])) - self._shifts[name])
                bases[name] = taught(space.fit, rows, source.nothing.expand(len(rows), -1))
            extensions[name] = Extension(bases[name], as_rows(target - self._shifts[name]), scenes)
            plain_scores[name] = as_rows(target) @ space.fit.solution
        solutions, self._bar = self_train(
            extensions,
            fuse(plain_scores, self._source_trust),
            census,
            weights,
            self._trust,
            self._judges,
            _expected(spaces, self._judges, census, unknown + strays),
            TAUGHT * strength,
            config.rounds,
        )
        self._solutions = {
            name: base.solution.lerp(solutions[name], TAUGHT * strength)
            for name, base in bases.items()
        }

    def source_head(self, name: str, centred: bool) -> Head:
        solution = self._gain(name, self._source_trust) * self._source.spaces[name].fit.solution
        return self._source.head(name, self._shifts[name] * centred, solution)

    def head(self, name: str) -> Head:
        gain = self._gain(name, self._trust) * max(self._carry, LEAST_CONFIDENCE)
        return self._source.head(name, self._shifts[name], gain * self._solutions[name])

    def screen(self, name: str) -> Head:
        solution = self._solutions[name] * self._bar.gains
        solution[-1] += self._bar.offset
        return self._source.head(name, self._shifts[name], self._judges[name] * solution)

    def _gain(self, name: str, trust: Mapping[str, float]) -> float:
        """From ridge scores to logits, whose mean by the fusion's weights is the model's."""
        return self._sharpness * trust[name] * sum(self._fusion.values()) / self._fusion[name]


def _expected(
    spaces: Mapping[str, Space], weights: Mapping[str, float], census: Census, unknown: float
) -> Expected:
    kept = 1 - 1 / len(census.shares)  # Of a score's signal and variance, once scores sum to 0.
    signals = torch.tensor([kept * weights[name] * own.signal for name, own in spaces.items()])
    noises = torch.tensor([weights[name] * own.noise for name, own in spaces.items()])
    noise = math.sqrt(kept * noises.square() @ census.noise)
    return Expected(float(signals.sum()), float(signals @ census.carry), noise, unknown)


def _summing_to_one(weights: Mapping[str, float]) -> dict[str, float]:
    return {name: weight / sum(weights.values()) for name, weight in weights.items()}
