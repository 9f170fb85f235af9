"""How far training has come, and what follows from that."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Course:
    """What is fixed for a whole run."""

    stage1_epochs: int  # T0
    epochs: int  # T
    lr: float  # lr0
    sources: int  # Ns
    half: int  # h


@dataclass(frozen=True)
class Progress:
    p: float  # From 0 to 1 over stages 1 and 2; then it stays.
    stage: int
    lr: float  # The base rate, lr0.
    decays: bool = True

    @property
    def rate_factor(self) -> float:
        return (1 + 10 * self.p) ** -0.75 if self.decays else 1

    @property
    def gamma(self) -> float:
        """The strength of the gates."""
        return 2 / (1 + math.exp(-10 * self.p)) - 1

    @property
    def lambda_rate(self) -> float:
        return self.lr * self.rate_factor * 0.055**self.p
