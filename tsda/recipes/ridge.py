"""Ridge regression that also scores each row as if its scene had been left out."""

from typing import NamedTuple

import torch
from torch import Tensor

from tsda.recipes.scenes import AT_ONCE, Scenes


class Fit(NamedTuple):
    solution: Tensor  # (features, outputs)
    factor: Tensor  # Cholesky's, of the normal equations.
    held_out: Tensor  # Each row's scores, by a fit to the rows of other scenes.


def ridge(rows: Tensor, wanted: Tensor, weights: Tensor, penalty: float, scenes: Scenes) -> Fit:
    """Leaving rows out has a closed form (Allen, 1974), so one solution serves for all."""
    weighted = rows.T * weights
    factor = torch.linalg.cholesky(penalty * torch.eye(rows.shape[1]) + weighted @ rows)
    solution = torch.cholesky_solve(weighted @ wanted, factor)
    whitened, errors = _whitened(rows, factor), wanted - rows @ solution
    held_out_errors = []
    for group, shared in zip(*(part.split(AT_ONCE) for part in scenes), strict=True):
        own = whitened[group]
        influence = own @ own.mT * (weights[group] * shared)[:, None]
        without = torch.linalg.solve(torch.eye(group.shape[1]) - influence, errors[group])
        held_out_errors.append(without[:, 0])
    return Fit(solution, factor, wanted - torch.cat(held_out_errors))


def taught(base: Fit, rows: Tensor, wanted: Tensor) -> Fit:
    """With further rows of weight 1, whose labels are sure. They get no held-out scores."""
    factor = torch.linalg.cholesky(base.factor @ base.factor.T + rows.T @ rows)
    step = torch.cholesky_solve(rows.T @ (wanted - rows @ base.solution), factor)
    return Fit(base.solution + step, factor, base.held_out)


class Extension:
    """A fit with further rows, whose labels and weights may change from one try to the next."""

    def __init__(self, base: Fit, rows: Tensor, scenes: Scenes) -> None:
        self._base, self._scenes = base, scenes
        self.base_scores = rows @ base.solution
        # So whitened, the base acts as a penalty of 1. Few rows need only as many dimensions.
        self._rows = _whitened(rows, base.factor)
        self._basis = None
        if len(rows) < rows.shape[1]:
            self._basis, triangle = torch.linalg.qr(self._rows.T)
            self._rows = triangle.T

    def fit(self, wanted: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
        """The solution for all rows, and the held-out scores of the further ones."""
        fit = ridge(self._rows, wanted - self.base_scores, weights, 1, self._scenes)
        step = fit.solution if self._basis is None else self._basis @ fit.solution
        step = torch.linalg.solve_triangular(self._base.factor.T, step, upper=True)
        return self._base.solution + step, self.base_scores + fit.held_out


def _whitened(rows: Tensor, factor: Tensor) -> Tensor:
    return torch.linalg.solve_triangular(factor, rows.T, upper=False).T
