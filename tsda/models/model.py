"""A model: named members, and their fusion. Training, testing, predicting and export all use it."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tsda.config import TestingConfig
from tsda.errors import InputError
from tsda.media.clip import Clip, Modality
from tsda.models.card import Card, NetworkCard
from tsda.models.fusion import fuse
from tsda.models.members import EncoderMember, Member, NetworkMember
from tsda.runtime import Runtime

Logits = dict[str, Tensor]  # A row per clip: for each member by its name, and then "fused".


class Model:
    def __init__(self, card: Card, modules: Mapping[str, Any]) -> None:
        """`modules` has a TSN, or a dict of an `encoder` and a `head`, for each member."""
        self.card, self.modules = card, modules
        self.members: list[Member] = []
        for name, own in card.members.items():
            if isinstance(own, NetworkCard):
                self.members.append(NetworkMember(name, own, modules[name], card.test))
            else:
                self.members.append(EncoderMember(name, **modules[name]))
        self.reads: dict[str, Modality] = {m.name: m.reader.modality for m in self.members}
        self.weights = {name: card.test.weight(name) for name in self.reads}

    def under(self, protocol: TestingConfig) -> "Model":
        return Model(self.card.model_copy(update={"test": protocol}), self.modules)

    def has_features_of(self, other: "Model") -> bool:
        return [own.body for own in self.members] == [own.body for own in other.members]

    @torch.no_grad()
    def logits(self, features: Sequence[Tensor]) -> Logits:
        """From each member's features."""
        by_name: dict[str, list[Tensor]] = {name: [] for name in self.weights}
        for member, rows in zip(self.members, features, strict=True):
            by_name[member.name].append(member.logits(rows))
        logits = {name: torch.stack(own).mean(0) for name, own in by_name.items()}
        return logits | {"fused": fuse(logits, self.weights)}

    def log_probabilities(self, logits: Logits) -> Logits:
        """The fused ones are those of the members' weighted mean: the sum would be too sure."""
        scaled = logits | {"fused": logits["fused"] / sum(self.weights.values())}
        return {name: own.log_softmax(1) for name, own in scaled.items()}


class Scorer:
    """A model made ready to run on a device."""

    def __init__(self, model: Model, runtime: Runtime, cached: bool = False) -> None:
        self._extractors = [member.extractor(runtime, cached) for member in model.members]

    def features(self, clips: Sequence[Clip]) -> list[Tensor]:
        features = [extract(clips) for extract in self._extractors]
        for rows in features:
            for clip, is_finite in zip(clips, rows.isfinite().all(1), strict=True):
                if not is_finite:
                    raise InputError(f"the model's scores for {clip.path} are not finite")
        return features
