"""Fit heads on the encoders' features, for each site of the target."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch.nn import ModuleDict

from tsda import ranks
from tsda.config import RecipeConfig
from tsda.datasets.background import is_background
from tsda.datasets.clips import TrainingData
from tsda.encoders import Encoder, build_encoder
from tsda.encoders.features import cached_features, require_working
from tsda.encoders.glance import glance_beside
from tsda.errors import InputError
from tsda.media.clip import Clip, Kind
from tsda.media.store import Extraction
from tsda.models.card import Card, EncoderCard, ScreenCard
from tsda.models.model import Model
from tsda.recipes.adaptation import CANDIDATES, Adaptation, Heads, adapt
from tsda.recipes.source import Clips, Source
from tsda.runtime import Runtime
from tsda.trainers.base import Result, Trainer
from tsda.weights import weights_digest

GLANCE = ""  # Beside the encoders' names, none of which is empty.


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
        pairs = zip(data.source, data.labels, strict=True)
        labelled = {(clip.identity, label): clip for clip, label in pairs}  # Copies count once.
        labels = torch.tensor([label for _, label in labelled])
        if len(labels.unique()) < 2:
            raise InputError("a recipe needs source clips of two classes or more")
        groups = [list(labelled.values())]
        groups += [list(own) for site in data.sites for own in (site.clips, site.empty)]
        encoded = self.encode([clip for group in groups for clip in group])
        source, *others = map(encoded.take, torch.arange(encoded.size).split([*map(len, groups)]))
        adaptation = None
        if ranks.LEADS:
            learnt = self.learn(source, labels, data.classes)
            adaptation = self.adapt(learnt, others[::2], others[1::2])
        facts = data.facts(self.modalities)
        return self.assemble(
            ranks.from_leader(adaptation),
            encoders_sha256=weights_digest(*self.encoders.values()),
            **facts,
        )

    def encode(self, clips: Sequence[Clip]) -> Clips:
        encoders = dict(self.encoders)
        if glance := glance_beside(encoder.reader for encoder in encoders.values()):
            encoders[GLANCE] = glance

        def extract(own: Sequence[Clip]) -> dict[str, torch.Tensor]:
            return {name: cached_features(e, self.runtime, own) for name, e in encoders.items()}

        features = ranks.sharded_rows(extract, clips)
        glances = features.pop(GLANCE, None)
        return Clips(features, glances)

    def learn(self, clips: Clips, labels: torch.Tensor, classes: Sequence[str]) -> Source:
        optional = {name: encoder.optional for name, encoder in self.encoders.items()}
        background = next((k for k, name in enumerate(classes) if is_background(name)), None)
        return Source(clips, labels, len(classes), optional, background)

    def adapt(
        self, source: Source, sites: Sequence[Clips], empties: Sequence[Clips] = ()
    ) -> Adaptation:
        fusion = {name: self.config.test.weight(name) for name in self.encoders}
        return adapt(source, sites, fusion, self.config.self_training, empties)

    def assemble(self, adaptation: Adaptation, **facts: Any) -> Result:
        """`facts` are further keys of the card."""
        card = Card(
            members={name: EncoderCard(encoder=own.entry()) for name, own in self.encoders.items()},
            test=self.config.test,
            screen=ScreenCard(sites=len(adaptation.grounds), least_change=adaptation.least_change),
            **facts,
        )

        def model(heads: Heads) -> Model:
            modules = {}
            for name, encoder in self.encoders.items():
                parts = {
                    "encoder": encoder,
                    "head": heads[name],
                    "screen": adaptation.screens[name],
                }
                modules[name] = ModuleDict(parts)
            return Model(card, modules)

        candidates = {name: model(heads) for name, heads in adaptation.candidates.items()}
        return Result(
            model(adaptation.heads), candidates["source_only"], candidates, adaptation.grounds
        )


def _sized_for(encoders: Iterable[Encoder], stated: Extraction) -> Extraction:
    """Unless the config gives a size: frames and flow as large as any encoder reads them."""
    if "size" in stated.model_fields_set:
        return stated
    readers = [encoder.reader for encoder in encoders]
    size = max(reader.short_side for reader in readers)
    flow_size = max((r.short_side for r in readers if r.modality == "flow"), default=size)
    smaller = {"flow_size": stated.flow_size or flow_size} if flow_size < size else {}
    return stated.model_copy(update={"size": size, **smaller})
