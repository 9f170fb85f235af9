"""The files of a run, and whether a folder may take them."""

from pathlib import Path
from typing import Any

from tsda.config import RunConfig
from tsda.config_file import is_saved_config, saved_values
from tsda.errors import InputError
from tsda.files import require_writable
from tsda.models.model_file import MODEL_NAME
from tsda.outputs import is_metrics, is_records, is_trained_on, require_replaceable
from tsda.recipes.adaptation import CANDIDATES
from tsda.runs.curves import RECORDS_NAME
from tsda.runs.findings import FINDINGS_NAME
from tsda.runs.report import METRICS_NAME, REPORT_NAME
from tsda.runs.trained_on import TRAINED_ON_NAME
from tsda.shipped import SAVED_NAME

CHECKPOINT_NAME = "checkpoint.pt"
# Only runs with a model of format 2 or 3 have the last three.
STORED_CANDIDATES = *CANDIDATES, "balanced", "skewed", "fine_tuned"


def candidate_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def candidates_in(folder: Path) -> dict[str, Path]:
    paths = {name: candidate_path(folder, name) for name in STORED_CANDIDATES}
    return {name: path for name, path in paths.items() if path.exists()}


def begun_with(folder: Path) -> dict[str, Any]:
    """The saved config of the run that the folder holds, if it holds one."""
    if (folder / CHECKPOINT_NAME).exists() and (folder / SAVED_NAME).exists():
        return saved_values(folder / SAVED_NAME)
    return {}


def check_folder(cfg: RunConfig, resume: bool) -> None:
    folder = Path(cfg.work_dir)
    outputs = [folder / name for name in (MODEL_NAME, FINDINGS_NAME, REPORT_NAME)]
    if (folder / CHECKPOINT_NAME).exists():
        if not resume:
            raise InputError(
                f"{folder} holds a run: continue it with --resume, or choose another --work-dir"
            )
    elif left := [path for path in (*outputs, *candidates_in(folder).values()) if path.exists()]:
        raise InputError(
            f"{folder} holds {left[0].name} and no checkpoint: choose another --work-dir"
        )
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
