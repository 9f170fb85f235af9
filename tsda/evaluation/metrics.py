"""Score predictions against labels."""

import math
import statistics
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

Z_95 = 1.96
BANDS = 10


def all_metrics(
    logits: Mapping[str, np.ndarray],
    confidence: np.ndarray,
    unknown: np.ndarray | None,
    labels: np.ndarray,
    classes: list[str],
) -> dict[str, Any]:
    """`unknown` has the log odds of that, if the model can tell. Labels may run past `classes`."""
    metrics = accuracies(logits, labels, classes)
    right, is_known = logits["fused"].argmax(1) == labels, labels < len(classes)
    said_unknown = np.zeros_like(right) if unknown is None else unknown > 0
    if unknown is not None:
        metrics["called_unknown"] = 100 * float(said_unknown[is_known].mean())
    metrics["calibration_error"] = calibration_error(bands(confidence[is_known], right[is_known]))
    if not is_known.all():
        more = _open_set(right, is_known, said_unknown, -confidence if unknown is None else unknown)
        metrics |= more | {"intervals": metrics["intervals"] | more["intervals"]}
    return metrics


def accuracies(
    logits: Mapping[str, np.ndarray], labels: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    """Percentages for each set of logits. Classes without a clip are left out, as are others."""
    is_known = labels < len(classes)
    logits, labels = {name: own[is_known] for name, own in logits.items()}, labels[is_known]
    right = {name: values.argmax(1) == labels for name, values in logits.items()}
    sizes = {classes[k]: int((labels == k).sum()) for k in np.unique(labels)}
    per_class = {
        name: {classes[k]: 100 * float(hits[labels == k].mean()) for k in np.unique(labels)}
        for name, hits in right.items()
    }
    confusion: dict[str, Counter[str]] = {name: Counter() for name in sizes}
    for label, guess in zip(labels, logits["fused"].argmax(1), strict=True):
        confusion[classes[label]][classes[guess]] += 1
    top1 = {name: 100 * float(hits.mean()) for name, hits in right.items()}
    mean_class = {name: sum(row.values()) / len(row) for name, row in per_class.items()}
    # A mean over the classes is as steady as one over so many clips.
    as_if = len(sizes) ** 2 / sum(1 / size for size in sizes.values())
    intervals = {
        "top1": {name: interval(value, len(labels)) for name, value in top1.items()},
        "mean_class": {name: interval(value, as_if) for name, value in mean_class.items()},
        "per_class": {
            name: {own: interval(value, sizes[own]) for own, value in row.items()}
            for name, row in per_class.items()
        },
    }
    return {
        "clips": len(labels),
        "top1": top1,
        "mean_class": mean_class,
        "per_class": per_class,
        "intervals": intervals,
        "confusion": {name: dict(row) for name, row in confusion.items()},
    }


def interval(percent: float, clips: float) -> list[float]:
    """Wilson's, at 95%. It takes the clips to be independent."""
    share, room = percent / 100, Z_95**2 / clips
    reach = math.sqrt(room * share * (1 - share) + room**2 / 4)
    middle = share + room / 2
    return [100 * max(middle - reach, 0) / (1 + room), 100 * min((middle + reach) / (1 + room), 1)]


def _open_set(
    right: np.ndarray, is_known: np.ndarray, said_unknown: np.ndarray, doubt: np.ndarray
) -> dict[str, Any]:
    """Percentages, for clips of the model's classes and of others. `doubt` ranks them."""
    from sklearn.metrics import roc_auc_score  # A second to import.

    hits = {
        "known_accuracy": (right & ~said_unknown)[is_known],
        "unknown_accuracy": said_unknown[~is_known],
    }
    shares = {name: 100 * float(own.mean()) for name, own in hits.items()}
    return shares | {
        "unknown_clips": int((~is_known).sum()),
        "hos": statistics.harmonic_mean(shares.values()),
        "auroc": 100 * float(roc_auc_score(~is_known, doubt)),
        "intervals": {name: interval(shares[name], len(own)) for name, own in hits.items()},
    }


def bands(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For each tenth of confidence: its clips, the right ones, and their summed confidence."""
    band = np.minimum(confidence * BANDS, BANDS - 1).astype(int)
    return np.stack([np.bincount(band, own, BANDS) for own in (None, right, confidence)], 1)


def calibration_error(counted: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, from what `bands` has counted."""
    clips, right, confidence = counted.T
    return float(np.abs(confidence - right).sum() / clips.sum())
