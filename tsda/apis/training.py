"""Train a config: from the user's data to a model file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tsda import ranks
from tsda.apis.options import PathLike, configured
from tsda.config import Config
from tsda.console import log
from tsda.datasets.clips import TrainingData, check_repeats, open_clips, open_pictures
from tsda.datasets.labels import class_numbers, source_classes
from tsda.datasets.listing import find_kind, list_entries
from tsda.engine.loop import Loop
from tsda.engine.run import MODEL_NAME, check_folder, complete_run
from tsda.engine.runtime import choose_runtime
from tsda.engine.stream import Stream
from tsda.errors import InputError, listed
from tsda.media.clip import Kind
from tsda.methods import find_method


def train(
    config: PathLike,
    *,
    source: PathLike | None = None,
    target: PathLike | None = None,
    work_dir: PathLike | None = None,
    seed: int | None = None,
    resume: bool = False,
    cfg_options: Mapping[str, Any] | None = None,
) -> Path:
    """Run the config file's experiment, and return the path of the model file."""
    file = configured(
        config, cfg_options, source=source, target=target, work_dir=work_dir, seed=seed
    )
    if "target" in file.options and "test_data" not in file.options:
        file.values["test_data"] = None  # The config's belongs to the config's target.
    data = file.values.get("source")
    kind = find_kind(Path(str(data))) if data else "video"
    cfg = file.resolve(kind)
    if ranks.LEADS:
        check_folder(Path(cfg.work_dir), resume)
    complete_run(prepare(cfg, kind), resume)
    return Path(cfg.work_dir, MODEL_NAME)


def prepare(cfg: Config, kind: Kind) -> Loop:
    """Whatever can fail quickly comes before extraction, which may take hours."""
    method, _ = find_method(cfg.method)
    if cfg.source is None or (cfg.target is None and method.uses_target):
        raise InputError(
            f"no {'target' if cfg.source else 'source'} data: give --source and --target"
        )
    if cfg.batch_size < 4 * ranks.WORLD:
        raise InputError(f"{ranks.WORLD} processes need a batch_size of {4 * ranks.WORLD} or more")
    runtime = choose_runtime(cfg.device, cfg.precision, cfg.workers)
    sources = list_entries(Path(cfg.source), kind)
    targets = list_entries(Path(cfg.target), kind) if cfg.target and method.uses_target else []
    classes = source_classes(Path(cfg.source), sources, cfg.rename_classes)
    labels = class_numbers(Path(cfg.source), sources, classes, cfg.rename_classes)
    if empty := [classes[k] for k in sorted(set(range(len(classes))) - set(labels))]:
        log.warning(
            f"These classes have no source clip; do its labels count from 0?{listed(empty)}"
        )

    # Flow trains first, on RGB's selection.
    streams = [Stream(modality, cfg, len(classes), runtime) for modality in sorted(cfg.streams)]
    if streams[0].method.teacher in ("other", "average") and len(streams) != 2:
        why = ": images have no flow, so use SPCAN" if kind == "image" else ""
        raise InputError(f"{cfg.method['type']} needs two streams, RGB and flow{why}")

    if kind == "image":
        clips, extraction = open_pictures(sources + targets), None
    else:
        clips, extraction = open_clips(sources + targets, cfg.streams, cfg.extraction)
    check_repeats(sources, clips[: len(sources)])
    check_repeats(targets, clips[len(sources) :])
    # Ordered by content, so that neither folders nor the order of a list can steer training.
    labelled = sorted(zip(clips, labels, strict=False), key=lambda c: (c[0].identity, c[1]))
    unlabelled = sorted(clips[len(sources) :], key=lambda clip: clip.identity)
    source, labels = [clip for clip, _ in labelled], [label for _, label in labelled]
    return Loop(streams, TrainingData(classes, source, labels, unlabelled, extraction), cfg)
