"""Score a finished model on labelled clips. Nothing else uses a target's labels."""

import filecmp
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tsda import ranks
from tsda.apis.options import PathLike, configured
from tsda.config import RunConfig
from tsda.config_file import is_saved_config, saved_values
from tsda.console import log
from tsda.datasets.clips import check_repeats, identities, open_clips
from tsda.datasets.labels import class_numbers
from tsda.datasets.listing import list_entries
from tsda.engine.inference import Scorer, stacked
from tsda.engine.runtime import choose_runtime
from tsda.errors import InputError
from tsda.evaluation.findings import FINDINGS_NAME
from tsda.evaluation.metrics import accuracies
from tsda.evaluation.report import METRICS_NAME, write_report
from tsda.evaluation.scores import write_scores
from tsda.files import require_writable, write_text
from tsda.models.model_file import MODEL_NAME, Card, load_model, model_in
from tsda.recipes.guard import CANDIDATES
from tsda.shipped import SAVED_NAME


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
    if model is None and Path(config).suffix == ".safetensors":
        config, model = Path(config).parent, config
    model = model and model_in(Path(model))
    if is_saved_config(saved := Path(config, SAVED_NAME)):  # Even one named like a shipped config.
        config = saved
    beside_model = Path(model).with_name(SAVED_NAME) if model else None
    if beside_model and is_saved_config(beside_model):  # Results belong with the model's own run.
        options.setdefault("work_dir", beside_model.parent)
    file = configured(config, options, test_data=target, work_dir=work_dir)
    folder = Path(str(file.values["work_dir"]))
    model_path = Path(model or folder / MODEL_NAME)
    loaded = load_model(model_path)
    card, cfg = loaded.card, file.resolve(loaded.card.kind)
    runtime, protocol = choose_runtime(cfg.device, cfg.precision, cfg.workers), cfg.test
    scorer = Scorer(loaded, protocol, runtime, cached=True)
    _refuse_changes(options, card, model_path)
    require_writable(folder)
    data = _test_data(cfg, bool(file.options.keys() & {"target", "test_data"}), model_path)
    entries = list_entries(data, card.kind)
    labels = np.array(class_numbers(data, entries, card.classes, cfg.rename_classes))
    clips, _ = open_clips(entries, card.modalities, cfg.extraction, card.extraction)
    check_repeats(identities(entries, clips))
    folder.mkdir(parents=True, exist_ok=True)
    order = sorted(range(len(clips)), key=lambda row: clips[row].identity)  # Not the list's.
    clips, labels = [clips[row] for row in order], labels[order]
    views = f" x {protocol.snippets} snippets x {protocol.crops} crops" if card.streams else ""
    log.info(f"Testing {model_path} on {data}, on {runtime}: {len(clips)} clips{views}")

    logits = stacked(ranks.sharded(scorer, clips))
    metrics = accuracies(logits, labels, card.classes)
    metrics["fusion"] = {modality: protocol.fusion[modality] for modality in card.modalities}
    metrics |= {"model": str(model_path), "data": str(data)}
    if not ranks.LEADS:
        return metrics
    for name, path in _candidates(model_path).items():
        own = logits
        if not filecmp.cmp(path, model_path, shallow=False):
            own, _ = Scorer(load_model(path), protocol, runtime, cached=True).look(clips)
        metrics.setdefault("candidates", {})[name] = accuracies(own, labels, card.classes)["top1"]
    paths = [entries[row].path for row in order]
    write_scores(folder / "scores.csv", paths, labels, logits, card.classes)
    write_text(folder / METRICS_NAME, json.dumps(metrics, indent=1) + "\n")
    log.info(f"Wrote scores.csv and metrics.json in {folder}")
    if (folder / FINDINGS_NAME).exists():
        log.info(f"Report: {write_report(folder)}")
    return metrics


def _candidates(model: Path) -> dict[str, Path]:
    """The models among which the guard chose this one."""
    paths = {name: model.with_stem(name) for name in CANDIDATES if model.name == MODEL_NAME}
    return {name: path for name, path in paths.items() if path.exists()}


def _refuse_changes(options: Mapping[str, Any], card: Card, model: Path) -> None:
    fixed = {f"inputs.{key}": value for key, value in card.inputs or ()}
    fixed |= {f"frozen.{key}": value for key, value in card.frozen or ()}
    fixed |= {f"extraction.{key}": value for key, value in card.extraction or ()}
    for name, stream in card.streams.items():
        fixed |= {"model.backbone": stream.backbone, f"streams.{name}.length": stream.length}
    for key, value in fixed.items():
        given = options.get(key, value)
        if (tuple(given) if isinstance(given, list) else given) != value:
            raise InputError(f"{key} is fixed at {value} by {model}, and cannot be {given}")


def _test_data(cfg: RunConfig, named: bool, model: Path) -> Path:
    """The data `named` in the call; or else that of the model's run, or of the config."""
    if not named and is_saved_config(saved := model.with_name(SAVED_NAME)):
        run = saved_values(saved)
        if data := run.get("test_data") or run.get("target"):
            return Path(str(data))
    if data := cfg.test_data or cfg.target:
        return Path(data)
    raise InputError("no data to test on: give --target")
