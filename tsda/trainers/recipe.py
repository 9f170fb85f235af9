"""Fit heads on the encoders' features, and let the guard choose among them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.nn import ModuleDict, functional

from tsda import ranks
from tsda.config import RecipeConfig
from tsda.datasets.clips import TrainingData
from tsda.encoders import Encoder, build_encoder
from tsda.encoders.features import cached_features, require_working
from tsda.errors import InputError
from tsda.media.clip import Clip, Kind
from tsda.media.store import Extraction
from tsda.models.card import Card, EncoderCard
from tsda.models.model import Model
from tsda.recipes.guard import Choice, choose
from tsda.recipes.self_training import CANDIDATES, Candidate, SelfTraining
from tsda.recipes.space import best_space
from tsda.runtime import Runtime
from tsda.trainers.base import Result, Trainer
from tsda.weights import weights_digest


class RecipeTrainer(Trainer):
    config: RecipeConfig
    candidates = CANDIDATES
    survey_clips = 3000  # Their features are in the cache.

    def __init__(
        self, config: Any, kind: Kind, classes: int, runtime: Runtime, begun: Mapping[str, Any]
    ) -> None:
        config.test.require_weights_of(config.all_encoders())
        torch.manual_seed(config.seed)  # For an encoder without pretrained weights.
        self.encoders = {name: build_encoder(name, e) for name, e in config.all_encoders().items()}
        for name, encoder in self.encoders.items():
            if kind == "image" and encoder.reader.modality == "flow":
                raise InputError(f"encoders.{name} reads flow, and images have none")
            require_working(name, encoder)
        extraction = _sized_for(self.encoders.values(), config.extraction)
        self.config, self.runtime = config.model_copy(update={"extraction": extraction}), runtime
        self.title, self.survey_protocol = (
            f"Self-training on {', '.join(self.encoders)}",
            config.test,
        )
        self.modalities = {encoder.reader.modality for encoder in self.encoders.values()}

    def settings(self) -> dict[str, Any]:
        return self.config.model_dump(include={"test": {"fusion"}})

    def disk_bytes(self) -> int:
        return sum(t.nbytes for own in self.encoders.values() for t in own.state_dict().values())

    def result(self, data: TrainingData) -> Result:
        def extract(clips: Sequence[Clip]) -> dict[str, torch.Tensor]:
            return {n: cached_features(e, self.runtime, clips) for n, e in self.encoders.items()}

        features = ranks.sharded_rows(extract, data.source + data.target)
        candidates, choice = ranks.from_leader(self._fit(features, data) if ranks.LEADS else None)
        card = Card(
            members={name: EncoderCard(encoder=own.entry()) for name, own in self.encoders.items()},
            test=self.config.test,
            encoders_sha256=weights_digest(*self.encoders.values()),
            **data.facts(self.modalities),
        )
        models = {}
        for name, candidate in candidates.items():
            parts = {
                n: {"encoder": e, "head": candidate.heads[n]} for n, e in self.encoders.items()
            }
            models[name] = Model(card, {n: ModuleDict(own) for n, own in parts.items()})
        return Result(models[choice.name], models["source_only"], models, choice)

    def _fit(
        self, features: Mapping[str, torch.Tensor], data: TrainingData
    ) -> tuple[dict[str, Candidate], Choice]:
        one_hot = functional.one_hot(torch.tensor(data.labels), len(data.classes)).float()
        spaces = {}
        for name, rows in features.items():
            source, target = rows.split([len(data.source), len(data.target)])
            spaces[name] = best_space(source, one_hot, target, self.encoders[name].optional)
        weights = {name: self.config.test.weight(name) for name in spaces}
        reads = {name: encoder.reader.modality for name, encoder in self.encoders.items()}
        training = SelfTraining(spaces, one_hot.any(0), weights, self.config.self_training)
        candidates = training.candidates()
        return candidates, choose(candidates, training.weights, reads)


def _sized_for(encoders: Iterable[Encoder], stated: Extraction) -> Extraction:
    """Unless the config gives a size: frames and flow as large as any encoder reads them."""
    if "size" in stated.model_fields_set:
        return stated
    readers = [encoder.reader for encoder in encoders]
    size = max(reader.short_side for reader in readers)
    flow_size = max((r.short_side for r in readers if r.modality == "flow"), default=size)
    smaller = {"flow_size": stated.flow_size or flow_size} if flow_size < size else {}
    return stated.model_copy(update={"size": size, **smaller})
