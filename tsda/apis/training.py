"""Train a config: from the user's data to a model file."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tsda import ranks
from tsda.apis.options import PathLike, Paths, configured, resolved
from tsda.apis.setup import Domains, build_trainer, list_domains, same_clips, strange_classes
from tsda.cache import leased
from tsda.config import RunConfig
from tsda.console import log
from tsda.datasets.background import is_background
from tsda.datasets.clips import TrainingData, check_repeats, identities, open_clips, rates_of
from tsda.datasets.habits import Habits
from tsda.datasets.sites import group_sites
from tsda.datasets.untrimmed import find_untrimmed
from tsda.errors import InputError, listed
from tsda.events.scanning import recorded_sites
from tsda.media.clip import Clip, Kind
from tsda.media.frames import USUAL_FPS
from tsda.media.store import StoredClip
from tsda.media.timing import NEAR
from tsda.memory import memory_advice
from tsda.models.model_file import MODEL_NAME
from tsda.runs.folder import check_folder
from tsda.runs.run import complete_run
from tsda.shipped import DEFAULT_CONFIG
from tsda.trainers import Trainer


@memory_advice()
@leased()
def train(
    config: PathLike = DEFAULT_CONFIG,
    *,
    source: Paths | None = None,
    target: Paths | None = None,
    recordings: Paths | None = None,
    work_dir: PathLike | None = None,
    seed: int | None = None,
    resume: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> Path:
    """Run the experiment of a config, given by path or by name. Returns the model file's path."""
    data = {"source": source, "target": target, "recordings": recordings}
    file = configured(config, cfg_options, **data, work_dir=work_dir, seed=seed)
    cfg, kind = resolved(file)
    if ranks.LEADS:
        check_folder(cfg, resume)
    complete_run(*prepare(cfg, kind, file.options), resume)
    return Path(cfg.work_dir, MODEL_NAME)


def prepare(
    cfg: RunConfig, kind: Kind, options: Collection[str] = ()
) -> tuple[Trainer, TrainingData]:
    """Whatever can fail quickly comes before extraction, which may take hours."""
    listing = list_domains(cfg, kind)
    sources, targets = listing.sources, listing.targets
    if listing.slips:
        raise InputError("\n".join(listing.slips))
    for fault in strange_classes(cfg, listing):
        log.warning(f"Warning: {fault}")
    if not cfg.recordings and (untrimmed := find_untrimmed(sources, targets)):
        if untrimmed.is_certain:
            raise InputError(untrimmed.advice)
        log.warning(f"Warning: {untrimmed.advice}")
    trainer = build_trainer(cfg, kind, len(listing.classes), options)

    trimmed = [] if cfg.recordings else targets
    clips, extraction = open_clips(sources + trimmed, trainer.modalities, trainer.config.extraction)
    source, target = clips[: len(sources)], clips[len(sources) :]
    sides = identities(sources, source), identities(trimmed, target)
    for side in sides:
        check_repeats(side)
    for fault in same_clips(*sides, "target"):
        log.warning(f"Warning: {fault}")
    habits = _habits(listing, source) if extraction else None
    if cfg.recordings and extraction and habits:
        sites = recorded_sites(targets, listing.sites, trainer.modalities, extraction, habits)
        target = [clip for site in sites for clip in site.clips]
    else:
        sites = group_sites(target, listing.sites, {})
    # Ordered by content, so that neither folders nor the order of a list can steer training.
    labelled = sorted(zip(source, listing.labels, strict=True), key=lambda c: (c[0].identity, c[1]))
    target = sorted(target, key=lambda clip: clip.identity)
    source, labels = [clip for clip, _ in labelled], [label for _, label in labelled]
    data = TrainingData(listing.classes, source, labels, [], extraction, habits=habits)
    if trainer.uses_target(cfg):
        data = replace(data, target=target, sites=sites)
    else:
        data = replace(data, only_surveyed=target)
    _warn_of_other_rates(data)
    return trainer, data


def _habits(listing: Domains, source: Sequence[Clip]) -> Habits:
    events = defaultdict(list)
    given = zip(source[: listing.given], listing.labels, strict=False)
    for clip, label in sorted(given, key=lambda pair: (pair[1], pair[0].identity)):
        if isinstance(clip, StoredClip) and not is_background(listing.classes[label]):
            events[listing.classes[label]].append(clip)
    return (
        Habits.of(events, listing.window, any(map(is_background, listing.classes)))
        if events
        else Habits()
    )


def _warn_of_other_rates(data: TrainingData) -> None:
    clips, learnt = data.source + data.target, data.rates
    all_rates = rates_of(clips)
    far = [
        f"{getattr(clip, 'video', None) or clip.path}: {rates}"
        for clip, rates in zip(clips, all_rates, strict=True)
        if learnt and rates and not learnt.covers(rates)
    ]
    timeless = all_rates.count(None)
    if learnt and timeless and not 1 / NEAR <= learnt.fps / USUAL_FPS <= NEAR:
        log.warning(
            f"Warning: {timeless} clips have no times, and are taken to have the others' "
            f"{learnt.fps:.3g} fps. If they do not, give their videos in their place"
        )
    if learnt and far:
        log.warning(
            f"Warning: this run takes frames as they come. The source has {learnt.fps:.3g} fps, so "
            f"the motion of {len(far)} clips will look too fast or too slow in training. To "
            f"measure it in time, give --cfg-options extraction.fps=25:{listed(far, 5)}"
        )
