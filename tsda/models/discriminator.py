"""The domain discriminator, and the gate in front of it."""

from torch import Tensor, nn

from tsda.models.tsn import BOTTLENECK


def gate(x: Tensor, factor: float) -> Tensor:
    """Exactly `x` on the way forward; on the way back, the gradient times `factor`."""
    return x.detach() + factor * (x - x.detach())


class Discriminator(nn.Module):
    """Gives each clip the logit of "source". The last tap is not `projected`."""

    def __init__(self, channels: int, hidden: tuple[int, int], projected: bool) -> None:
        super().__init__()
        self.projection = nn.Linear(channels, BOTTLENECK) if projected else nn.Identity()
        self.layers = nn.Sequential(
            nn.Linear(BOTTLENECK if projected else channels, hidden[0]),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(*hidden),
            nn.ReLU(),
            nn.Dropout(0.5),
            nn.Linear(hidden[1], 1),
        )

    def forward(self, tap: Tensor, gate_factor: float = 1) -> Tensor:
        return self.layers(gate(self.projection(tap), gate_factor)).float().mean((1, 2))
