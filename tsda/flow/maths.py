"""TV-L1 at one pixel (Zach, Pock and Bischof, 2007), in plain arithmetic.

The CPU kernel compiles these functions for vectors of pixels, and the GPU kernel for single ones.
The constants are float32, or they would turn the GPU's arithmetic into float64.
"""

from math import sqrt
from typing import Any

import numpy as np

Value = Any

_TAU, _LAMBDA, _THETA = 0.25, 0.15, 0.3
THETA, REACH, INERTIA = map(np.float32, (_THETA, _LAMBDA * _THETA, _THETA / _TAU))
ONE, HALF, TINY = map(np.float32, (1, 0.5, 1e-10))
A, A_PLUS_2, A_PLUS_3 = map(np.float32, (-0.75, 1.25, 2.25))


def centred_difference(before: Value, after: Value) -> Value:
    return HALF * (after - before)


def cubic_weights(fraction: Value) -> tuple[Value, Value, Value, Value]:
    """Keys' kernel with OpenCV's a, on the two samples before a position and the two after."""
    rest = ONE - fraction
    outer = A * fraction * rest
    return (
        outer * rest,
        (A_PLUS_2 * fraction - A_PLUS_3) * fraction * fraction + ONE,
        (A_PLUS_2 * rest - A_PLUS_3) * rest * rest + ONE,
        outer * fraction,
    )


def linearise(difference: Value, ix: Value, iy: Value, u: Value, v: Value) -> Value:
    """rho, such that the residual near this flow is rho + ix * u + iy * v."""
    return difference - ix * u - iy * v


def primal_step(
    u: Value, v: Value, ix: Value, iy: Value, rho: Value, div_u: Value, div_v: Value
) -> tuple[Value, Value]:
    """The change in the flow: the thresholded data term, and the duals' divergence."""
    pull = min(max((rho + ix * u + iy * v) / (TINY + ix * ix + iy * iy), -REACH), REACH)
    return THETA * div_u - pull * ix, THETA * div_v - pull * iy


def dual_step(px: Value, py: Value, dx: Value, dy: Value) -> tuple[Value, Value]:
    """One component's duals, moved along its forward differences."""
    shrink = ONE / (INERTIA + sqrt(TINY + dx * dx + dy * dy))
    return (INERTIA * px + dx) * shrink, (INERTIA * py + dy) * shrink
