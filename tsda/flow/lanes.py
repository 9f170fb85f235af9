"""Eight float32 values as one Numba value, with the arithmetic that TV-L1 needs.

LLVM's loop vectoriser gives up on loops over many planes of one array, since it cannot rule out
overlap. Explicit vectors do not depend on it, and LLVM lowers them to whatever the processor has
(AVX, SSE, NEON). Loads and stores are unchecked: callers pad their arrays.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FUSE = ("contract",)  # Multiply-adds may fuse; nothing is reordered.
# AVX estimates quotients and roots to 12 bits, several times sooner than it computes them.
_ESTIMATES = "+avx" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"float32x{WIDTH}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _LanesType()


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(ir.IntType(32), WIDTH), order)
    return builder.shuffle_vector(vector, vector, mask)


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_VECTOR, None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _elementwise(emit: Callable[[Any, Any, Any], Any]) -> Any:
    """Make a function of two operands, each a vector or a number that is broadcast."""

    @intrinsic
    def function(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(args, signature.args, strict=True)
            return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))

        return _LANES(a, b), generate

    return function


def _define(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    operation = _elementwise(emit)

    @overload(function)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba compares this signature with the lambda's.
        return (lambda a, b: operation(a, b)) if _LANES in (a, b) else None


def _lower(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _higher(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_define(min, _lower)
_define(max, _higher)


def _call(builder: Any, symbol: str, vector: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, symbol), [vector])


def _divide(builder: Any, a: Any, b: Any) -> Any:
    if not _ESTIMATES:
        return builder.fdiv(a, b)
    return builder.fmul(a, _call(builder, "llvm.x86.avx.rcp.ps.256", b), flags=_FUSE)


def _root(builder: Any, a: Any) -> Any:
    """Of a positive number."""
    if not _ESTIMATES:
        return _call(builder, f"llvm.sqrt.v{WIDTH}f32", a)
    return builder.fmul(a, _call(builder, "llvm.x86.avx.rsqrt.ps.256", a), flags=_FUSE)


def _define_unary(function: Any, emit: Callable[[Any, Any], Any]) -> None:
    operation = _elementwise(lambda builder, a, _: emit(builder, a))

    @overload(function)
    def _(a):  # type: ignore[no-untyped-def]
        return (lambda a: operation(a, a)) if a == _LANES else None


_define(operator.truediv, _divide)
_define_unary(math.sqrt, _root)
_define_unary(math.floor, lambda builder, a: _call(builder, f"llvm.floor.v{WIDTH}f32", a))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _VECTOR.as_pointer())


@intrinsic
def broadcast(_: Any, number: Any) -> Any:
    """`number` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], number)

    return _LANES(number), generate


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The values of a contiguous float32 array from flat position `index` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4)

    return _LANES(array, types.intp), generate


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(array, types.intp, _LANES), generate


@intrinsic
def lane(_: Any, vector: Any, index: Any) -> Any:
    """One value of a vector."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(*args)

    return types.float32(_LANES, types.intp), generate


@intrinsic
def swap_halves(_: Any, vector: Any) -> Any:
    """The upper half of the lanes, then the lower."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _shuffle(builder, args[0], [(i + WIDTH // 2) % WIDTH for i in range(WIDTH)])

    return _LANES(_LANES), generate


def _merge_network(builder: Any, a: list[Any], b: list[Any]) -> list[Any]:
    """Batcher's odd-even merge."""
    if not a or not b:
        return a + b
    if len(a) == len(b) == 1:
        return [_lower(builder, a[0], b[0]), _higher(builder, a[0], b[0])]
    even = _merge_network(builder, a[::2], b[::2])
    odd = _merge_network(builder, a[1::2], b[1::2])
    merged = even[:1]
    for i in range(max(len(even) - 1, len(odd))):
        merged += _merge_network(builder, odd[i : i + 1], even[i + 1 : i + 2])
    return merged


@intrinsic
def merge(_: Any, a: Any, b: Any) -> Any:
    """Merge two sorted tuples of vectors, lane by lane. Ranks that go unread cost nothing."""
    result = types.UniTuple(_LANES, len(a) + len(b))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        runs = (cgutils.unpack_tuple(builder, run) for run in args)
        return context.make_tuple(builder, result, _merge_network(builder, *runs))

    return result(a, b), generate
