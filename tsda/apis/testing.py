"""Score a finished model on labelled clips. Nothing else uses a target's labels."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from pathlib import Path
from typing import Any, get_args

import numpy as np
from torch import Tensor

from tsda import ranks
from tsda.apis.event_testing import find_events, metrics_of, read_truth
from tsda.apis.options import PathLike, Paths, configured, refuse_both
from tsda.cache import leased
from tsda.config import RunConfig, data_paths
from tsda.config_file import ConfigFile, is_saved_config, saved_values
from tsda.console import log
from tsda.datasets.clips import check_repeats, identities, open_clips
from tsda.datasets.gathering import gather_test, list_parts
from tsda.datasets.outlines import outlines
from tsda.errors import InputError
from tsda.evaluation.metrics import accuracies, all_metrics
from tsda.evaluation.scores import SCORES_NAME, write_scores
from tsda.events.detector import rules_for
from tsda.files import write_text
from tsda.media.clip import Clip, Modality
from tsda.memory import memory_advice
from tsda.models.card import Card, NetworkCard
from tsda.models.model import Logits, Model, Scorer
from tsda.models.model_file import MODEL_NAME, load_model, model_in
from tsda.outputs import (
    is_metrics,
    is_report,
    is_scores,
    is_timelines,
    remember,
    require_replaceable,
)
from tsda.runs.findings import FINDINGS_NAME
from tsda.runs.folder import candidates_in
from tsda.runs.report import METRICS_NAME, REPORT_NAME, write_report
from tsda.runs.timelines import TIMELINES_NAME, write_timelines
from tsda.runs.trained_on import count_trained_on
from tsda.runtime import Runtime, choose_runtime
from tsda.shipped import SAVED_NAME


@memory_advice()
@leased()
def test(
    config: PathLike,
    model: PathLike | None = None,
    *,
    target: Paths | None = None,
    recordings: Paths | None = None,
    work_dir: PathLike | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Return the metrics of labelled clips, or of events, and write them in the work folder."""
    refuse_both(target, recordings)
    options = dict(cfg_options or {})
    if model is None and Path(config).suffix == ".safetensors":
        config, model = Path(config).parent, config
    model = model and model_in(Path(model))
    if is_saved_config(saved := Path(config, SAVED_NAME)):  # Even one named like a shipped config.
        config = saved
    beside_model = Path(model).with_name(SAVED_NAME) if model else None
    if beside_model and is_saved_config(beside_model):  # Results belong with the model's own run.
        options.setdefault("work_dir", beside_model.parent)
    file = configured(config, options, test_data=target, recordings=recordings, work_dir=work_dir)
    folder = Path(str(file.values["work_dir"]))
    model_path = Path(model or _default_model(file, folder))
    loaded = load_model(model_path)
    card, cfg = loaded.card, file.resolve(loaded.card.kind)
    runtime = choose_runtime(cfg.device, cfg.precision, cfg.workers)
    protocol = card.test.overridden_by(cfg.test, loaded.weights)
    loaded = loaded.under(protocol)
    _refuse_changes(options, card, model_path)
    require_replaceable(folder / METRICS_NAME, is_metrics, "--work-dir")
    if has_report := (folder / FINDINGS_NAME).exists():
        require_replaceable(folder / REPORT_NAME, is_report, "--work-dir")
    named = bool(file.options.keys() & {"target", "test_data", "recordings"})
    given, are_recordings = _test_data(cfg, named, model_path)
    score = _score_events if are_recordings else _score_clips
    metrics = score(loaded, model_path, given, cfg, runtime)
    metrics |= {"model": str(model_path), "data": ", ".join(map(str, given))}
    if ranks.LEADS:
        write_text(folder / METRICS_NAME, json.dumps(metrics, indent=1) + "\n")
        log.info(f"Wrote {METRICS_NAME} in {folder}")
        if has_report:
            log.info(f"Report: {write_report(folder)}")
    return metrics


def _score_events(
    loaded: Model, model_path: Path, given: list[Path], cfg: RunConfig, runtime: Runtime
) -> dict[str, Any]:
    folder = Path(cfg.work_dir)
    require_replaceable(folder / TIMELINES_NAME, is_timelines, "--work-dir")
    rules = rules_for(loaded.card)
    truth = read_truth(given, loaded.card.classes, cfg.rename_classes)
    log.info(f"Testing {model_path} on {runtime}: {len(truth.lengths)} recordings")
    others = {n: own for n, own in _beside(loaded, model_path) if own.has_features_of(loaded)}
    found, *theirs = find_events([loaded, *others.values()], rules, runtime, list(truth.lengths))
    metrics = metrics_of(found, truth)
    for name, events in zip(others, theirs, strict=True):
        metrics.setdefault("candidates", {})[name] = metrics_of(events, truth)["overlaps"]
    if ranks.LEADS:
        write_timelines(folder, truth.lengths, found, truth.events)
    return metrics


def _score_clips(
    loaded: Model, model_path: Path, given: list[Path], cfg: RunConfig, runtime: Runtime
) -> dict[str, Any]:
    card, folder = loaded.card, Path(cfg.work_dir)
    require_replaceable(folder / SCORES_NAME, is_scores, "--work-dir")
    tested = gather_test(list_parts(given, card.kind, "test"), card.classes, cfg.rename_classes)
    entries, labels, data = tested.entries, np.array(tested.labels), ", ".join(map(str, given))
    further = tested.classes[len(card.classes) :]
    modalities = set(loaded.reads.values())
    outlines(entries)
    clips, _ = open_clips(entries, modalities, cfg.extraction, card.extraction, card.rates)
    check_repeats(identities(entries, clips))
    trained_on = count_trained_on(model_path.parent, (clip.identity for clip in clips))
    folder.mkdir(parents=True, exist_ok=True)
    order = sorted(range(len(clips)), key=lambda row: clips[row].identity)  # Not the list's.
    clips, labels = [clips[row] for row in order], labels[order]
    log.info(f"Testing {model_path} on {data}, on {runtime}: {len(clips)} clips")

    features = _features(loaded, runtime, clips)
    tensors, unknown = loaded.logits(features), loaded.unknown(features)
    logits = _arrays(tensors)
    odds = None if unknown is None else unknown.numpy()
    confidence = loaded.confidence(tensors).numpy()
    metrics = all_metrics(logits, confidence, odds, labels, card.classes)
    metrics["fusion"] = loaded.weights
    metrics["trained_on"] = trained_on
    for name, other in _beside(loaded, model_path):
        own = features if other.has_features_of(loaded) else _features(other, runtime, clips)
        top1 = accuracies(_arrays(other.logits(own)), labels, card.classes)["top1"]
        metrics.setdefault("candidates", {})[name] = top1
    if ranks.LEADS:
        paths = [entries[row].name for row in order]
        write_scores(folder / SCORES_NAME, paths, labels, logits, card.classes, further, odds)
        remember(folder / SCORES_NAME)
        log.info(f"Wrote {SCORES_NAME} in {folder}")
    return metrics


def _default_model(file: ConfigFile, folder: Path) -> Path:
    """The work folder's; or, if that is only a place for results, that of the config's run."""
    here, of_run = folder / MODEL_NAME, file.path.with_name(MODEL_NAME)
    if not (is_saved_config(file.path) and of_run.exists()):
        return here
    if not here.exists():
        return of_run
    if not here.samefile(of_run):
        log.warning(f"Warning: {folder} holds a model too, which is tested in place of {of_run}")
    return here


def _features(model: Model, runtime: Runtime, clips: Sequence[Clip]) -> list[Tensor]:
    scorer = Scorer(model, runtime, cached=True)
    return [*ranks.sharded_rows(lambda own: dict(enumerate(scorer.features(own))), clips).values()]


def _arrays(logits: Logits) -> dict[str, np.ndarray]:
    return {name: rows.numpy() for name, rows in logits.items()}


def _beside(loaded: Model, path: Path) -> Iterator[tuple[str, Model]]:
    for name, own in _candidates(path).items():
        yield name, load_model(own, beside=loaded).under(loaded.card.test)


def _candidates(model: Path) -> dict[str, Path]:
    """The models that a recipe keeps beside this one. Every machine must have them."""
    here = candidates_in(model.parent) if model.name == MODEL_NAME else {}
    everywhere = ranks.gather(set(here))
    return {name: path for name, path in here.items() if all(name in own for own in everywhere)}


def _refuse_changes(options: Mapping[str, Any], card: Card, model: Path) -> None:
    fixed = {f"extraction.{key}": value for key, value in card.extraction or ()}
    for name, member in card.members.items():
        if isinstance(member, NetworkCard):
            fixed |= {f"inputs.{key}": value for key, value in member.inputs}
            fixed |= {"model.backbone": member.backbone, f"streams.{name}.length": member.length}
        else:
            fixed |= {f"encoders.{name}.{key}": value for key, value in member.encoder.items()}
            if name in get_args(Modality):
                fixed |= {f"frozen.{key}": value for key, value in member.encoder.items()}
                fixed["frozen.streams"] = (*fixed.get("frozen.streams", ()), name)
    for key, value in fixed.items():
        given = options.get(key, value)
        if (tuple(given) if isinstance(given, list) else given) != value:
            raise InputError(f"{key} is fixed at {value} by {model}, and cannot be {given}")


def _test_data(cfg: RunConfig, named: bool, model: Path) -> tuple[list[Path], bool]:
    """The data `named` in the call, or else the model's run's, or the config's.

    It also tells whether those are recordings.
    """
    places = [dict(cfg)]
    if not named and is_saved_config(saved := model.with_name(SAVED_NAME)):
        places.insert(0, saved_values(saved))
    for place, key in product(places, ("test_data", "target", "recordings")):
        if place.get(key):
            return data_paths(place[key]), key == "recordings"
    raise InputError("no data to test on: give --target or --recordings")
