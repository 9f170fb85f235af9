"""CAN (Zhang et al., 2018): a discriminator on each tap, collaborative or adversarial by its sign.

The last tap's weight stays at -2. The other three sum to 1 and are learnt in stage 2.
"""

from typing import Annotated

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from tsda.methods.base import METHODS
from tsda.methods.dann import DANN
from tsda.methods.schedule import Progress
from tsda.models.tsn import TSN

MOMENTUM = 0.9


@METHODS.register_module()
class CAN(DANN):
    class Options(DANN.Options):
        alpha: PositiveFloat = 0.4
        # For the ablations: fixed weights of the last taps, in place of learnt ones.
        lambdas: Annotated[tuple[float, ...], Field(min_length=1, max_length=4)] | None = None

    velocity: Tensor

    def __init__(self, network: TSN, options: Options) -> None:
        super().__init__(network, options, options.lambdas or (1 / 3, 1 / 3, 1 / 3, -2.0))
        self.register_buffer("velocity", torch.zeros(2, dtype=torch.float64))

    def after_step(self, observed: Tensor, progress: Progress) -> None:
        """Descend the signed sum of the taps' losses: weight moves to the lowest."""
        if progress.stage == 1 or self.options.lambdas:
            return
        gradient = (observed[:2] - observed[2]) / self.options.alpha
        self.velocity = MOMENTUM * self.velocity + gradient
        first, second = (self.lambdas[:2] - progress.lambda_rate * self.velocity).tolist()
        self.lambdas[:3] = self.lambdas.new_tensor(project([first, second, 1 - first - second]))

    def report(self) -> dict[str, list[float]]:
        return {"lambdas": self.lambdas.tolist()}


def project(values: list[float]) -> list[float]:
    """The nearest weights that lie in [-1, 1] and sum to 1, by bisection on a common shift."""
    low, high = min(values) - 1, max(values) + 1
    for _ in range(60):
        shift = (low + high) / 2
        clipped = [min(max(value - shift, -1.0), 1.0) for value in values]
        low, high = (shift, high) if sum(clipped) > 1 else (low, shift)
    return clipped
