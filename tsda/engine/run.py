"""A run in its work folder: what is written there, and when."""

import time
from collections import Counter
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from tsda import ranks
from tsda.config import RunConfig
from tsda.config_file import is_saved_config, save_config
from tsda.console import log, log_to, progress_bar
from tsda.engine.checkpoint import describe_run, load_checkpoint, save_checkpoint
from tsda.engine.job import Job
from tsda.engine.loop import Loop
from tsda.engine.outcome import Outcome, conclude
from tsda.engine.records import describe_record, write_records
from tsda.engine.survey import survey
from tsda.errors import InputError
from tsda.evaluation.curves import RECORDS_NAME
from tsda.evaluation.findings import FINDINGS_NAME, read_findings, write_findings
from tsda.evaluation.report import METRICS_NAME, REPORT_NAME, write_report
from tsda.evaluation.trained_on import TRAINED_ON_NAME, write_trained_on
from tsda.evaluation.verdict import verdict
from tsda.files import require_writable, sweep
from tsda.models.model_file import MODEL_NAME, save_model
from tsda.outputs import is_metrics, is_records, is_trained_on, require_replaceable
from tsda.recipes.guard import CANDIDATES
from tsda.shipped import SAVED_NAME

CHECKPOINT_NAME = "checkpoint.pt"
_OUTPUTS = MODEL_NAME, FINDINGS_NAME, REPORT_NAME, *(f"{name}.safetensors" for name in CANDIDATES)


def check_folder(cfg: RunConfig, resume: bool) -> None:
    folder = Path(cfg.work_dir)
    if (folder / CHECKPOINT_NAME).exists():
        if not resume:
            raise InputError(
                f"{folder} holds a run: continue it with --resume, or choose another --work-dir"
            )
    elif left := [name for name in _OUTPUTS if (folder / name).exists()]:
        raise InputError(f"{folder} holds {left[0]} and no checkpoint: choose another --work-dir")
    else:
        require_replaceable(folder / RECORDS_NAME, is_records, "--work-dir")
        require_replaceable(folder / METRICS_NAME, is_metrics, "--work-dir")  # The report reads it.
        require_replaceable(folder / TRAINED_ON_NAME, is_trained_on, "--work-dir")
        has_events = cfg.tensorboard and any(folder.glob("tensorboard/events.out.tfevents.*"))
        if has_events and not is_saved_config(folder / SAVED_NAME):
            raise InputError(f"training would empty your {folder / 'tensorboard'}: use --work-dir")
    if (folder / SAVED_NAME).exists() and not is_saved_config(folder / SAVED_NAME):
        raise InputError(f"training would overwrite your {folder / SAVED_NAME}: use --work-dir")
    require_writable(folder)


def complete_run(job: Job, resume: bool) -> None:
    """Train the epochs that are left, and write whatever is missing."""
    cfg, data, folder = job.config, job.data, Path(job.config.work_dir)
    with ExitStack() as held:
        if ranks.LEADS:
            try:
                held.enter_context(FileLock(folder / ".lock", blocking=False))
            except Timeout:
                raise InputError(f"{folder} is in use by another run: use --work-dir") from None
            check_folder(cfg, resume)  # Again: extraction may have taken hours.
            sweep(folder)
        run = describe_run(cfg, data)
        records = load_checkpoint(folder / CHECKPOINT_NAME, run, job.streams)
        if ranks.LEADS:
            save_config(cfg.model_copy(update={"extraction": data.extraction or cfg.extraction}))
            held.enter_context(log_to(folder / "train.log"))
        log.info(f"{len(data.source)} source and {len(data.target)} target clips, on {job.runtime}")
        counts = Counter(data.labels)
        log.info("Classes: " + ", ".join(f"{c} ({counts[k]})" for k, c in enumerate(data.classes)))
        if job.loop:
            _run_epochs(job.loop, run, records, resume)
        outcome = conclude(job)
        if ranks.LEADS:
            if not (folder / CHECKPOINT_NAME).exists():  # No network has trained.
                save_checkpoint(folder / CHECKPOINT_NAME, run, job.streams, records)
            write_records(folder, records, cfg.tensorboard)
            _write_missing(job, outcome, folder)
    ranks.gather(None)  # No process goes on before the model is written.


def _run_epochs(
    loop: Loop, run: dict[str, Any], records: list[dict[str, Any]], resume: bool
) -> None:
    cfg, folder, done = loop.config, Path(loop.config.work_dir), loop.streams[0].epoch
    log.info(f"{cfg.method['type']}: {loop.epochs} epochs, {loop.course.stage1_epochs} in stage 1")
    if resume:
        log.info(f"Resuming after epoch {done}" if done else "No checkpoint: starting at epoch 1")
    with progress_bar("Training", loop.epochs, done) as advance:
        for epoch in range(done + 1, loop.epochs + 1):
            start = time.monotonic()
            for record in loop.run_epoch(epoch, advance):
                records.append(record)
                log.info(describe_record(record, loop.epochs))
            if ranks.LEADS:
                save_checkpoint(folder / CHECKPOINT_NAME, run, loop.streams, records)
                write_records(folder, records, cfg.tensorboard)
            seconds = time.monotonic() - start
            left = timedelta(seconds=round(seconds * (loop.epochs - epoch)))
            log.info(f"epoch {epoch}/{loop.epochs} took {seconds:.0f} s, about {left} left")


def _write_missing(job: Job, outcome: Outcome, folder: Path) -> None:
    files = {folder / f"{name}.safetensors": m for name, m in outcome.candidates.items()}
    for path, model in (files | {folder / MODEL_NAME: outcome.model}).items():
        if not path.exists():
            save_model(model, path)
    write_trained_on(folder, (clip.identity for clip in job.data.source))
    if not (folder / FINDINGS_NAME).exists():
        write_findings(folder, survey(job, outcome))
    if not (folder / REPORT_NAME).exists():
        write_report(folder)
    headline, *details = verdict(read_findings(folder))
    log.info(f"Verdict: {headline}" + "".join(f"\n  {line}" for line in details))
    log.info(f"Model: {folder / MODEL_NAME}\nReport: {folder / REPORT_NAME}")
