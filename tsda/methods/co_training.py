"""The networks of our `adapt` recipe: both learn one selection, which all views make together."""

import torch
from torch import Tensor
from torch.nn import functional

from tsda.datasets.batches import Batch, Selection, picks
from tsda.methods.base import METHODS, Method, Step, Teacher
from tsda.methods.schedule import Progress
from tsda.models.tsn import Output

SMOOTHING = 0.1  # Keeps the logits on the scale of the frozen heads', with which they are averaged.


@METHODS.register_module()
class CoTraining(Method):
    bottleneck = False
    teacher: Teacher = "frozen"

    def forward(self, batch: Batch, progress: Progress) -> Step:
        """Each domain is normalised by itself, and only the target's statistics are kept."""
        (source, target), (labels, guesses) = batch.snippets.chunk(2), batch.labels.chunk(2)
        with self.network.statistics_kept():
            logits = self.network(source).logits
        losses = {"class": _loss(logits, labels)}
        if progress.stage > 1:
            losses["target"] = _loss(self.network(target).logits, guesses)
        elif progress.in_last_of_stage1:
            with torch.no_grad():  # For the first votes.
                self.network(target)
        return Step(losses, logits)

    def score(self, output: Output) -> dict[str, Tensor]:
        return {"logits": output.logits}


def _loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits, labels, label_smoothing=SMOOTHING)


def surest_per_class(probabilities: Tensor, share: float) -> Selection:
    """Ranking over all classes would feed whichever is already predicted too often."""
    confidence, labels = probabilities.max(1)
    order = confidence.argsort(descending=True, stable=True)
    members = (order[labels[order] == k] for k in labels.unique())
    chosen = torch.cat([own[: max(1, round(share * len(own)))] for own in members])
    return Selection(picks(chosen, labels), fills_target_half=True)
