"""CatDA (Tang and Jia, 2021): a source head and a target head, under one softmax, as adversary.

The heads are F and the backbone is G. The network's own classifier is the target head.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from tsda.datasets.batches import Batch
from tsda.methods.base import METHODS, Method, Step
from tsda.methods.schedule import Progress
from tsda.models.tsn import TSN, full_precision

S, T = 0, 1  # The heads.


class Rows(NamedTuple):
    """Features (rows, channels) or logits (rows, 2, classes) of one step's passes."""

    source: Tensor
    target: Tensor
    as_source: Tensor  # The rows that stand for the source in the adversarial terms.
    as_target: Tensor


@METHODS.register_module()
class CatDA(Method):
    class Options(Method.Options):
        weighting: Literal["cross", "same"] = "cross"
        levels: Literal["both", "domain", "category"] = "both"
        passes: Literal["separate", "per_domain"] = "separate"

    bottleneck = False

    def __init__(self, network: TSN, options: Options) -> None:
        super().__init__(network, options)
        self.source_head = network.new_head()

    def forward(self, batch: Batch, progress: Progress) -> Step:
        features, shares = self._rows(*batch.snippets.chunk(2))
        labels, heads = batch.labels[: batch.half], (self.source_head, self.network.classifier)
        weight, bias = torch.cat([h.weight for h in heads]), torch.cat([h.bias for h in heads])

        def logits(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
            return functional.linear(x, weight, bias).unflatten(1, (2, -1))

        # One backward pass serves both players, since each sees the other's part as a constant.
        with full_precision(weight):
            for_f = Rows(*(logits(x.detach(), weight, bias) for x in features))
            for_g = Rows(*(logits(x, weight.detach(), bias.detach()) for x in features))
        cls, d_f, c_f = self.terms(for_f, labels, shares, S)
        loss_f = cls + d_f + progress.gamma * c_f
        cls, d_g, c_g = self.terms(for_g, labels, shares, T)
        loss_g = 0.5 * cls + progress.gamma * (d_g + c_g)
        return Step({"heads": loss_f, "backbone": loss_g}, for_f.source[:, T])

    def terms(
        self, z: Rows, labels: Tensor, shares: tuple[float, float], home: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        """cls, D and C. Source rows should go to the head `home`, and target rows to the other."""
        away = 1 - home
        cls = functional.cross_entropy(z.source[:, S], labels)
        cls = cls + functional.cross_entropy(z.source[:, T], labels)
        log_s = z.as_source.flatten(1).log_softmax(1).view_as(z.as_source)[:, home]
        log_t = z.as_target.flatten(1).log_softmax(1).view_as(z.as_target)[:, away]
        q = z.target[:, home if self.options.weighting == "cross" else away].softmax(1)
        domain = -shares[0] * log_s.logsumexp(1).mean() - shares[1] * log_t.logsumexp(1).mean()
        category = shares[0] * functional.nll_loss(log_s, labels)
        category = category - shares[1] * (q * log_t).sum(1).mean()
        if self.options.levels == "category":
            domain = 0 * domain
        elif self.options.levels == "domain":
            category = 0 * category
        return cls, domain, category

    def _rows(self, source: Tensor, target: Tensor) -> tuple[Rows, tuple[float, float]]:
        """Features, and how much the source's and the target's adversarial terms weigh."""
        with self._not_target():
            s = self._features(source)
        t = self._features(target)
        return Rows(s, t, s, t), (1, 1)

    def _features(self, snippets: Tensor) -> Tensor:
        return self.network(snippets).features

    def _not_target(self) -> AbstractContextManager[None]:
        per_domain = self.options.passes == "per_domain"
        return self.network.statistics_kept() if per_domain else nullcontext()
