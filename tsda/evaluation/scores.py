"""The table of each clip's scores."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from tsda.files import write_csv

SCORES_NAME = "scores.csv"


def write_scores(
    file: Path,
    paths: Sequence[Path],
    labels: np.ndarray,
    logits: Mapping[str, np.ndarray],
    classes: list[str],
    further: list[str],
    unknown: np.ndarray | None,
) -> None:
    """Per clip: its true class, each set of logits' prediction, then the logits themselves.

    Labels count on through the `further` classes. Last come the log odds of being `unknown`.
    """
    rows: list[list[object]] = [
        ["path", "label", *logits, *(f"{n}:{c}" for n in logits for c in classes)]
    ]
    if unknown is not None:
        rows[0].append("unknown")
    known = classes + further
    for row in sorted(range(len(paths)), key=paths.__getitem__):
        names = [known[k] for k in (labels[row], *(v[row].argmax() for v in logits.values()))]
        numbers = [
            round(number, 5) for values in logits.values() for number in values[row].tolist()
        ]
        numbers += [] if unknown is None else [round(float(unknown[row]), 5)]
        rows.append([str(paths[row]), *names, *numbers])
    write_csv(file, rows)
