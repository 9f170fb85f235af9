"""Ridge regression on the source and the target together, in memory linear in the clips."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Fit(NamedTuple):
    weight: Tensor
    bias: Tensor
    held_out: Tensor  # Each fitted row's score, had that row been left out.


class Ridge(NamedTuple):
    """The normal equations of the rows so far. The last feature is the constant 1."""

    gram: Tensor
    moments: Tensor

    @classmethod
    def empty(cls, features: int, outputs: int, penalty: float) -> "Ridge":
        return cls(penalty * torch.eye(features + 1), torch.zeros(features + 1, outputs))

    def fit(self, rows: Tensor, wanted: Tensor, weights: Tensor) -> tuple["Ridge", Fit]:
        """Add these rows, and solve. Leaving one out has a closed form (Allen, 1974)."""
        x = functional.pad(rows, (0, 1), value=1)
        weighted = x.T * weights
        more = Ridge(self.gram + weighted @ x, self.moments + weighted @ wanted)
        factor = torch.linalg.cholesky(more.gram)
        solution = torch.cholesky_solve(more.moments, factor)
        spread = torch.linalg.solve_triangular(factor, x.T, upper=False).square_().sum(0)
        leverage = (spread * weights)[:, None]
        held_out = (x @ solution - leverage * wanted) / (1 - leverage)
        return more, Fit(solution[:-1], solution[-1], held_out)
