"""How far a site's model moves from the source-only one, by evidence that needs no labels."""

from typing import NamedTuple

from torch import Tensor

NO_CARRY, FULL_CARRY = 0.5, 0.8
HALF_AT = 2  # A class with so many target clips counts half.


class Grounds(NamedTuple):
    """Each is from 0 to 1."""

    clarity: float  # Of the source's classes in the target.
    plenty: float  # Of the target's clips, class by class.

    @property
    def strength(self) -> float:
        return self.clarity * self.plenty


def weigh(carry: float, counts: Tensor) -> Grounds:
    """`counts` has the target's clips of each class. Many of one say little about the others."""
    clarity = (carry - NO_CARRY) / (FULL_CARRY - NO_CARRY)
    return Grounds(min(max(clarity, 0), 1), float((counts / (counts + HALF_AT)).mean()))
