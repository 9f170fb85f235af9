"""How often two models give a clip the same label."""

from tsda.schema import Schema

CLEAR_KAPPA = 0.2  # Below this, two models agree hardly more than by chance.


class Agreement(Schema):
    alike: float  # The share of clips.
    chance: float  # What their class shares alone would give.

    def exceeds_chance(self, kappa: float = CLEAR_KAPPA) -> bool:
        """By this share of the room above it: Cohen's kappa."""
        return self.alike - self.chance > kappa * (1 - self.chance)
