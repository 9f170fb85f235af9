"""The baseline: plain TSN, trained on the source alone."""

from tsda.datasets.batches import Batch
from tsda.methods.base import METHODS, Method, Step, class_loss
from tsda.methods.schedule import Progress


@METHODS.register_module()
class SourceOnly(Method):
    uses_target = False

    def forward(self, batch: Batch, progress: Progress) -> Step:
        logits = self.network(batch.snippets).logits
        return Step({"class": class_loss(logits, batch)}, logits)
