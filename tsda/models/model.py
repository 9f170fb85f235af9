"""A model: named members, and their fusion. Training, testing, predicting and export all use it."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from tsda.config import TestingConfig
from tsda.encoders.features import cached_features, features
from tsda.encoders.glance import changes, glance_beside
from tsda.errors import InputError
from tsda.media.clip import Clip, Modality
from tsda.models.card import Card, NetworkCard
from tsda.models.fusion import fuse
from tsda.models.head import Head
from tsda.models.members import EncoderMember, Member, NetworkMember
from tsda.runtime import Runtime

Logits = dict[str, Tensor]  # A row per clip: for each member by its name, and then "fused".
STILL_ODDS = 20.0  # The log odds that a blank or frozen clip is unknown.


class Model:
    def __init__(self, card: Card, modules: Mapping[str, Any]) -> None:
        """`modules` has a TSN for each member, or a dict of what an `EncoderMember` takes."""
        self.card, self.modules = card, modules
        self.members: list[Member] = []
        for name, own in card.members.items():
            if isinstance(own, NetworkCard):
                self.members.append(NetworkMember(name, own, modules[name], card.test))
            else:
                self.members.append(EncoderMember(name, **modules[name]))
        self.reads: dict[str, Modality] = {m.name: m.reader.modality for m in self.members}
        self.weights = {name: card.test.weight(name) for name in self.reads}
        self.glance = glance_beside(m.reader for m in self.members) if card.screen else None

    def under(self, protocol: TestingConfig) -> "Model":
        return Model(self.card.model_copy(update={"test": protocol}), self.modules)

    def has_features_of(self, other: "Model") -> bool:
        return [own.body for own in self.members] == [own.body for own in other.members]

    @torch.no_grad()
    def logits(self, features: Sequence[Tensor]) -> Logits:
        """From each member's features. Those of the `glance`, if it has one, come last."""
        sites = self.sites(features)
        by_name: dict[str, list[Tensor]] = {name: [] for name in self.weights}
        for member, rows in zip(self.members, features, strict=False):
            by_name[member.name].append(member.logits(rows, sites))
        logits = {name: torch.stack(own).mean(0) for name, own in by_name.items()}
        return logits | {"fused": fuse(logits, self.weights)}

    def sites(self, features: Sequence[Tensor]) -> Tensor:
        """For each clip, the number of the site that it is nearest to."""
        screens = self._screens(features)
        if not screens or len(screens[0][0].centre) == 1:
            return torch.zeros(features[0].shape[0], dtype=torch.long)
        distances = [(screen.distances(rows) + 1e-6).log() for screen, rows in screens]
        return torch.stack(distances).sum(0).argmin(1)

    @torch.no_grad()
    def unknown(self, features: Sequence[Tensor], may_rest: bool = False) -> Tensor | None:
        """The log odds that each clip is of none of the classes, if this model can tell.

        Unless it `may_rest`, one in which nothing changes surely is.
        """
        if self.card.screen is None:
            return None
        sites = self.sites(features)
        scores = [screen(rows, sites) for screen, rows in self._screens(features)]
        odds = -torch.stack(scores).sum(0).amax(1)
        if self.glance is None or may_rest:
            return odds
        is_still = changes(features[-1]) < self.card.screen.least_change
        return torch.where(is_still, odds.clamp(min=STILL_ODDS), odds)

    def _screens(self, features: Sequence[Tensor]) -> list[tuple[Head, Tensor]]:
        screens = []
        for member, rows in zip(self.members, features, strict=False):
            if isinstance(member, EncoderMember):
                member.require_width(rows)
                screens += [(member.screen, rows)] if member.screen else []
        return screens

    def log_probabilities(self, logits: Logits) -> Logits:
        """The fused ones are those of the members' weighted mean: the sum would be too sure."""
        scaled = logits | {"fused": logits["fused"] / sum(self.weights.values())}
        return {name: own.log_softmax(1) for name, own in scaled.items()}

    def confidence(self, logits: Logits) -> Tensor:
        """In each clip's likeliest class."""
        return self.log_probabilities(logits)["fused"].amax(1).exp()


class Scorer:
    """A model made ready to run on a device."""

    def __init__(self, model: Model, runtime: Runtime, cached: bool = False) -> None:
        self._extractors = [member.extractor(runtime, cached) for member in model.members]
        if model.glance:
            extract = cached_features if cached else features
            self._extractors.append(partial(extract, model.glance, runtime))

    def features(self, clips: Sequence[Clip]) -> list[Tensor]:
        found = [extract(clips) for extract in self._extractors]
        for rows in found:
            for clip, is_finite in zip(clips, rows.isfinite().all(1), strict=True):
                if not is_finite:
                    raise InputError(f"the model's scores for {clip.path} are not finite")
        return found
