"""Replace only what tsda itself wrote, and never a file of the user's that has the same name.

The user's cache remembers the digest of an output, which tells any later change to it. A file of
which it knows nothing, as from an earlier version or another machine, is judged by its form.
"""

import csv
import hashlib
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from tsda.errors import InputError
from tsda.files import cache_folder, digest, require_writable, write_text

Form = Callable[[Path], bool]  # Whether a file is as tsda writes one. It may raise if it is not.

PREDICTION_TITLES = re.compile(r"path,label,confidence(,start,end)?(,(\w+),\3_confidence)+")
SCORE_TITLES = re.compile(r"path,label(,\w+)+?,fused(,unknown)?")
SHEET_GREY = 230  # Of the margins of show-flow's picture.
JPEG_ERROR = 12


def require_replaceable(path: Path, form: Form, option: str) -> None:
    """Call this before the work. `option` is the one that sends the output elsewhere."""
    require_writable(path.parent)
    if path.exists() and not (path.is_file() and _is_ours(path, form)):
        raise InputError(
            f"this would overwrite {path}, which tsda did not write or which has been changed "
            f"since: move or delete it, or choose another {option}"
        )


def refuse_overwriting(out: Path | None, inputs: Iterable[str]) -> None:
    if out and out.resolve() in (Path(given).resolve() for given in inputs):
        raise InputError(f"--out would overwrite the input {out}")


def remember(path: Path) -> None:
    """Call this once the output is written."""
    with suppress(OSError):  # Without a cache, the form decides.
        write_text(_memo(path), digest(path))


def _memo(path: Path) -> Path:
    return cache_folder() / "outputs" / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()


def _is_ours(path: Path, form: Form) -> bool:
    if not path.stat().st_size:
        return True
    with suppress(OSError):
        return _memo(path).read_bytes() == digest(path).encode()
    try:
        return form(path)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError, csv.Error):
        return False


def has_result_titles(path: Path) -> bool:
    """Whether a table began as predictions, events or scores, whatever was done to it since."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        titles = re.findall(r"\w+", file.readline(10_000))
    if titles[:5] == ["path", "start", "end", "label", "confidence"]:
        return True
    return "second_confidence" in titles or bool(SCORE_TITLES.match(",".join(titles)))


def _table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
        return list(csv.DictReader(file))


def is_predictions(path: Path) -> bool:
    rows = json.loads(path.read_bytes()) if path.suffix.lower() == ".json" else _table(path)
    return bool(rows) and all(map(_is_prediction, rows))


def _is_prediction(row: Mapping[str, Any]) -> bool:
    """A corrected label is most often one of the runners-up."""
    return (
        PREDICTION_TITLES.fullmatch(",".join(row)) is not None
        and float(row["confidence"]) >= float(row["second_confidence"])
        and row["label"] not in ("", row["second"], row.get("third"))
        and (row["label"] == row.get("nearest", row["label"]) or "unknown" in row["label"])
    )


def is_scores(path: Path) -> bool:
    return bool(SCORE_TITLES.fullmatch(",".join(t for t in _table(path)[0] if ":" not in t)))


def is_metrics(path: Path) -> bool:
    keys = json.loads(path.read_bytes()).keys()
    return keys >= {"clips", "top1", "mean_class", "per_class"} or keys >= {"overlaps", "map"}


def is_timelines(path: Path) -> bool:
    return json.loads(path.read_bytes()).keys() == {"format", "recordings"}


def is_records(path: Path) -> bool:
    with path.open("rb") as file:
        return {"epoch", "stage", "stream", "losses"} <= json.loads(file.readline()).keys()


def is_trained_on(path: Path) -> bool:
    return json.loads(path.read_bytes()).keys() == {"format", "source"}


def is_report(path: Path) -> bool:
    return b"<title>tsda report</title>" in path.read_bytes()


def is_graph(path: Path) -> bool:
    return b"fused_logits" in path.read_bytes()


def is_graph_description(path: Path) -> bool:
    return "fused_logits" in json.loads(path.read_bytes())["outputs"]


def is_flow_sheet(path: Path) -> bool:
    """It has a grey margin, with a caption at the top left."""
    sheet = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    if sheet is None:
        return False
    margin = np.concatenate([sheet[:, 0], sheet[0, : sheet.shape[1] // 2]]).astype(int)
    has_caption = sheet[:20, :60].min() < SHEET_GREY // 2
    return bool(np.abs(margin - SHEET_GREY).max() <= JPEG_ERROR and has_caption)
