"""How far a site's model moves from the source-only one, by evidence that needs no labels."""

from typing import NamedTuple

NO_CARRY, FULL_CARRY = 0.5, 0.8
HALF_AT = 2  # With so many clips a class, the model moves half of the way.


class Grounds(NamedTuple):
    """Each is from 0 to 1."""

    clarity: float  # Of the source's classes in the target.
    plenty: float  # Of the target's clips.

    @property
    def strength(self) -> float:
        return self.clarity * self.plenty


def weigh(carry: float, clips: float, classes: int) -> Grounds:
    clarity = (carry - NO_CARRY) / (FULL_CARRY - NO_CARRY)
    return Grounds(min(max(clarity, 0), 1), clips / (clips + HALF_AT * classes))
