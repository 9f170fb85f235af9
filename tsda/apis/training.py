"""Train a config: from the user's data to a model file."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from tsda import ranks
from tsda.apis.options import PathLike, Paths, configured, resolved
from tsda.apis.setup import build_trainer, list_domains, same_clips, strange_classes
from tsda.cache import leased
from tsda.config import RunConfig
from tsda.console import log
from tsda.datasets.clips import TrainingData, check_repeats, identities, open_clips, rates_of
from tsda.datasets.sites import group_sites
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.media.frames import USUAL_FPS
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
    work_dir: PathLike | None = None,
    seed: int | None = None,
    resume: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> Path:
    """Run the experiment of a config, given by path or by name. Returns the model file's path."""
    file = configured(
        config, cfg_options, source=source, target=target, work_dir=work_dir, seed=seed
    )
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
    trainer = build_trainer(cfg, kind, len(listing.classes), options)

    clips, extraction = open_clips(sources + targets, trainer.modalities, trainer.config.extraction)
    sides = identities(sources, clips[: len(sources)]), identities(targets, clips[len(sources) :])
    for side in sides:
        check_repeats(side)
    for fault in same_clips(*sides, "target"):
        log.warning(f"Warning: {fault}")
    # Ordered by content, so that neither folders nor the order of a list can steer training.
    labelled = sorted(zip(clips, listing.labels, strict=False), key=lambda c: (c[0].identity, c[1]))
    target = sorted(clips[len(sources) :], key=lambda clip: clip.identity)
    source, labels = [clip for clip, _ in labelled], [label for _, label in labelled]
    if trainer.uses_target(cfg):
        sites = group_sites(clips[len(sources) :], listing.sites)
        data = TrainingData(listing.classes, source, labels, target, extraction, sites=sites)
    else:
        data = TrainingData(listing.classes, source, labels, [], extraction, only_surveyed=target)
    _warn_of_other_rates(data)
    return trainer, data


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
