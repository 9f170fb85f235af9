"""The state of a run after an epoch. Random draws follow from the epoch, so none is stored."""

import hashlib
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from tsda import ranks
from tsda.datasets.clips import TrainingData
from tsda.errors import InputError, listed
from tsda.files import write_bytes
from tsda.media.store import Extraction
from tsda.memory import memory_advice
from tsda.schema import check_format, differences
from tsda.trainers import Trainer
from tsda.weights import load_tensors

FORMAT = 1

# These may change on resuming. The data may move: it is compared by content.
_FREE_KEYS = {"source", "target", "test_data", "rename_classes", "work_dir", "custom_imports"}
_FREE_KEYS |= {"recordings", "test", "tensorboard", "device", "precision", "workers"}


def describe_run(trainer: Trainer, data: TrainingData) -> dict[str, Any]:
    """Everything that a resumed run must share with the one that it continues."""
    settings = trainer.config.model_dump(exclude=_FREE_KEYS) | trainer.settings()
    return settings | {
        "extraction": data.extraction and data.extraction.model_dump(),
        "classes": data.classes,
        "source": _summary(
            [(c.identity, y) for c, y in zip(data.source, data.labels, strict=True)]
        ),
        "target": _summary([clip.identity for clip in data.target]),
        "sites": _sites(trainer, data),
    }


def _sites(trainer: Trainer, data: TrainingData) -> list[str] | None:
    """Only a recipe tells several apart."""
    if len(data.sites) < 2 or not trainer.candidates:
        return None
    return [_summary([clip.identity for clip in site.clips]) for site in data.sites]


def _summary(items: Sequence[object]) -> str:
    return f"{len(items)} clips ({hashlib.sha256(json.dumps(items).encode()).hexdigest()[:12]})"


def save_checkpoint(
    path: Path, run: dict[str, Any], trainer: Trainer, records: list[dict[str, Any]]
) -> None:
    state = {"format": FORMAT, "run": run, "streams": trainer.state(), "records": records}
    content = io.BytesIO()  # Writing a file itself, torch hides a full disk behind its own error.
    torch.save(state, content)
    write_bytes(path, content.getbuffer())


def load_checkpoint(path: Path, run: dict[str, Any], trainer: Trainer) -> list[dict[str, Any]]:
    """Restore the trainer, if there is a checkpoint, and return the finished epochs' records."""
    state = ranks.from_leader(load_tensors(path) if ranks.LEADS and path.exists() else None)
    if state is None:
        return []
    check_format(state, FORMAT, path)
    try:
        stored = {key: state["run"].get(key) for key in run}
        if stored["extraction"]:  # An older run lacks the newer keys.
            stored["extraction"] = Extraction(**stored["extraction"]).model_dump()
        if changed := differences(run, stored):
            raise InputError(
                f"cannot resume: these differ from the run in {path.parent}:{listed(changed)}"
            )
        with memory_advice():
            trainer.restore(state["streams"])
        return list(state["records"])
    except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"{path}: damaged ({error!r})") from None
