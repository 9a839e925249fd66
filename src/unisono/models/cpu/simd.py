"""A vector of 16 floats for Numba kernels, with arithmetic operators. LLVM maps it onto any CPU's registers.

Numba's own vectoriser gives up on short loops and on exp. Fixed lanes also fix the order of every sum, so a
row's result never depends on where in a batch it lies. A uint16 array holds bfloat16.
"""

# mypy: ignore-errors
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_jitable, register_model

intrinsic: Any = extending.intrinsic  # its stub counts the typing context among a call's arguments

LANES = 16
Vector = Any  # exists only inside compiled code


def _lanes_of(element):
    return ir.VectorType(element, LANES)


FLOATS, INTEGERS = _lanes_of(ir.FloatType()), _lanes_of(ir.IntType(32))


class _VectorType(types.Type):
    pass


_vector = _VectorType("float32x16")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager, numba_type):
        super().__init__(manager, numba_type, FLOATS)


def _widen(context, builder, value, numba_type):
    """A vector as it is, or a number in every lane."""
    if numba_type == _vector:
        return value
    first = builder.insert_element(
        FLOATS(None), context.cast(builder, value, numba_type, types.float32), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, INTEGERS(None))


def _call(builder, name, *vectors):
    signature = ir.FunctionType(FLOATS, [FLOATS] * len(vectors))
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v16f32"), vectors)


def _lanewise(emit):
    """An intrinsic of vectors or numbers, from `emit(builder, *vectors)`."""

    def generate(context, builder, signature, values):
        return emit(builder, *(_widen(context, builder, *pair) for pair in zip(values, signature.args, strict=True)))

    return intrinsic(
        [
            lambda _, a: (_vector(a), generate),
            lambda _, a, b: (_vector(a, b), generate),
            lambda _, a, b, c: (_vector(a, b, c), generate),
        ][emit.__code__.co_argcount - 2]
    )


def _larger(builder, a, b):
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder, a, b):
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _power_of_two(builder, a):
    exponent = builder.add(builder.fptosi(a, INTEGERS), INTEGERS(127))
    return builder.bitcast(builder.shl(exponent, INTEGERS(23)), FLOATS)


splat = _lanewise(lambda builder, a: a)
maximum, minimum = _lanewise(_larger), _lanewise(_smaller)
fma = _lanewise(lambda builder, a, b, c: _call(builder, "fmuladd", a, b, c))
absolute = _lanewise(lambda builder, a: _call(builder, "fabs", a))
nearest = _lanewise(lambda builder, a: _call(builder, "rint", a))
_two_to_the = _lanewise(_power_of_two)


def _define(python_operator, instruction):
    apply = _lanewise(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(python_operator)(lambda a, b: (lambda a, b: apply(a, b)) if _vector in (a, b) else None)


for _pair in {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define(*_pair)


def _across_lanes(combine):
    def generate(context, builder, signature, values):
        value = values[0]
        for step in (8, 4, 2, 1):
            turned = builder.shuffle_vector(value, value, INTEGERS([lane ^ step for lane in range(LANES)]))
            value = combine(builder, value, turned)
        return builder.extract_element(value, ir.IntType(32)(0))

    return intrinsic(lambda _, a: (types.float32(a), generate))


total, largest, smallest = map(_across_lanes, (lambda builder, a, b: builder.fadd(a, b), _larger, _smaller))


@intrinsic
def totals(_, a, b, c, d):
    """The sums of four vectors, in the first four lanes, for the price of little more than one."""

    def generate(context, builder, signature, values):
        def fold(left, right, low, high):
            picks = (builder.shuffle_vector(left, right, INTEGERS(lanes)) for lanes in (low, high))
            return builder.fadd(*picks)

        halves = [*range(8), *range(16, 24)], [*range(8, 16), *range(24, 32)]
        quarters = [[lane for lane in range(32) if lane // 4 % 2 == odd] for odd in (0, 1)]
        value = fold(fold(*values[:2], *halves), fold(*values[2:], *halves), *quarters)
        value = fold(value, value, list(range(LANES)), [lane ^ 2 for lane in range(LANES)])
        return fold(value, value, [0, 4, 8, 12] * 4, [1, 5, 9, 13] * 4)

    return _vector(a, b, c, d), generate


@register_jitable
def aligned(size: int, dtype: type) -> Any:
    """An uninitialised flat array that starts on a cache line. A vector that straddles two costs double."""
    array = np.empty(size + 32, dtype)
    first = -np.int64(array.ctypes.data) % 64 // array.itemsize
    return array[first : first + size]


def address(context, builder, array_type, array, offset):
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _lanes_of(context.get_data_type(array_type.dtype)).as_pointer())


@intrinsic
def load(_, array, offset):
    """16 elements of a contiguous float32 or bfloat16 array, from a flat and unchecked offset."""

    def generate(context, builder, signature, values):
        stored = _lanes_of(context.get_data_type(array.dtype))
        value = builder.load(address(context, builder, array, *values), align=1, typ=stored)
        if array.dtype == types.float32:
            return value
        return builder.bitcast(builder.shl(builder.zext(value, INTEGERS), INTEGERS(16)), FLOATS)

    return _vector(array, types.intp), generate


@intrinsic
def store(_, array, offset, vector):
    """The reverse of `load`, rounding to the nearest. It also writes uint8, for values from 0 to 255."""

    def generate(context, builder, signature, values):
        value, stored = values[2], _lanes_of(context.get_data_type(array.dtype))
        if array.dtype == types.uint16:
            rounded = builder.add(builder.bitcast(value, INTEGERS), INTEGERS(0x8000))
            value = builder.trunc(builder.lshr(rounded, INTEGERS(16)), stored)
        elif array.dtype == types.uint8:
            value = builder.trunc(builder.fptosi(builder.fadd(value, FLOATS(0.5)), INTEGERS), stored)
        builder.store(value, address(context, builder, array, *values[:2]), align=1)

    return types.void(array, types.intp, vector), generate


def fetch(builder, pointer):
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), flag(0), flag(2), flag(1)])  # data, into L2


@intrinsic
def prefetch(_, array, offset):
    """Start fetching the cache line at a flat offset, which need not lie within the array."""

    def generate(context, builder, signature, values):
        fetch(builder, address(context, builder, array, *values))

    return types.void(array, types.intp), generate


@register_jitable
def exp(x: Vector) -> Vector:
    """Within 3e-7 of e to the x, for x clipped to what float32 can hold the power of."""
    x = minimum(maximum(x, -87.0), 87.0)
    twos = nearest(x * 1.4426950408889634)
    rest = fma(twos, 2.12194440e-4, fma(twos, -0.693359375, x))  # ln 2 in two parts, for precision
    series = fma(fma(fma(rest, 1 / 720, 1 / 120), rest, 1 / 24), rest, 1 / 6)
    return fma(fma(fma(series, rest, 0.5), rest, 1.0), rest, 1.0) * _two_to_the(twos)
