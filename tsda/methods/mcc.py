"""MCC (Jin et al., 2020): minimise how much the target's predictions confuse pairs of classes."""

from torch import Tensor, special

from tsda.methods.base import METHODS
from tsda.methods.regulariser import Regulariser
from tsda.methods.schedule import Progress
from tsda.models.tsn import Output

TEMPERATURE = 2.5


@METHODS.register_module()
class MCC(Regulariser):
    def penalty(self, output: Output, progress: Progress) -> Tensor:
        return class_confusion(output.logits.chunk(2)[1])


def class_confusion(logits: Tensor) -> Tensor:
    p = (logits / TEMPERATURE).softmax(1)
    weights = 1 + (-special.entr(p.detach()).sum(1, keepdim=True)).exp()  # Sure rows count more.
    confusion = p.T @ (p * weights / weights.mean())
    confusion = confusion / confusion.sum(1, keepdim=True).clamp(min=1e-12)
    return (confusion.sum() - confusion.trace()) / len(confusion)
