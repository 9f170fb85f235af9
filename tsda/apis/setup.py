"""The quick first steps of a run, which `train` and `check` share."""

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tsda import ranks
from tsda.config import RunConfig, data_paths
from tsda.console import log
from tsda.datasets.entry import Entry
from tsda.datasets.gathering import gather_source, gather_target, list_parts
from tsda.datasets.labels import unknown_classes
from tsda.datasets.listing import exists
from tsda.datasets.sites import site_names
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.media.store import Extraction
from tsda.runs.folder import begun_with
from tsda.runtime import choose_runtime
from tsda.trainers import Trainer, trainer_for


class Domains(NamedTuple):
    sources: list[Entry]
    targets: list[Entry]
    classes: list[str]
    labels: list[int]  # Of the sources.
    slips: list[str]  # Faults in their names.
    sites: list[str]  # Of the targets.


def list_domains(cfg: RunConfig, kind: Kind) -> Domains:
    uses_target = trainer_for(cfg).uses_target(cfg)
    if cfg.source is None or (uses_target and cfg.target is None):
        raise InputError(
            f"no {'target' if cfg.source else 'source'} data: give --source and --target"
        )
    parts = list_parts(data_paths(cfg.source), kind, "source")
    # A source-only run shows its target in the verdict, but can do without one.
    wanted = [path for path in data_paths(cfg.target) if uses_target or exists(path)]
    target_parts = list_parts(wanted, kind, "target")
    targets = gather_target(target_parts)
    sources, classes, labels, slips = gather_source(parts, cfg.rename_classes, _names(targets))
    if empty := [classes[k] for k in sorted(set(range(len(classes))) - set(labels))]:
        log.warning(
            f"These classes have no source clip; do its labels count from 0?{listed(empty)}"
        )
    sites = site_names(target_parts, classes, cfg.rename_classes)
    return Domains(sources, targets, classes, labels, slips, [sites[entry] for entry in targets])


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


def build_trainer(
    cfg: RunConfig, kind: Kind, classes: int, options: Collection[str] = ()
) -> Trainer:
    """`options` are the keys that the call has overridden."""
    if cfg.tensorboard and not find_spec("tensorboard"):
        raise InputError("tensorboard=True needs a package: pip install tensorboard")
    runtime = choose_runtime(cfg.device, cfg.precision, cfg.workers)
    begun = ranks.from_leader(begun_with(Path(cfg.work_dir)) if ranks.LEADS else None)
    earlier = begun.get("extraction")
    if earlier and not earlier.get("fps") and not any("fps" in key for key in options):
        # It took frames as they came, as every run with clips of format 1 did, and goes on so.
        stated = cfg.extraction.model_dump(exclude_unset=True, exclude={"fps", "brighten"})
        extraction = Extraction.check(earlier | stated, cfg.work_dir)
        cfg = cfg.model_copy(update={"extraction": extraction})
    return trainer_for(cfg)(cfg, kind, classes, runtime, begun)
