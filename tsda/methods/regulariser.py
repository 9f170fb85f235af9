"""What DAN, JAN and MCC share: the class loss plus one penalty, and no heads of their own."""

from pydantic import NonNegativeFloat
from torch import Tensor

from tsda.datasets.batches import Batch
from tsda.methods.base import Method, Step, class_loss
from tsda.methods.passes import Passes, forward_batches
from tsda.methods.schedule import Progress
from tsda.models.tsn import Output, full_precision


class Regulariser(Method):
    class Options(Method.Options):
        alpha: NonNegativeFloat = 1.0
        passes: Passes = "shared"

    def penalty(self, output: Output, progress: Progress) -> Tensor:
        """`output` has h source rows, then h target rows."""
        raise NotImplementedError

    def forward(self, batch: Batch, progress: Progress) -> Step:
        logits, output = forward_batches(self.network, batch, self.options.passes)
        with full_precision(logits):
            penalty = self.options.alpha * self.penalty(output, progress)
        return Step({"class": class_loss(logits, batch), "domain": penalty}, logits)
