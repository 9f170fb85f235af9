"""The settings of TV-L1 that have a name."""

from typing import NamedTuple


class Preset(NamedTuple):
    scales: int
    step: float  # The size of a level over that of the next finer one.
    warps: int
    iterations: int  # Per warp, at most.
    epsilon: float  # A warp ends when the root mean squared update falls to this, in pixels.
    median_every: int  # A 5x5 median of the flow, from a warp's first iteration on. 0 for none.


PRESETS = {
    "reference": Preset(5, 0.8, warps=5, iterations=300, epsilon=0.01, median_every=30),
    "fast": Preset(8, 0.5, warps=2, iterations=300, epsilon=0.025, median_every=0),
}
