"""SPCAN (Zhang et al., 2019): CAN, plus target clips that the model selects at its own pace."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from torch import Tensor

from tsda.datasets.batches import Pick, Selection, picks
from tsda.methods.base import METHODS, Teacher
from tsda.methods.can import CAN
from tsda.methods.schedule import Course


@METHODS.register_module()
class SPCAN(CAN):
    class Options(CAN.Options):
        css: bool = True
        dss: bool = True

    teacher: Teacher = "self"

    def select(
        self, scores: Mapping[str, Tensor], accuracies: Sequence[float], course: Course
    ) -> Selection:
        """CSS takes the most confident clips and DSS the most target-like, over all classes."""
        confidence, labels = scores["probabilities"].max(1)
        domain_weights = 2 * (1 - scores["source"])

        def best(ranking: Tensor, parts: int) -> list[Pick]:
            """The first parts / T of the clips; in integers, or 29% of 100 would be 28."""
            count = parts * len(ranking) // course.epochs
            order = ranking.argsort(descending=True, stable=True)[:count]
            return picks(order, labels, confidence, domain_weights)

        return Selection(
            best(confidence, pace(accuracies) if self.options.css else 0),
            best(-scores["source"], len(accuracies) if self.options.dss else 0),
            steers_domain_batch=self.options.dss,
        )


def pace(accuracies: Sequence[float]) -> int:
    """r_c times T: one up for each epoch, but one down for a second in a row below the mean."""
    exact = [Fraction(accuracy) for accuracy in accuracies]  # Rounding must not put A below A.
    totals = enumerate(zip(exact, accumulate(exact), strict=True), 1)
    below = [False] + [accuracy < total / count for count, (accuracy, total) in totals]
    return max(sum(-1 if before and now else 1 for before, now in pairwise(below)), 0)
