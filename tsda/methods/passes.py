"""Which rows of a batch go through the network together, and so share BN statistics."""

from typing import Literal

import torch

from tsda.datasets.batches import Batch
from tsda.models.tsn import TSN, Output

Passes = Literal["separate", "shared", "per_domain"]


def forward_batches(network: TSN, batch: Batch, passes: Passes) -> tuple[torch.Tensor, Output]:
    """The logits of the class batch, and the output for the domain batch."""
    if passes == "separate":
        logits = network(batch.snippets[batch.class_rows]).logits
        return logits, network(batch.snippets[batch.domain_rows])
    if passes == "shared":
        logits, taps = network(batch.snippets)
    else:
        with network.statistics_kept():
            source = network(batch.snippets[: batch.half])
        target = network(batch.snippets[batch.half :])
        logits = torch.cat([source.logits, target.logits])
        taps = [torch.cat(pair) for pair in zip(source.taps, target.taps, strict=True)]
    rows = batch.domain_rows
    return logits[batch.class_rows], Output(logits[rows], [tap[rows] for tap in taps])
