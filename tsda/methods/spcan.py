"""SPCAN (Zhang et al., 2019): CAN, plus target clips that the model selects at its own pace."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from torch import Tensor

from tsda.datasets.batches import Pick, Selection
from tsda.methods.base import METHODS, Teacher
from tsda.methods.can import CAN
from tsda.models.tsn import Output


@METHODS.register_module()
class SPCAN(CAN):
    teacher: Teacher = "self"

    def score(self, output: Output) -> dict[str, Tensor]:
        return super().score(output) | {
            "source": self.discriminators[-1](output.taps[-1]).sigmoid()
        }

    def select(
        self, scores: Mapping[str, Tensor], accuracies: Sequence[float], epochs: int
    ) -> Selection:
        """CSS takes the most confident clips and DSS the most target-like, over all classes."""
        confidence, labels = scores["probabilities"].max(1)
        domain_weights = 2 * (1 - scores["source"])

        def best(ranking: Tensor, parts: int) -> list[Pick]:
            """The first parts / epochs of the clips; in integers, or 29% of 100 would be 28."""
            order = ranking.argsort(descending=True, stable=True)[: parts * len(ranking) // epochs]
            columns = order, labels[order], confidence[order], domain_weights[order]
            return [Pick(*row) for row in zip(*(c.tolist() for c in columns), strict=True)]

        return Selection(
            best(confidence, pace(accuracies)), best(-scores["source"], len(accuracies))
        )


def pace(accuracies: Sequence[float]) -> int:
    """r_c times T: one up for each epoch, but one down for a second in a row below the mean."""
    exact = [Fraction(accuracy) for accuracy in accuracies]  # Rounding must not put A below A.
    totals = enumerate(zip(exact, accumulate(exact), strict=True), 1)
    below = [False] + [accuracy < total / count for count, (accuracy, total) in totals]
    return max(sum(-1 if before and now else 1 for before, now in pairwise(below)), 0)
