"""Products of float32 matrices in 16-bit integers, which AVX2 multiplies twice as fast.

Each row of the left matrix and each column of the right is scaled to the length `_LENGTH`. By Cauchy-Schwarz no sum
can then overflow, and a usual value keeps about eleven bits, where bfloat16 keeps eight.

A packed matrix is int32 [panels, 16 * depth / 2]. A panel has 16 rows or columns, and an int32 two of their values.
"""

# mypy: ignore-errors
import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from torch import Tensor

from unisono.models.cpu import products
from unisono.models.cpu.simd import (
    FLOATS,
    INTEGERS,
    LANES,
    address,
    aligned,
    fma,
    intrinsic,
    load,
    nearest,
    splat,
    store,
    total,
)
from unisono.native import Array, kernel

_LENGTH = 32_760
_TINY = 1e-30  # keeps zeros, and values whose squares underflow, from being scaled without bound
_ROWS, _UNROLL = 4, 8
_INT = ir.IntType(32)
_SHORTS, _SUMS = ir.VectorType(ir.IntType(16), LANES), ir.VectorType(_INT, LANES // 2)


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. Either may be a transposed view."""
    a, b = left.numpy(force=True), right.numpy(force=True)
    if (len(a) | len(b) | b.shape[1]) % LANES or not (a.flags.forc and b.flags.forc):
        return products.multiply(left, right)
    by_rows, by_columns, product = a.flags.c_contiguous, b.flags.f_contiguous, torch.empty(len(a), b.shape[1])
    _multiply(a if by_rows else a.T, by_rows, b.T if by_columns else b, by_columns, product.numpy())
    return product


@intrinsic
def _store_pairs(_, array, offset, first, second, interleave):
    """Pack two vectors of whole numbers into 16 int32, one after the other or lane by lane."""

    def generate(context, builder, signature, values):
        a, b = (builder.fptosi(own, INTEGERS) for own in values[2:4])
        if interleave.literal_value:
            pairs = builder.or_(builder.and_(a, INTEGERS(0xFFFF)), builder.shl(b, INTEGERS(16)))
        else:
            order = ir.VectorType(_INT, 2 * LANES)(list(range(2 * LANES)))
            both = builder.shuffle_vector(builder.trunc(a, _SHORTS), builder.trunc(b, _SHORTS), order)
            pairs = builder.bitcast(both, INTEGERS)
        builder.store(pairs, address(context, builder, array, *values[:2]), align=1)

    known = isinstance(interleave, types.Literal)  # if not, Numba asks again with the value
    return (types.void(array, types.intp, first, second, interleave), generate) if known else None


@kernel
def _pack_rows(matrix: Array) -> tuple[Array, Array]:
    """From [lines, depth]: panels laid out [16, depth / 2], and what a unit of each line is worth."""
    lines, depth = matrix.shape
    packed, units = aligned(lines * depth // 2 + LANES, np.int32), np.empty(lines, np.float32)
    for line in range(lines):
        start, squares = line * depth, splat(0.0)
        for place in range(start, start + depth, LANES):
            squares = fma(load(matrix, place), load(matrix, place), squares)
        units[line] = np.sqrt(total(squares) + _TINY) / _LENGTH
        scale = 1 / units[line]
        for place in range(start, start + depth, 2 * LANES):  # what passes a line's end, the next line overwrites
            second = load(matrix, min(place + LANES, start + depth - LANES))
            _store_pairs(packed, place // 2, nearest(load(matrix, place) * scale), nearest(second * scale), False)
    return packed[:-LANES].reshape(lines // LANES, -1), units


@kernel
def _pack_columns(matrix: Array) -> tuple[Array, Array]:
    """The same from [depth, lines], with panels laid out [depth / 2, 16]."""
    depth, lines = matrix.shape
    packed, squares = aligned(lines * depth // 2, np.int32), np.full(lines, _TINY, np.float32)
    for row in range(0, depth, 2):
        for line in range(0, lines, LANES):
            a, b = load(matrix, row * lines + line), load(matrix, (row + 1) * lines + line)
            store(squares, line, fma(a, a, fma(b, b, load(squares, line))))
    for line in range(lines):
        squares[line] = np.sqrt(squares[line]) / _LENGTH
    for first in range(0, depth, LANES):
        for line in range(0, lines, LANES):
            scale = 1.0 / load(squares, line)
            for row in range(first, first + LANES, 2):
                a, b = load(matrix, row * lines + line), load(matrix, (row + 1) * lines + line)
                _store_pairs(packed, (line * depth + row * LANES) // 2, nearest(a * scale), nearest(b * scale), True)
    return packed.reshape(lines // LANES, -1), squares


@kernel
def _turn(packed: Array) -> Array:
    """From the first layout to the second."""
    turned, half = aligned(packed.size, np.int32).reshape(packed.shape), packed.shape[1] // LANES
    for panel in range(len(packed)):
        source, target = packed[panel].reshape(LANES, half), turned[panel].reshape(half, LANES)
        for pair in range(half):
            for line in range(LANES):
                target[pair, line] = source[line, pair]
    return turned


def _block(by_rows):
    """Four rows by one panel, with the sums in registers."""

    def generate(context, builder, signature, arguments):
        start, column, half, target, width = arguments[3:]
        number, (left, right, product) = half.type, range(3)

        def at(array, base, step, times, kind):
            offset = builder.add(base, builder.mul(step, number(times)))
            found = address(context, builder, signature.args[array], arguments[array], offset)
            return builder.bitcast(found, kind.as_pointer())

        dot = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_SUMS, [_SHORTS] * 2), "llvm.x86.avx2.pmadd.wd"
        )
        # Without this fence LLVM reorders the unrolled sums, and runs out of registers.
        fence = ir.InlineAsm(ir.FunctionType(_SUMS, [_SUMS]), "", "=x,0", side_effect=True)
        sums = [[cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(2)] for _ in range(_ROWS)]
        row_step, pair_step = (half, 1) if by_rows else (number(1), LANES)
        with cgutils.for_range_slice(builder, number(0), half, number(_UNROLL)) as (first, _):
            for turn in range(_UNROLL):
                pair = builder.add(first, number(turn))
                base = builder.add(builder.mul(column, half), builder.mul(pair, number(LANES)))
                sides = [builder.load(at(right, base, number(8), n, _SHORTS), align=1) for n in range(2)]
                base = builder.add(start, builder.mul(pair, number(pair_step)))
                for row, own in enumerate(sums):
                    two = builder.insert_element(
                        _SUMS(None), builder.load(at(left, base, row_step, row, _INT)), _INT(0)
                    )
                    two = builder.bitcast(builder.shuffle_vector(two, two, _SUMS(None)), _SHORTS)
                    for so_far, side in zip(own, sides, strict=True):
                        added = builder.add(builder.load(so_far), builder.call(dot, [two, side]))
                        builder.store(builder.call(fence, [added]), so_far)
        for row, own in enumerate(sums):
            whole = builder.shuffle_vector(*map(builder.load, own), INTEGERS(list(range(LANES))))
            builder.store(builder.sitofp(whole, FLOATS), at(product, target, width, row, FLOATS), align=1)

    return intrinsic(
        lambda _, left, right, product, start, column, half, target, width: (
            types.void(left, right, product, *[types.intp] * 5),
            generate,
        )
    )


_from_rows, _from_columns = _block(True), _block(False)


@kernel
def _multiply(a: Array, by_rows: bool, b: Array, by_columns: bool, product: Array) -> None:
    """`a` is [rows, depth] if `by_rows`, and `b` [columns, depth] if `by_columns`. Otherwise the depth comes first."""
    left, row_units = _pack_rows(a) if by_rows else _pack_columns(a)
    right, units = _pack_rows(b) if by_columns else _pack_columns(b)
    right = _turn(right) if by_columns else right
    (rows, width), half = product.shape, left.shape[1] // LANES
    for first in range(0, rows, LANES):
        for column in range(0, width, LANES):
            for row in range(first, first + LANES, _ROWS):
                target = row * width + column
                if by_rows:
                    _from_rows(left, right, product, row * half, column, half, target, width)
                else:
                    _from_columns(left, right, product, first * half + row - first, column, half, target, width)
                for own in range(_ROWS):
                    place = target + own * width
                    store(product, place, load(product, place) * load(units, column) * row_units[row + own])
