"""DANN (Ganin et al., 2016): one adversarial discriminator, on the bottleneck.

It is written for signed tap weights, since CAN differs only in having four and in learning them.
"""

from collections.abc import Sequence

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from tsda.datasets.batches import Batch
from tsda.methods.base import METHODS, Method, Step, class_loss
from tsda.methods.passes import Passes, forward_batches
from tsda.methods.schedule import Progress
from tsda.models.discriminator import Discriminator
from tsda.models.tsn import TSN, Output, full_precision


@METHODS.register_module()
class DANN(Method):
    class Options(Method.Options):
        alpha: NonNegativeFloat = 1.0
        hidden: tuple[PositiveInt, PositiveInt] = (1024, 1024)
        passes: Passes = "separate"

    lambdas: Tensor

    def __init__(self, network: TSN, options: Options, lambdas: Sequence[float] = (-1.0,)) -> None:
        """`lambdas` are the weights of the last taps."""
        super().__init__(network, options)
        taps = [(channels, True) for channels in network.channels[:-1]]
        taps.append((network.classifier.in_features, False))
        self.discriminators = nn.ModuleList(
            Discriminator(channels, options.hidden, projected)
            for channels, projected in taps[-len(lambdas) :]
        )
        self.register_buffer("lambdas", torch.tensor(lambdas, dtype=torch.float64))

    def forward(self, batch: Batch, progress: Progress) -> Step:
        lambdas = self.lambdas.tolist()  # First, while there is no work on a GPU to wait for.
        logits, (_, taps) = forward_batches(self.network, batch, self.options.passes)
        # The sign goes in the gate and the size in the loss: discriminators always descend.
        factors = [progress.gamma * ((weight > 0) - (weight < 0)) for weight in lambdas]
        heads = zip(self.discriminators, taps[-len(lambdas) :], factors, strict=True)
        domain_logits = torch.stack([head(tap, factor) for head, tap, factor in heads])

        is_source = torch.zeros_like(domain_logits)
        is_source[:, : batch.half] = 1
        bce = functional.binary_cross_entropy_with_logits(
            domain_logits, is_source, reduction="none"
        )
        weighted = (bce * batch.domain_weights[batch.domain_rows]).mean(1)
        domain = self.options.alpha * (self.lambdas.abs().float() * weighted).sum()
        losses = {"class": class_loss(logits, batch), "domain": domain}
        return Step(losses, logits, bce.detach().mean(1))

    def score(self, output: Output) -> dict[str, Tensor]:
        with full_precision(output.logits):  # In bf16 many clips would tie.
            source = self.discriminators[-1](output.taps[-1]).sigmoid()
        return super().score(output) | {"source": source}
