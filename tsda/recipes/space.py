"""One encoder's features of both domains, and the source's own fit to them."""

import torch
from torch import Tensor
from torch.nn import functional

from tsda.recipes.ridge import Ridge

PENALTY = 0.3


def centred(scores: Tensor) -> Tensor:
    return scores - scores.mean(1, keepdim=True)


class Space:
    def __init__(self, source: Tensor, one_hot: Tensor, target: Tensor, scale: Tensor) -> None:
        """Each feature is multiplied by its `scale`."""
        source, counts, wanted = source * scale, one_hot.sum(0), centred(one_hot)
        self.scale, self.target = scale, target * scale
        self.class_means = (one_hot / counts.clamp(min=1)).T @ source
        self.source_centre = self.class_means[counts > 0].mean(0)
        weights = one_hot @ (
            counts[counts > 0].mean() / counts.clamp(min=1)
        )  # Classes count alike.
        self.ridge, self.source_fit = Ridge.empty(source.shape[1], len(counts), PENALTY).fit(
            functional.normalize(source - self.source_centre), wanted, weights
        )
        held_out = self.source_fit.held_out
        self.skill = max(
            float(functional.cosine_similarity(held_out.flatten(), wanted.flatten(), 0)), 0.1
        )
        self.error = float((held_out.argmax(1) != one_hot.argmax(1)).float().mean())

    def centre(self, shares: Tensor) -> Tensor:
        """The source's centre, moved by the shift that class shares do not explain."""
        return self.source_centre + self.target.mean(0) - shares @ self.class_means


def best_space(source: Tensor, one_hot: Tensor, target: Tensor, optional: int) -> Space:
    """The last `optional` features rarely carry over to another domain.

    They count, as much as all the others, only where they more than halve a large error.
    """
    sizes = [source.shape[1] - optional, optional]

    def with_gain(gain: float) -> Space:
        return Space(
            source,
            one_hot,
            target,
            torch.tensor([1.0, gain]).repeat_interleave(torch.tensor(sizes)),
        )

    plain = with_gain(0)
    if not optional or plain.error < 0.1:
        return plain
    usual, extra = (float(part.sum().sqrt()) for part in source.var(0).split(sizes))
    whole = with_gain(max(usual, 1e-3) / max(extra, 1e-3))
    return whole if whole.error < plain.error / 2 else plain
