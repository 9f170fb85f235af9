"""The TV-L1 kernel for one pyramid level, on one CPU thread.

The state is one array of shape (height + 1, PLANES, stride): all planes of an image row lie
together, so an iteration is a single sweep through memory. Row 0 and the columns past the image
stay zero, which stands in for every border case of the divergence.
"""

from math import floor
from typing import Any

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from tsda.flow import lanes, maths
from tsda.flow.compiled import checksum, kept
from tsda.flow.lanes import WIDTH, broadcast, lane, load, merge, store, swap_halves

Floats = NDArray[np.float32]
Lanes = Any

# Planes: the flow, its four duals, and the residual linearised as RHO + IX * U + IY * V.
U, V, PUX, PUY, PVX, PVY, IX, IY, RHO = range(9)
PLANES = 9
MARGIN = 4  # Zeros round the second frame: a whole bicubic window fits in them.

# Helpers allocate nothing, so they go without reference counting, which would cost more than they.
_helper = njit(error_model="numpy", forceinline=True, _nrt=False)
_centred_difference = _helper(maths.centred_difference)
_cubic_weights = _helper(maths.cubic_weights)
_linearise = _helper(maths.linearise)
_primal_step = _helper(maths.primal_step)
_dual_step = _helper(maths.dual_step)


@_helper
def _primal_row(state: Floats, y: int, width: int, change: Lanes) -> Lanes:
    """Update the flow, and add the squared update to `change`."""
    s = state.shape[2]
    row = PLANES * s
    for i in range((y + 1) * row, (y + 1) * row + width, WIDTH):
        u, v = load(state, i + U * s), load(state, i + V * s)
        ix, iy, rho = load(state, i + IX * s), load(state, i + IY * s), load(state, i + RHO * s)
        div_u = _divergence(state, i + PUX * s, i + PUY * s, row)
        div_v = _divergence(state, i + PVX * s, i + PVY * s, row)
        du, dv = _primal_step(u, v, ix, iy, rho, div_u, div_v)
        store(state, i + U * s, u + du)
        store(state, i + V * s, v + dv)
        change = change + (du * du + dv * dv)
    return change


@_helper
def _divergence(state: Floats, px: int, py: int, row: int) -> Lanes:
    return (load(state, px) - load(state, px - 1)) + (load(state, py) - load(state, py - row))


@_helper
def _dual_row(state: Floats, y: int, width: int, inside: Floats) -> None:
    """The flow's forward differences are zero across the image's edge."""
    s = state.shape[2]
    row = PLANES * s
    below = row if y + 2 < state.shape[0] else 0
    start, last = (y + 1) * row, (width - 1) // WIDTH * WIDTH
    for i in range(start, start + last, WIDTH):
        _duals(state, i, below, broadcast(1))
    _duals(state, start + last, below, load(inside, last + 1))


@_helper
def _duals(state: Floats, i: int, below: int, has_right: Lanes) -> None:
    s = state.shape[2]
    u, v = load(state, i + U * s), load(state, i + V * s)
    ux, uy = (load(state, i + U * s + 1) - u) * has_right, load(state, i + U * s + below) - u
    vx, vy = (load(state, i + V * s + 1) - v) * has_right, load(state, i + V * s + below) - v
    pux, puy = _dual_step(load(state, i + PUX * s), load(state, i + PUY * s), ux, uy)
    pvx, pvy = _dual_step(load(state, i + PVX * s), load(state, i + PVY * s), vx, vy)
    store(state, i + PUX * s, pux)
    store(state, i + PUY * s, puy)
    store(state, i + PVX * s, pvx)
    store(state, i + PVY * s, pvy)


@_helper
def _iterate(state: Floats, width: int, inside: Floats, count: int) -> float:
    """`count` iterations in one sweep. Returns the last one's mean squared update.

    The dual update runs a row behind the primal, and each iteration a row behind the one before.
    """
    height = state.shape[0] - 1
    change = broadcast(0)
    for front in range(height + count):
        for k in range(count):
            y = front - k
            if 0 <= y < height:
                more = _primal_row(state, y, width, change)
                change = more if k == count - 1 else change
            if 0 < y <= height:
                _dual_row(state, y - 1, width, inside)
    total = 0.0
    for k in range(WIDTH):
        total += lane(change, k)
    return total / (height * width)


@_helper
def _median(state: Floats, plane: int, width: int, inside: Floats, scratch: Floats) -> None:
    """A 5x5 median in place, edges repeated. Neighbouring windows share their sorted columns."""
    height, s, t = state.shape[0] - 1, state.shape[2], scratch.shape[1]
    row = PLANES * s
    columns, pairs, held = 0, 5 * t, 15 * t  # Sections of `scratch`.
    for y in range(height):
        # Rows above y are filtered already; their old values are held in `scratch`.
        old_2, old_1 = held + y % 2 * t, held + (y + 1) % 2 * t
        here = (y + 1) * row + plane * s
        next_1, next_2 = here + min(1, height - 1 - y) * row, here + min(2, height - 1 - y) * row
        for x in range(0, width, WIDTH):
            centre = load(state, here + x)
            if y == 0:
                store(scratch, old_2 + x, centre)
                store(scratch, old_1 + x, centre)
            upper = merge((load(scratch, old_2 + x),), (load(scratch, old_1 + x),))
            lower = merge((load(state, next_1 + x),), (load(state, next_2 + x),))
            column = merge(merge(upper, lower), (centre,))
            store(scratch, old_2 + x, centre)
            for k in range(5):
                store(scratch, columns + k * t + x + 2, column[k])
        for k in range(5):
            scratch[k, 0] = scratch[k, 1] = scratch[k, 2]
            scratch[k, width + 2] = scratch[k, width + 3] = scratch[k, width + 1]
        for x in range(0, width + 2, WIDTH):
            pair = merge(_five(scratch, columns + x), _five(scratch, columns + x + 1))
            for k in range(10):
                store(scratch, pairs + k * t + x, pair[k])
        for x in range(0, width, WIDTH):
            left = _five(scratch, pairs + x) + _five(scratch, pairs + 5 * t + x)
            right = _five(scratch, pairs + x + 2) + _five(scratch, pairs + 5 * t + x + 2)
            window = merge(merge(left, right)[7:13], _five(scratch, columns + x + 4))
            store(state, here + x, window[5] * load(inside, x))


@_helper
def _five(scratch: Floats, i: int) -> tuple[Lanes, ...]:
    t = scratch.shape[1]
    return (
        load(scratch, i),
        load(scratch, i + t),
        load(scratch, i + 2 * t),
        load(scratch, i + 3 * t),
        load(scratch, i + 4 * t),
    )


@_helper
def _warp(state: Floats, first: Floats, texels: Floats, ramp: Floats, scratch: Floats) -> None:
    """Sample the second frame and its gradients where the flow points, and linearise there."""
    height, width = first.shape
    s, t, pitch = state.shape[2], scratch.shape[1], 4 * texels.shape[1]
    for y in range(height):
        here = (y + 1) * PLANES * s
        for x in range(0, width, WIDTH):
            # Three pixels outside the frame, the window holds only zeros: go no further.
            to_x = min(max(load(ramp, x) + load(state, here + U * s + x), -3), width + 1)
            to_y = min(max(y + load(state, here + V * s + x), -3), height + 1)
            weights = _cubic_weights(to_x - floor(to_x)) + _cubic_weights(to_y - floor(to_y))
            for k in range(8):
                store(scratch, k * t + x, weights[k])
            store(scratch, 8 * t + x, floor(to_x) + (MARGIN - 1))
            store(scratch, 9 * t + x, floor(to_y) + (MARGIN - 1))
        for x in range(np.uintp(width)):
            corner = int(scratch[9, x]) * pitch + int(scratch[8, x]) * 4
            left = load(texels, corner) * scratch[4, x]  # A vector holds two texels.
            right = load(texels, corner + WIDTH) * scratch[4, x]
            for k in range(1, 4):
                left = left + load(texels, corner + k * pitch) * scratch[4 + k, x]
                right = right + load(texels, corner + k * pitch + WIDTH) * scratch[4 + k, x]
            even = left * scratch[0, x] + right * scratch[2, x]
            odd = left * scratch[1, x] + right * scratch[3, x]
            sample = even + swap_halves(odd)
            state[y + 1, RHO, x] = lane(sample, 0) - first[y, x]
            state[y + 1, IX, x] = lane(sample, 1)
            state[y + 1, IY, x] = lane(sample, 2)
        for i in range(here, here + width, WIDTH):
            ix, iy = load(state, i + IX * s), load(state, i + IY * s)
            u, v = load(state, i + U * s), load(state, i + V * s)
            store(state, i + RHO * s, _linearise(load(state, i + RHO * s), ix, iy, u, v))


@_helper
def _fill_texels(texels: Floats, image: Floats) -> None:
    """Interleave an image with its centred gradients, so that one load serves all three."""
    height, width = image.shape
    for y in range(height):
        above, here, below = image[max(y - 1, 0)], image[y], image[min(y + 1, height - 1)]
        out = texels[y + MARGIN, MARGIN:]
        for x in range(width):
            out[x, 0] = here[x]
            out[x, 1] = _centred_difference(here[max(x - 1, 0)], here[min(x + 1, width - 1)])
            out[x, 2] = _centred_difference(above[x], below[x])


@_helper
def _converge(
    state: Floats,
    width: int,
    inside: Floats,
    scratch: Floats,
    iterations: int,
    limit: float,
    median_every: int,
) -> None:
    """Iterate until the mean squared update is within `limit`."""
    done, count = 0, 1
    while done < iterations:
        if median_every:
            count = min(count, median_every - done % median_every)
            if done % median_every == 0:
                for plane in range(2):
                    _median(state, plane, width, inside, scratch)
        change = _iterate(state, width, inside, count)
        if change <= limit:
            return
        done += count  # The update shrinks slowly: far from the limit, a sweep may take several.
        count = min(1 + (change > 1.25 * limit) + (change > 4 * limit), iterations - done)


def _define_refine(sources: int) -> Any:
    @kept
    @njit(nogil=True, error_model="numpy")
    def refine(
        first: Floats,
        second: Floats,
        flow: Floats,
        warps: int,
        iterations: int,
        epsilon: float,
        median_every: int,
    ) -> int:
        """Improve `flow`, of shape (2, height, width), in place. All arrays are contiguous."""
        height, width = first.shape
        stride = (width + WIDTH - 1) // WIDTH * WIDTH + WIDTH
        state = np.zeros((height + 1, PLANES, stride), np.float32)
        texels = np.zeros((height + 2 * MARGIN + 1, width + 2 * MARGIN + 1, 4), np.float32)
        scratch = np.zeros((17, stride + WIDTH), np.float32)
        ramp, inside = np.zeros(stride, np.float32), np.zeros(stride, np.float32)
        for x in range(width):
            ramp[x], inside[x] = x, 1
        _fill_texels(texels, second)
        for y in range(height):
            for plane in range(2):
                _copy(flow[plane, y], state[y + 1, plane], width)
        for _ in range(warps):
            _warp(state, first, texels, ramp, scratch)
            _converge(state, width, inside, scratch, iterations, epsilon * epsilon, median_every)
        for y in range(height):
            for plane in range(2):
                _copy(state[y + 1, plane], flow[plane, y], width)
        return sources

    return refine


@_helper
def _copy(source: Floats, out: Floats, count: int) -> None:
    for x in range(count):
        out[x] = source[x]


refine = _define_refine(checksum(lanes, maths))


def shrink(image: Floats, step: float) -> np.ndarray:
    return cv2.resize(image, None, fx=step, fy=step)


def start_flow(first: Floats, coarse: Floats | None, gain: float) -> Floats:
    """Zero, or the coarser level's flow at this level's size."""
    if coarse is None:
        return np.zeros((2, *first.shape), np.float32)
    flow = np.empty((2, *first.shape), np.float32)
    for source, out in zip(coarse * np.float32(gain), flow, strict=True):
        cv2.resize(source, first.shape[::-1], dst=out)
    return flow
