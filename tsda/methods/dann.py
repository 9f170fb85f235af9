"""DANN (Ganin et al., 2016): one adversarial discriminator, on the bottleneck.

It is written for signed tap weights, since CAN differs only in having four and in learning them.
"""

from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from tsda.datasets.batches import Batch
from tsda.methods.base import METHODS, Method, Step, class_loss
from tsda.methods.schedule import Progress
from tsda.models.heads import Discriminator
from tsda.models.tsn import TSN, Output


@METHODS.register_module()
class DANN(Method):
    class Options(Method.Options):
        alpha: NonNegativeFloat = 1.0
        hidden: tuple[PositiveInt, PositiveInt] = (1024, 1024)
        passes: Literal["separate", "shared", "per_domain"] = "separate"

    initial_lambdas: tuple[float, ...] = (-1.0,)  # Of the last taps.
    lambdas: Tensor

    def __init__(self, network: TSN, options: Options) -> None:
        super().__init__(network, options)
        channels = [*network.channels[:-1], None][-len(self.initial_lambdas) :]
        self.discriminators = nn.ModuleList(Discriminator(c, options.hidden) for c in channels)
        self.register_buffer("lambdas", torch.tensor(self.initial_lambdas, dtype=torch.float64))

    def forward(self, batch: Batch, progress: Progress) -> Step:
        logits, taps = self._passes(batch)
        lambdas = self.lambdas.tolist()
        # The sign goes in the gate and the size in the loss: discriminators always descend.
        factors = [progress.gamma * ((weight > 0) - (weight < 0)) for weight in lambdas]
        heads = zip(self.discriminators, taps[-len(lambdas) :], factors, strict=True)
        domain_logits = torch.stack([head(tap, factor) for head, tap, factor in heads])

        is_source = torch.zeros_like(domain_logits)
        is_source[:, : batch.half] = 1
        bce = functional.binary_cross_entropy_with_logits(
            domain_logits, is_source, reduction="none"
        )
        self.tap_losses = bce.detach().mean(1)
        weighted = (bce * batch.domain_weights).mean(1)
        domain = self.options.alpha * (self.lambdas.abs().float() * weighted).sum()
        return Step({"class": class_loss(logits, batch), "domain": domain}, logits)

    def _passes(self, batch: Batch) -> Output:
        """The logits of the class batch and the taps of the domain batch.

        The choices differ in which rows share BN statistics: see docs/methods.md.
        """
        if self.options.passes == "separate":
            logits = self.network(batch.snippets[batch.class_rows]).logits
            return Output(logits, self.network(batch.snippets).taps)
        if self.options.passes == "shared":
            logits, taps = self.network(batch.snippets)
        else:
            with self.network.statistics_kept():
                source = self.network(batch.snippets[: batch.half])
            target = self.network(batch.snippets[batch.half :])
            logits = torch.cat([source.logits, target.logits])
            taps = [torch.cat(pair) for pair in zip(source.taps, target.taps, strict=True)]
        return Output(logits[batch.class_rows], taps)
