"""What predictions and features say about a model when there are no labels."""

import math

import torch
from torch import Tensor

from tsda.evaluation.agreement import Agreement


def class_shares(logits: Tensor) -> Tensor:
    return logits.argmax(1).bincount(minlength=logits.shape[1]) / len(logits)


def classes_in_use(logits: Tensor) -> float:
    """The number of equally likely classes that would be as varied as these predictions."""
    return math.exp(torch.special.entr(class_shares(logits)).sum())


def has_collapsed(logits: Tensor) -> bool:
    few = classes_in_use(logits) <= min(logits.shape) / 5
    return few or float(class_shares(logits).max()) >= 0.9


def agreement(first: Tensor, second: Tensor) -> Agreement:
    alike = (first.argmax(1) == second.argmax(1)).float().mean()
    chance = class_shares(first) @ class_shares(second)
    return Agreement(alike=float(alike), chance=float(chance))


def domain_gap(source: Tensor, labels: Tensor, target: Tensor) -> float:
    """The distance between the domains' mean features, in typical distances between two classes."""
    means = torch.stack([source[labels == k].mean(0) for k in labels.unique()])
    between = (2 * means.var(0).sum()).sqrt().nan_to_num(0).clamp(min=1e-6)
    return float((source.mean(0) - target.mean(0)).norm() / between)
