"""The table of each clip's scores."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tsda.files import write_text


def write_scores(
    file: Path,
    paths: Sequence[Path],
    labels: np.ndarray,
    logits: Mapping[str, np.ndarray],
    classes: list[str],
) -> None:
    """Per clip: its true class, each set of logits' prediction, then the logits themselves."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["path", "label", *logits, *(f"{n}:{c}" for n in logits for c in classes)])
    for row in sorted(range(len(paths)), key=paths.__getitem__):
        names = [classes[k] for k in (labels[row], *(v[row].argmax() for v in logits.values()))]
        numbers = [f"{number:.5f}" for values in logits.values() for number in values[row]]
        table.writerow([*map(_as_text, [str(paths[row]), *names]), *numbers])
    write_text(file, text.getvalue())


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
