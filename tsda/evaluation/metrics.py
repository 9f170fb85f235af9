"""Score predictions against labels."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np


def accuracies(
    logits: Mapping[str, np.ndarray], labels: np.ndarray, classes: list[str]
) -> dict[str, Any]:
    """Percentages for each set of logits. Classes without a clip are left out."""
    right = {name: values.argmax(1) == labels for name, values in logits.items()}
    per_class = {
        name: {classes[k]: 100 * float(hits[labels == k].mean()) for k in np.unique(labels)}
        for name, hits in right.items()
    }
    confusion: dict[str, Counter[str]] = {classes[k]: Counter() for k in np.unique(labels)}
    for label, guess in zip(labels, logits["fused"].argmax(1), strict=True):
        confusion[classes[label]][classes[guess]] += 1
    return {
        "clips": len(labels),
        "top1": {name: 100 * float(hits.mean()) for name, hits in right.items()},
        "mean_class": {name: sum(row.values()) / len(row) for name, row in per_class.items()},
        "per_class": per_class,
        "confusion": {name: dict(row) for name, row in confusion.items()},
    }
