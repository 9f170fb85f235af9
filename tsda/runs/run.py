"""Carry out a run in its work folder: what is written there, and when."""

from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from tsda import ranks
from tsda.config_file import save_config
from tsda.console import log, log_to
from tsda.datasets.clips import TrainingData
from tsda.errors import InputError
from tsda.files import sweep
from tsda.models.model_file import MODEL_NAME, lends_encoders, save_model
from tsda.runs.checkpoint import describe_run, load_checkpoint, save_checkpoint
from tsda.runs.findings import FINDINGS_NAME, read_findings, write_findings
from tsda.runs.folder import CHECKPOINT_NAME, candidate_path, check_folder
from tsda.runs.records import record_writer
from tsda.runs.report import REPORT_NAME, write_report
from tsda.runs.survey import survey
from tsda.runs.trained_on import write_trained_on
from tsda.runs.verdict import verdict
from tsda.shipped import SAVED_NAME
from tsda.trainers import Result, Trainer


def complete_run(trainer: Trainer, data: TrainingData, resume: bool) -> None:
    """Train what is left, and write whatever is missing."""
    cfg, folder = trainer.config, Path(trainer.config.work_dir)
    checkpoint, run = folder / CHECKPOINT_NAME, describe_run(trainer, data)
    with ExitStack() as held:
        if ranks.LEADS:
            try:
                held.enter_context(FileLock(folder / ".lock", blocking=False))
            except Timeout:
                raise InputError(f"{folder} is in use by another run: use --work-dir") from None
            check_folder(cfg, resume)  # Again: extraction may have taken hours.
            sweep(folder)
        records = load_checkpoint(checkpoint, run, trainer)
        made = [folder / MODEL_NAME, folder / FINDINGS_NAME]
        made += [candidate_path(folder, name) for name in trainer.candidates]
        is_whole = ranks.from_leader(all(path.exists() for path in made))
        if ranks.LEADS:
            if not ((folder / MODEL_NAME).exists() and (folder / SAVED_NAME).exists()):
                save_config(
                    cfg.model_copy(update={"extraction": data.extraction or cfg.extraction})
                )
            held.enter_context(log_to(folder / "train.log"))
            write_records = held.enter_context(record_writer(folder, cfg.tensorboard))
        _introduce(trainer, data)
        if resume and not checkpoint.exists():
            log.info("There is no checkpoint to resume from: starting afresh")
        for new in trainer.epochs(data):
            records += new
            if ranks.LEADS:
                save_checkpoint(checkpoint, run, trainer, records)
                write_records(records)
        result = None if is_whole else trainer.result(data)
        if ranks.LEADS:
            if not checkpoint.exists():  # The trainer has no epochs.
                save_checkpoint(checkpoint, run, trainer, records)
            write_records(records)
            if result:
                _write_missing(trainer, data, result, folder)
            _conclude(data, folder)
    ranks.gather(None)  # No process goes on before the model is written.


def _introduce(trainer: Trainer, data: TrainingData) -> None:
    counts = Counter(data.labels)
    log.info(f"{len(data.source)} source and {len(data.target)} target clips, on {trainer.runtime}")
    log.info("Classes: " + ", ".join(f"{c} ({counts[k]})" for k, c in enumerate(data.classes)))


def _write_missing(trainer: Trainer, data: TrainingData, result: Result, folder: Path) -> None:
    is_new = not (folder / MODEL_NAME).exists()
    for name, model in result.candidates.items():
        if not candidate_path(folder, name).exists():
            heads_only = is_new or lends_encoders(folder / MODEL_NAME, model)
            save_model(model, candidate_path(folder, name), heads_only)
    if is_new:
        save_model(result.model, folder / MODEL_NAME)
    if is_new or not (folder / FINDINGS_NAME).exists():
        write_findings(folder, survey(trainer, data, result))
        write_report(folder)


def _conclude(data: TrainingData, folder: Path) -> None:
    write_trained_on(folder, (clip.identity for clip in data.source))
    if not (folder / REPORT_NAME).exists():
        write_report(folder)
    headline, *details = verdict(read_findings(folder))
    log.info(f"Verdict: {headline}" + "".join(f"\n  {line}" for line in details))
    log.info(f"Model: {folder / MODEL_NAME}\nReport: {folder / REPORT_NAME}")
