"""TDSR (Tang and Jia, 2021): after ViCatDA, fine-tune on the target's own clusters."""

from collections.abc import Mapping, Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from tsda.datasets.batches import Batch, Selection, picks
from tsda.methods.base import METHODS, Step, class_loss
from tsda.methods.schedule import Course, Progress
from tsda.methods.vicatda import ViCatDA
from tsda.models.tsn import TSN, Output

MOST_ROUNDS = 100


@METHODS.register_module()
class TDSR(ViCatDA):
    class Options(ViCatDA.Options):
        target_epochs: PositiveInt = 10

    def __init__(self, network: TSN, options: Options) -> None:
        super().__init__(network, options)
        self.target_epochs = options.target_epochs

    def forward(self, batch: Batch, progress: Progress) -> Step:
        if progress.stage < 3:
            return super().forward(batch, progress)
        logits = self.network(batch.snippets).logits
        return Step({"cluster": class_loss(logits, batch)}, logits)

    def score(self, output: Output) -> dict[str, Tensor]:
        return {"logits": output.logits, "features": output.features}

    def select(
        self, scores: Mapping[str, Tensor], accuracies: Sequence[float], course: Course
    ) -> Selection:
        labels, _ = cluster(scores["features"], scores["logits"].argmax(1))
        return Selection(picks(torch.arange(len(labels)), labels))


def cluster(features: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Spherical k-means from `labels` on: the labels, and the centres of the classes among them."""
    points = functional.normalize(features)
    classes, members = labels.unique(return_inverse=True)
    centres = points.new_zeros(len(classes), points.shape[1])
    for _ in range(MOST_ROUNDS):
        filled = members.unique()  # A class that has become empty keeps its centre.
        centres[filled] = torch.zeros_like(centres).index_add_(0, members, points)[filled]
        before, members = members, (points @ functional.normalize(centres).T).argmax(1)
        if torch.equal(before, members):
            break
    return classes[members], centres
