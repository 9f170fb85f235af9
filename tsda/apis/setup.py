"""The quick first steps of a run, which `train` and `check` share."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch

from tsda import ranks
from tsda.config import Config, RunConfig, data_paths
from tsda.console import log
from tsda.datasets.entry import Entry
from tsda.datasets.gathering import gather_source, gather_target, list_parts
from tsda.datasets.labels import unknown_classes
from tsda.datasets.listing import exists
from tsda.engine.runtime import Runtime
from tsda.engine.stream import Stream
from tsda.errors import InputError, listed
from tsda.media.clip import Kind, Modality
from tsda.methods import find_method
from tsda.models.encoder import Encoder
from tsda.models.probe import build_encoder


class Domains(NamedTuple):
    sources: list[Entry]
    targets: list[Entry]
    classes: list[str]
    labels: list[int]  # Of the sources.
    slips: list[str]  # Faults in their names.


def uses_target(cfg: RunConfig) -> bool:
    return not isinstance(cfg, Config) or find_method(cfg.method)[0].uses_target


def list_domains(cfg: RunConfig, kind: Kind) -> Domains:
    if cfg.source is None or (uses_target(cfg) and cfg.target is None):
        raise InputError(
            f"no {'target' if cfg.source else 'source'} data: give --source and --target"
        )
    parts = list_parts(data_paths(cfg.source), kind, "source")
    # A source-only run shows its target in the verdict, but can do without one.
    wanted = [path for path in data_paths(cfg.target) if uses_target(cfg) or exists(path)]
    targets = gather_target(list_parts(wanted, kind, "target"))
    sources, classes, labels, slips = gather_source(parts, cfg.rename_classes, _names(targets))
    if empty := [classes[k] for k in sorted(set(range(len(classes))) - set(labels))]:
        log.warning(
            f"These classes have no source clip; do its labels count from 0?{listed(empty)}"
        )
    return Domains(sources, targets, classes, labels, slips)


def _names(entries: list[Entry]) -> set[str]:
    return {entry.label for entry in entries if isinstance(entry.label, str)}


def strange_classes(cfg: RunConfig, domains: Domains) -> list[str]:
    """The target's names that are no class, if others are: else its folders mean something else."""
    names = _names(domains.targets)
    strange = unknown_classes(names, domains.classes, cfg.rename_classes)
    if 0 < len(strange) < len(names):
        advice = "--cfg-options rename_classes.THEIRS=OURS maps one"
        return [f"the source lacks these classes of the target ({advice}):{listed(strange)}"]
    return []


def same_clips(source: Mapping[Path, str], other: Mapping[Path, str], name: str) -> list[str]:
    """Both map paths to identities."""
    labelled = {identity: path for path, identity in source.items()}
    pairs = [f"{labelled[same]} and {path}" for path, same in other.items() if same in labelled]
    text = f"the {name} holds {len(pairs)} of the source's clips, which flatters any score on it:"
    return [text + listed(pairs, 5)] if pairs else []


def build_parts(
    cfg: RunConfig, kind: Kind, classes: int, runtime: Runtime
) -> tuple[list[Stream], dict[Modality, Encoder]]:
    """The networks that train, and the frozen encoders, with their weights."""
    if cfg.tensorboard and not find_spec("tensorboard"):
        raise InputError("tensorboard=True needs a package: pip install tensorboard")
    streams, encoders = [], {}
    if isinstance(cfg, Config):
        if cfg.batch_size < 4 * ranks.WORLD:
            raise InputError(
                f"{ranks.WORLD} processes need a batch_size of {4 * ranks.WORLD} or more"
            )
        # Flow trains first, on RGB's selection.
        streams = [Stream(modality, cfg, classes, runtime) for modality in sorted(cfg.streams)]
        name, teacher = cfg.method["type"], streams[0].method.teacher
        if teacher in ("other", "average") and len(streams) != 2:
            why = ": images have no flow, so use SPCAN" if kind == "image" else ""
            raise InputError(f"{name} needs two streams, RGB and flow{why}")
        if (teacher == "frozen") != bool(cfg.frozen):
            raise InputError(f"{name} {'takes no' if cfg.frozen else 'needs'} `frozen` features")
    if cfg.frozen:
        torch.manual_seed(cfg.seed)  # For an encoder without pretrained weights.
        for modality in cfg.frozen.streams:
            encoders[modality] = build_encoder(modality, cfg.frozen, cfg.frozen.pretrained)
    return streams, encoders
