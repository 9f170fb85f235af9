"""The quick first steps of a run, which `train` and `check` share."""

from collections.abc import Collection, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tsda import ranks
from tsda.apis.options import refuse_both
from tsda.config import RunConfig, data_paths
from tsda.console import log
from tsda.datasets.background import with_pieces
from tsda.datasets.entry import Entry
from tsda.datasets.gathering import gather_source, gather_target, is_uneventful, list_parts
from tsda.datasets.labels import unknown_classes
from tsda.datasets.listing import exists
from tsda.datasets.outlines import outlines
from tsda.datasets.sites import site_names
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.media.store import Extraction
from tsda.runs.folder import begun_with
from tsda.runtime import choose_runtime
from tsda.trainers import Trainer, trainer_for


class Domains(NamedTuple):
    sources: list[Entry]
    targets: list[Entry]  # Clips, or whole recordings.
    classes: list[str]
    labels: list[int]  # Of the sources.
    slips: list[str]  # Faults in their names.
    sites: list[str]  # Of the targets.
    given: int  # So many sources are the user's own. The others are pieces of its recordings.
    window: float | None  # The length of those.


def list_domains(cfg: RunConfig, kind: Kind) -> Domains:
    uses_target, unlabelled = trainer_for(cfg).uses_target(cfg), cfg.target or cfg.recordings
    if cfg.source is None:
        raise InputError("no source data: give --source and --target")
    if uses_target and not unlabelled:
        raise InputError("no target data: give --source and --target, or --recordings")
    refuse_both(cfg.target, cfg.recordings)
    parts = list_parts(data_paths(cfg.source), kind, "source")
    # A source-only run shows its target in the verdict, but can do without one.
    wanted = [path for path in data_paths(unlabelled) if uses_target or exists(path)]
    target_parts = list_parts(wanted, kind, "target")
    if cfg.recordings:
        target_parts = [(data, _whole(entries)) for data, entries in target_parts]
    targets = gather_target(target_parts)
    outlines(targets)
    given = gather_source(parts, cfg.rename_classes, _names(targets))
    uneventful = [entry for _, entries in parts for entry in entries if is_uneventful(entry)]
    (sources, classes, labels, slips), window = with_pieces(given, uneventful, bool(cfg.recordings))
    if empty := [classes[k] for k in sorted(set(range(len(classes))) - set(labels))]:
        log.warning(
            f"These classes have no source clip; do its labels count from 0?{listed(empty)}"
        )
    names = site_names(target_parts, classes, cfg.rename_classes)
    sites = [names[entry] for entry in targets]
    return Domains(sources, targets, classes, labels, slips, sites, len(given.entries), window)


def _whole(entries: list[Entry]) -> list[Entry]:
    """Each file once, without what a table says about it."""
    return [Entry(path, None, str(path)) for path in dict.fromkeys(own.path for own in entries)]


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
