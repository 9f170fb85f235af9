"""The TV-L1 kernels for CUDA, on many pairs at a time: arrays have the pair as their first axis.

A block of threads solves one pair's level from start to end. Each pair therefore stops by its own
test, and the host never waits between iterations.
"""

import warnings
from functools import cache
from math import floor
from typing import Any

import numpy as np
from numba import config, cuda, float32

from tsda.errors import InputError
from tsda.flow import maths
from tsda.flow.compiled import checksum, kept
from tsda.memory import memory_advice

Array = Any

# A block has 65,536 registers. The simulator starts a real thread for each of its threads.
BLOCK, LIMITS = ((2, 2), {}) if config.ENABLE_CUDASIM else ((32, 32), {"max_registers": 64})
THREADS = BLOCK[0] * BLOCK[1]  # A power of two.
ZERO, HALF = map(np.float32, (0, 0.5))

# Planes of a pair's work space: the duals of u and v, the linearised residual, the second frame's
# gradients, and a flow component before its median.
PX, PY, IX, IY, RHO, GX, GY, HELD, PLANES = 0, 2, 4, 5, 6, 7, 8, 9, 10

_device = cuda.jit(device=True, fastmath=True)
_centred_difference = _device(maths.centred_difference)
_cubic_weights = _device(maths.cubic_weights)
_linearise = _device(maths.linearise)
_primal_step = _device(maths.primal_step)
_dual_step = _device(maths.dual_step)

# The last chunk of a video is small, whatever we do.
warnings.filterwarnings("ignore", "(?s).*Grid size .* under-utilization")


@cache
def require_gpu() -> None:
    if not cuda.is_available():
        raise InputError("flow on cuda needs an NVIDIA GPU, and tsda installed with its gpu extra")
    try:
        with memory_advice():
            _trial[1, 1](cuda.device_array(1, np.float32))
    except MemoryError:
        raise
    except Exception as error:  # From the driver, NVIDIA's compiler or Numba.
        raise InputError(
            f"Numba cannot use this GPU ({type(error).__name__}: {error}). Install tsda with its "
            "gpu extra and update NVIDIA's driver, or use --device cpu"
        ) from error


@kept
@cuda.jit
def _trial(out: Array) -> None:
    out[0] = 0


def upload(frames: np.ndarray) -> Array:
    require_gpu()
    return cuda.to_device(frames)


def shrink(images: Array, step: float) -> Array:
    count, height, width = images.shape
    out = cuda.device_array((count, round(height * step), round(width * step)), np.float32)
    _resize[count, BLOCK](images, out, *map(np.float32, (1 / step, 1 / step, 1)))
    return out


def start_flow(first: Array, coarse: Array | None, gain: float) -> Array:
    count, height, width = first.shape
    if coarse is None:
        return cuda.to_device(np.zeros((count, 2, height, width), np.float32))
    rows, columns = coarse.shape[2:]
    out = cuda.device_array((2 * count, height, width), np.float32)
    factors = map(np.float32, (rows / height, columns / width, gain))
    _resize[2 * count, BLOCK](coarse.reshape(2 * count, rows, columns), out, *factors)
    return out.reshape(count, 2, height, width)


def refine(first: Array, second: Array, flow: Array, *settings: float) -> None:
    count, height, width = first.shape
    work = cuda.device_array((count, PLANES, height, width), np.float32)
    _refine[count, BLOCK](first, second, flow, work, *settings)


@_device
def _rows(image: Array) -> range:
    """This thread's share of them."""
    return range(cuda.threadIdx.y, image.shape[0], BLOCK[1])


@_device
def _columns(image: Array) -> range:
    return range(cuda.threadIdx.x, image.shape[1], BLOCK[0])


@_device
def _at(image: Array, y: int, x: int) -> float:
    """With the edges repeated."""
    return float32(image[min(max(y, 0), image.shape[0] - 1), min(max(x, 0), image.shape[1] - 1)])


@kept
@cuda.jit(fastmath=True, **LIMITS)
def _resize(images: Array, outs: Array, step_y: float, step_x: float, gain: float) -> None:
    """Bilinear, with OpenCV's sampling positions."""
    image, out = images[cuda.blockIdx.x], outs[cuda.blockIdx.x]
    for y in _rows(out):
        for x in _columns(out):
            to_y, to_x = (float32(y) + HALF) * step_y - HALF, (float32(x) + HALF) * step_x - HALF
            i, j = int(floor(to_y)), int(floor(to_x))
            down, across = to_y - float32(i), to_x - float32(j)
            top, bottom = _at(image, i, j), _at(image, i + 1, j)
            top += across * (_at(image, i, j + 1) - top)
            bottom += across * (_at(image, i + 1, j + 1) - bottom)
            out[y, x] = gain * (top + down * (bottom - top))


@_device
def _warp(first: Array, second: Array, flow: Array, work: Array, y: int, x: int) -> None:
    height, width = first.shape
    u, v = flow[0, y, x], flow[1, y, x]
    to_y, to_x = float32(y) + v, float32(x) + u
    top, left = int(floor(to_y)), int(floor(to_x))
    down, across = _cubic_weights(to_y - float32(top)), _cubic_weights(to_x - float32(left))
    sample, ix, iy = ZERO, ZERO, ZERO
    for a in range(4):
        for b in range(4):
            i, j, weight = top + a - 1, left + b - 1, down[a] * across[b]
            if 0 <= i < height and 0 <= j < width:
                sample += weight * float32(second[i, j])
                ix += weight * work[GX, i, j]
                iy += weight * work[GY, i, j]
    work[IX, y, x], work[IY, y, x] = ix, iy
    work[RHO, y, x] = _linearise(sample - float32(first[y, x]), ix, iy, u, v)


@_device
def _median(image: Array, y: int, x: int) -> float:
    """Insert each value among the thirteen lowest so far. Fixed loops keep these in registers."""
    lowest = cuda.local.array(13, np.float32)
    for k in range(13):
        lowest[k] = np.inf
    for i in range(y - 2, y + 3):
        for j in range(x - 2, x + 3):
            value = _at(image, i, j)
            for k in range(13):
                lowest[k], value = min(lowest[k], value), max(lowest[k], value)
    return lowest[12]


@_device
def _filter(plane: Array, held: Array) -> None:
    for y in _rows(plane):
        for x in _columns(plane):
            held[y, x] = plane[y, x]
    cuda.syncthreads()
    for y in _rows(plane):
        for x in _columns(plane):
            plane[y, x] = _median(held, y, x)
    cuda.syncthreads()


@_device
def _divergence(px: Array, py: Array, y: int, x: int) -> float:
    return px[y, x] - (px[y, x - 1] if x else ZERO) + py[y, x] - (py[y - 1, x] if y else ZERO)


@_device
def _next_duals(plane: Array, px: Array, py: Array, y: int, x: int) -> tuple[float, float]:
    dx, dy = _at(plane, y, x + 1) - plane[y, x], _at(plane, y + 1, x) - plane[y, x]
    return _dual_step(px[y, x], py[y, x], dx, dy)


@_device
def _iterate(flow: Array, work: Array) -> np.float32:
    """One iteration. Returns the sum of the squared updates of this thread's pixels.

    All of a pixel's reads come before its first write, so the thread waits for memory only once.
    """
    u, v, change = flow[0], flow[1], ZERO
    for y in _rows(u):
        for x in _columns(u):
            old_u, old_v = u[y, x], v[y, x]
            div_u = _divergence(work[PX], work[PY], y, x)
            div_v = _divergence(work[PX + 1], work[PY + 1], y, x)
            ix, iy, rho = work[IX, y, x], work[IY, y, x], work[RHO, y, x]
            du, dv = _primal_step(old_u, old_v, ix, iy, rho, div_u, div_v)
            u[y, x], v[y, x] = old_u + du, old_v + dv
            change += du * du + dv * dv
    cuda.syncthreads()
    for y in _rows(u):
        for x in _columns(u):
            of_u = _next_duals(u, work[PX], work[PY], y, x)
            of_v = _next_duals(v, work[PX + 1], work[PY + 1], y, x)
            work[PX, y, x], work[PY, y, x] = of_u
            work[PX + 1, y, x], work[PY + 1, y, x] = of_v
    return change


@_device
def _block_sum(value: float, sums: Array) -> float:
    """In a fixed order, so that a rerun stops at the same iteration."""
    me = cuda.threadIdx.y * BLOCK[0] + cuda.threadIdx.x
    sums[me], half = value, THREADS // 2
    cuda.syncthreads()
    while half:
        if me < half:
            sums[me] += sums[me + half]
        cuda.syncthreads()
        half //= 2
    return sums[0]


@_device
def _prepare(second: Array, work: Array) -> None:
    for y in _rows(second):
        for x in _columns(second):
            for dual in range(PX, PY + 2):
                work[dual, y, x] = ZERO
            work[GX, y, x] = _centred_difference(_at(second, y, x - 1), _at(second, y, x + 1))
            work[GY, y, x] = _centred_difference(_at(second, y - 1, x), _at(second, y + 1, x))
    cuda.syncthreads()


def _define_refine(sources: int) -> Any:
    @kept
    @cuda.jit(fastmath=True, **LIMITS)
    def refine_pairs(
        firsts: Array,
        seconds: Array,
        flows: Array,
        works: Array,
        warps: int,
        iterations: int,
        epsilon: float,
        median_every: int,
    ) -> None:
        _ = sources
        pair, sums = cuda.blockIdx.x, cuda.shared.array(THREADS, np.float32)
        first, second, flow, work = firsts[pair], seconds[pair], flows[pair], works[pair]
        _prepare(second, work)
        for _ in range(warps):
            for y in _rows(first):
                for x in _columns(first):
                    _warp(first, second, flow, work, y, x)
            for step in range(iterations):
                if median_every and step % median_every == 0:
                    _filter(flow[0], work[HELD])
                    _filter(flow[1], work[HELD])
                if _block_sum(_iterate(flow, work), sums) <= epsilon * epsilon * first.size:
                    break

    return refine_pairs


_refine = _define_refine(checksum(maths))
