"""Train a config: from the user's data to a model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tsda import ranks
from tsda.apis.options import PathLike, Paths, configured, resolved
from tsda.apis.setup import build_parts, list_domains, same_clips, strange_classes, uses_target
from tsda.cache import leased
from tsda.config import Config, RunConfig
from tsda.config_file import saved_values
from tsda.console import log
from tsda.datasets.clips import TrainingData, check_repeats, identities, open_clips, rates_of
from tsda.engine.job import Job
from tsda.engine.run import CHECKPOINT_NAME, check_folder, complete_run
from tsda.engine.runtime import Runtime, choose_runtime
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.memory import memory_advice
from tsda.models.model_file import MODEL_NAME
from tsda.shipped import DEFAULT_CONFIG, SAVED_NAME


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
    complete_run(prepare(cfg, kind, any("fps" in key for key in file.options)), resume)
    return Path(cfg.work_dir, MODEL_NAME)


def prepare(cfg: RunConfig, kind: Kind, fps_is_asked: bool = False) -> Job:
    """Whatever can fail quickly comes before extraction, which may take hours."""
    listing = list_domains(cfg, kind)
    sources, targets, classes = listing.sources, listing.targets, listing.classes
    if listing.slips:
        raise InputError("\n".join(listing.slips))
    for fault in strange_classes(cfg, listing):
        log.warning(f"Warning: {fault}")
    runtime = choose_runtime(cfg.device, cfg.precision, cfg.workers)
    if isinstance(cfg, Config) and cfg.gpu_epoch_size and _sized_for_gpu(cfg, runtime):
        cfg = cfg.model_copy(update={"epoch_size": cfg.gpu_epoch_size})
    if not fps_is_asked and ranks.from_leader(_began_untimed(cfg)):
        cfg = cfg.model_copy(update={"extraction": cfg.extraction.timed(None)})
    streams, encoders = build_parts(cfg, kind, len(classes), runtime)

    clips, extraction = open_clips(sources + targets, cfg.modalities, cfg.extraction)
    sides = identities(sources, clips[: len(sources)]), identities(targets, clips[len(sources) :])
    for side in sides:
        check_repeats(side)
    for fault in same_clips(*sides, "target"):
        log.warning(f"Warning: {fault}")
    # Ordered by content, so that neither folders nor the order of a list can steer training.
    labelled = sorted(zip(clips, listing.labels, strict=False), key=lambda c: (c[0].identity, c[1]))
    target = sorted(clips[len(sources) :], key=lambda clip: clip.identity)
    source, labels = [clip for clip, _ in labelled], [label for _, label in labelled]
    data = TrainingData(classes, source, labels, target if uses_target(cfg) else [], extraction)
    _warn_of_other_rates(data)
    return Job(cfg, data, runtime, streams, encoders, target)


def _warn_of_other_rates(data: TrainingData) -> None:
    clips, learnt = data.source + data.target, data.rates
    far = [
        f"{getattr(clip, 'video', None) or clip.path}: {rates}"
        for clip, rates in zip(clips, rates_of(clips), strict=True)
        if learnt and rates and not learnt.covers(rates)
    ]
    if learnt and far:
        log.warning(
            f"Warning: this run takes frames as they come. The source has {learnt.fps:.3g} fps, so "
            f"the motion of {len(far)} clips will look too fast or too slow in training. To "
            f"measure it in time, give --cfg-options extraction.fps=25:{listed(far, 5)}"
        )


def _began_untimed(cfg: RunConfig) -> bool:
    """A resumed run that took frames as they came goes on doing so, as all of format 1 did."""
    folder = Path(cfg.work_dir)
    if not ((folder / CHECKPOINT_NAME).exists() and (folder / SAVED_NAME).exists()):
        return False
    return not saved_values(folder / SAVED_NAME).get("extraction", {}).get("fps")


def _sized_for_gpu(cfg: Config, runtime: Runtime) -> bool:
    """A resumed run keeps the length that it began with, on whatever device."""
    folder, on_gpu = Path(cfg.work_dir), runtime.device.type == "cuda"
    if (folder / CHECKPOINT_NAME).exists() and (folder / SAVED_NAME).exists():
        on_gpu = saved_values(folder / SAVED_NAME).get("epoch_size") == cfg.gpu_epoch_size
    return ranks.from_leader(on_gpu)
