"""The models that a finished run has made, and the one that the user gets."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from tsda.config import Config, EncoderConfig
from tsda.engine.job import Job
from tsda.engine.stream import build_network
from tsda.evaluation.metrics import fuse
from tsda.media.clip import Modality
from tsda.models.model_file import Card, Model, StreamCard
from tsda.models.probe import Head, Probe
from tsda.models.tsn import TSN
from tsda.recipes.guard import Choice, choose_networks


class Outcome(NamedTuple):
    model: Model
    candidates: dict[str, Model]  # A recipe's, in the order of their making.
    choice: Choice | None  # The guard's.


def conclude(job: Job) -> Outcome:
    networks = {stream.modality: stream.network for stream in reversed(job.streams)}
    if job.frozen is None:
        return Outcome(_as_model(job, networks, {}), {}, None)
    choice = job.frozen.choice
    candidates = {n: _as_model(job, {}, own.heads) for n, own in job.frozen.candidates.items()}
    if job.loop:
        votes = job.loop.votes()
        candidates["fine_tuned"] = _as_model(job, networks, job.frozen.with_votes(votes).heads)
        fused = fuse({name: own.numpy() for name, own in votes.items()}, job.config.test.fusion)
        teacher = job.frozen.candidates[choice.name].labels
        choice = choose_networks(choice, teacher, torch.from_numpy(fused))
    return Outcome(candidates[choice.name], candidates, choice)


def untrained(job: Job) -> Model:
    """The run's networks as they started."""
    assert isinstance(job.config, Config)
    networks = {}
    for stream in job.streams:
        stream.seed_torch(epoch=0)
        networks[stream.modality] = build_network(
            stream.modality, job.config, len(job.data.classes)
        )
    return _as_model(job, networks, {})


def _as_model(job: Job, networks: dict[Modality, TSN], heads: Mapping[Modality, Head]) -> Model:
    cfg, frozen = job.config, job.config.frozen
    parts: dict[str, Any] = {}
    if networks and isinstance(cfg, Config):
        parts["inputs"] = cfg.inputs.model_dump()
        parts["streams"] = {
            modality: StreamCard(
                backbone=cfg.model.backbone,
                length=network.length,
                bottleneck=job.streams[0].method.bottleneck,
                normalisation=network.normalisation,
            )
            for modality, network in networks.items()
        }
    if heads and frozen:
        parts["frozen"] = frozen.model_dump(include=set(EncoderConfig.model_fields))
    if "flow" in cfg.modalities:
        parts["rates"] = job.data.rates
    card = Card(classes=job.data.classes, extraction=job.data.extraction, test=cfg.test, **parts)
    return Model(card, networks, {m: Probe(job.encoders[m], head) for m, head in heads.items()})
