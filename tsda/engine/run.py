"""A run in its work folder: what is written there, and when."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tsda import ranks
from tsda.config import Config
from tsda.config_file import SAVED_NAME, is_saved_config, save_config
from tsda.console import log, log_to, progress_bar
from tsda.datasets.clips import TrainingData
from tsda.engine.checkpoint import describe_run, load_checkpoint, save_checkpoint
from tsda.engine.loop import Loop
from tsda.engine.stream import Stream
from tsda.errors import InputError
from tsda.files import require_writable, sweep, write_text
from tsda.models.model_file import Card, Model, StreamCard, save_model

MODEL_NAME = "model.safetensors"
CHECKPOINT_NAME = "checkpoint.pt"


def check_folder(folder: Path, resume: bool) -> None:
    if (folder / CHECKPOINT_NAME).exists():
        if not resume:
            raise InputError(f"{folder} holds a run: continue it with --resume, or use --work-dir")
    elif (folder / MODEL_NAME).exists():
        raise InputError(f"{folder} holds a model and no checkpoint: choose another --work-dir")
    if (folder / SAVED_NAME).exists() and not is_saved_config(folder / SAVED_NAME):
        raise InputError(f"training would overwrite your {folder / SAVED_NAME}: use --work-dir")
    require_writable(folder)


def complete_run(loop: Loop, resume: bool) -> None:
    """Train the epochs that are left, and write whatever is missing."""
    folder = Path(loop.config.work_dir)
    if ranks.LEADS:
        try:
            with FileLock(folder / ".lock", blocking=False):
                check_folder(folder, resume)  # Again: extraction may have taken hours.
                sweep(folder)
                _lead(loop, folder, resume)
        except Timeout:
            raise InputError(f"{folder} is in use by another run: use --work-dir") from None
    else:
        load_checkpoint(
            folder / CHECKPOINT_NAME, describe_run(loop.config, loop.data), loop.streams
        )
        for epoch in range(loop.streams[0].epoch + 1, loop.epochs + 1):
            list(loop.run_epoch(epoch, lambda done: None))
    ranks.gather(None)  # No process goes on before the model is written.


def _lead(loop: Loop, folder: Path, resume: bool) -> None:
    streams, data, cfg = loop.streams, loop.data, loop.config
    run, checkpoint = describe_run(cfg, data), folder / CHECKPOINT_NAME
    records = load_checkpoint(checkpoint, run, streams)
    done = streams[0].epoch
    save_config(cfg.model_copy(update={"extraction": data.extraction or cfg.extraction}))
    with log_to(folder / "train.log"):
        log.info(
            f"{cfg.method['type']} on {streams[0].runtime}: {len(data.source)} source and "
            f"{len(data.target)} target clips, "
            f"{loop.epochs} epochs ({loop.course.stage1_epochs} in stage 1)"
        )
        counts = Counter(data.labels)
        log.info("Classes: " + ", ".join(f"{c} ({counts[k]})" for k, c in enumerate(data.classes)))
        if resume:
            log.info(
                f"Resuming after epoch {done}" if done else "No checkpoint: starting at epoch 1"
            )
        _run_epochs(loop, done, folder, run, records)
        if not (folder / MODEL_NAME).exists():
            save_model(_as_model(streams, data, cfg), folder / MODEL_NAME)
        log.info(f"Model: {folder / MODEL_NAME}")


def _run_epochs(
    loop: Loop, done: int, folder: Path, run: dict[str, Any], records: list[dict[str, Any]]
) -> None:
    def write_records() -> None:
        write_text(folder / "records.jsonl", "".join(json.dumps(r) + "\n" for r in records))

    write_records()
    with progress_bar("Training", loop.epochs, done) as advance:
        for epoch in range(done + 1, loop.epochs + 1):
            start = time.monotonic()
            for record in loop.run_epoch(epoch, advance):
                records.append(record)
                log.info(_describe(record, loop.epochs))
            save_checkpoint(folder / CHECKPOINT_NAME, run, loop.streams, records)
            write_records()
            seconds = time.monotonic() - start
            left = timedelta(seconds=round(seconds * (loop.epochs - epoch)))
            log.info(f"epoch {epoch}/{loop.epochs} took {seconds:.0f} s, about {left} left")


def _describe(record: dict[str, Any], epochs: int) -> str:
    parts = [f"epoch {record['epoch']}/{epochs} {record['stream']:4}"]
    parts += [f"{name} loss {value:.3f}" for name, value in record["losses"].items()]
    if record["source_accuracy"] is not None:
        parts.append(f"source accuracy {record['source_accuracy']:.1f}")
    for name, values in record["method"].items():
        parts.append(f"{name} " + " ".join(f"{value:.2f}" for value in values))
    if record["css"] or record["dss"]:
        largest = sorted(record["class_shares"].items(), key=lambda item: -item[1])
        shares = ", ".join(f"{name} {share:.0%}" for name, share in largest[:6])
        parts.append(f"CSS {record['css']} ({shares})  DSS {record['dss']}")
    return "  ".join(parts)


def _as_model(streams: Sequence[Stream], data: TrainingData, cfg: Config) -> Model:
    networks = {stream.modality: stream.network for stream in reversed(streams)}
    cards = {
        modality: StreamCard(
            backbone=cfg.model.backbone,
            length=network.length,
            bottleneck=streams[0].method.bottleneck,
            normalisation=network.normalisation,
        )
        for modality, network in networks.items()
    }
    card = Card(
        classes=data.classes,
        streams=cards,
        extraction=data.extraction,
        inputs=cfg.inputs,
        test=cfg.test,
    )
    return Model(card, networks)
