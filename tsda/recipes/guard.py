"""How far a site's model moves from the source-only one, by evidence that needs no labels."""

from typing import NamedTuple

from torch import Tensor

NO_CARRY, FULL_CARRY = 0.5, 0.8
HALF_AT = 2  # A class with so many target clips counts half.
DOUBT = 0.2  # So many more are needed for each clip by which it trails the commonest class.


class Grounds(NamedTuple):
    """Each is from 0 to 1."""

    clarity: float  # Of the source's classes in the target.
    plenty: float  # Of the target's clips, class by class.

    @property
    def strength(self) -> float:
        return self.clarity * self.plenty


def weigh(carry: float, counts: Tensor) -> Grounds:
    """`counts` has the target's clips of each class. One alone says nothing about a shift."""
    clarity = (carry - NO_CARRY) / (FULL_CARRY - NO_CARRY)
    needed = HALF_AT + DOUBT * (counts.max() - counts)
    others = (counts / (counts + needed)).sort().values[:-1]
    return Grounds(min(max(clarity, 0), 1), float(others.mean()))
