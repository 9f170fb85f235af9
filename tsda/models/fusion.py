"""Join the logits of a model's members."""

from collections.abc import Mapping

import torch
from torch import Tensor

from tsda.media.clip import Modality


def fuse(logits: Mapping[str, Tensor], weights: Mapping[str, float]) -> Tensor:
    """The weighted sum of logits, never of probabilities."""
    return torch.stack([weights[name] * own for name, own in logits.items()]).sum(0)


def fuse_by_modality(
    logits: Mapping[str, Tensor], weights: Mapping[str, float], reads: Mapping[str, Modality]
) -> list[Tensor]:
    """What all that read RGB say together, and what all that read flow do."""
    return [
        fuse({name: logits[name] for name in reads if reads[name] == modality}, weights)
        for modality in dict.fromkeys(reads.values())
    ]
