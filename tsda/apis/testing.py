"""Score a finished model on labelled clips. Nothing else reads a target's labels."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tsda import ranks
from tsda.apis.options import PathLike, configured
from tsda.config import Config
from tsda.config_file import SAVED_NAME, is_saved_config, saved_values
from tsda.console import log
from tsda.datasets.clips import check_repeats, open_clips, open_pictures
from tsda.datasets.labels import class_numbers
from tsda.datasets.listing import list_entries
from tsda.engine.inference import Scorer, stacked
from tsda.engine.run import MODEL_NAME
from tsda.engine.runtime import choose_runtime
from tsda.errors import InputError
from tsda.evaluation.metrics import accuracies
from tsda.evaluation.scores import write_scores
from tsda.files import require_writable, write_text
from tsda.models.model_file import Card, load_model


def test(
    config: PathLike,
    model: PathLike | None = None,
    *,
    target: PathLike | None = None,
    work_dir: PathLike | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Write `scores.csv` and `metrics.json` in the work folder, and return the metrics."""
    options = dict(cfg_options or {})
    beside_model = Path(model).with_name(SAVED_NAME) if model else None
    if beside_model and is_saved_config(beside_model):  # Results belong with the model's own run.
        options.setdefault("work_dir", beside_model.parent)
    file = configured(
        config,
        options,
        test_data=options.get("target") if target is None else target,
        work_dir=work_dir,
    )
    folder = Path(str(file.values["work_dir"]))
    model_path = Path(model or folder / MODEL_NAME)
    loaded = load_model(model_path)
    card, cfg = loaded.card, file.resolve(loaded.card.kind)
    runtime, protocol = choose_runtime(cfg.device, cfg.precision, cfg.workers), cfg.test
    scorer = Scorer(loaded.networks.values(), card.inputs, protocol, runtime)
    _refuse_changes(options, card, model_path)
    require_writable(folder)
    data = _test_data(cfg, "test_data" in file.options, model_path)
    entries = list_entries(data, card.kind)
    labels = np.array(class_numbers(data, entries, card.classes, cfg.rename_classes))
    if card.kind == "image":
        clips = open_pictures(entries)
    else:
        clips, _ = open_clips(entries, card.streams, cfg.extraction, card.extraction)
    check_repeats(entries, clips)
    folder.mkdir(parents=True, exist_ok=True)
    order = sorted(range(len(clips)), key=lambda row: clips[row].identity)  # Not the list's.
    clips, labels = [clips[row] for row in order], labels[order]
    log.info(
        f"Testing {model_path} on {data}, on {runtime}: "
        f"{len(clips)} clips x {protocol.snippets} snippets x {protocol.crops} crops"
    )

    logits = stacked(ranks.sharded(scorer, clips))
    metrics = accuracies(logits, labels, card.classes)
    metrics["fusion"] = {modality: protocol.fusion[modality] for modality in card.streams}
    metrics |= {"model": str(model_path), "data": str(data)}
    if not ranks.LEADS:
        return metrics
    paths = [entries[row].path for row in order]
    write_scores(folder / "scores.csv", paths, labels, logits, card.classes)
    write_text(folder / "metrics.json", json.dumps(metrics, indent=1) + "\n")
    log.info(f"Wrote scores.csv and metrics.json in {folder}")
    return metrics


def _refuse_changes(options: Mapping[str, Any], card: Card, model: Path) -> None:
    fixed = {f"inputs.{key}": value for key, value in card.inputs}
    fixed |= {f"extraction.{key}": value for key, value in card.extraction or ()}
    for name, stream in card.streams.items():
        fixed |= {"model.backbone": stream.backbone, f"streams.{name}.length": stream.length}
    for key, value in fixed.items():
        given = options.get(key, value)
        if (tuple(given) if isinstance(given, list) else given) != value:
            raise InputError(f"{key} is fixed at {value} by {model}, and cannot be {given}")


def _test_data(cfg: Config, named: bool, model: Path) -> Path:
    """The data `named` in the call; or else that of the model's run, or of the config."""
    if not named and is_saved_config(saved := model.with_name(SAVED_NAME)):
        run = saved_values(saved)
        if data := run.get("test_data") or run.get("target"):
            return Path(str(data))
    if data := cfg.test_data or cfg.target:
        return Path(data)
    raise InputError("no data to test on: give --target")
