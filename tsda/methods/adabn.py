"""AdaBN (Li et al., 2016): source-only weights, with the target's BN statistics.

It is the control for the other methods. They too see target clips in BN, so only what they gain
over this comes from their losses.
"""

import torch

from tsda.datasets.batches import Batch
from tsda.errors import InputError
from tsda.methods.base import METHODS, Method, Step, class_loss
from tsda.methods.schedule import Progress
from tsda.models.tsn import TSN, BatchNorm


@METHODS.register_module()
class AdaBN(Method):
    def __init__(self, network: TSN, options: Method.Options) -> None:
        if not any(isinstance(layer, BatchNorm) for layer in network.modules()):
            raise InputError("AdaBN needs BN layers, and this backbone has none: use SourceOnly")
        super().__init__(network, options)

    def forward(self, batch: Batch, progress: Progress) -> Step:
        source, target = batch.snippets.chunk(2)
        with self.network.statistics_kept():
            logits = self.network(source).logits
        with torch.no_grad():
            self.network(target)
        return Step({"class": class_loss(logits, batch)}, logits)
