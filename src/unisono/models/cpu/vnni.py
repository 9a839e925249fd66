"""int8 products for CPUs with AVX-512 VNNI.

A decoder step multiplies few rows by weights that come from main memory. This kernel fetches the next weights while
it multiplies, and costs a microsecond to call. oneDNN, which other CPUs use, gives the same numbers.
"""

# mypy: ignore-errors
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target

from unisono.models.cpu.simd import FLOATS, INTEGERS, LANES, address, aligned, fetch, intrinsic
from unisono.native import Array, kernel

_PANEL = 4 * LANES  # columns that are multiplied together
_CACHED_OPERAND = 1 << 18  # bytes of rows that pass each panel before the next


def usable() -> bool:
    """Not with AMX, which oneDNN uses for several times the speed."""
    features = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
    return "+avx512vnni" in features and "+amx-int8" not in features


def pack(weight: Array) -> Array:
    """A view [panels, inputs / 4, _PANEL] of int8 [outputs, inputs]. An int32 holds four inputs of one column."""
    fours = weight.view(np.int32)
    fours = np.pad(fours, ((0, -len(fours) % _PANEL), (0, 0))) if len(fours) % _PANEL else fours
    return fours.reshape(-1, _PANEL, fours.shape[1]).transpose(0, 2, 1)


def _block(rows):
    """Multiply `rows` rows by one panel, with all 4 x `rows` sums in registers."""

    def generate(context, builder, signature, arguments):
        row, column, depth, width, ahead, pace = arguments[4:]
        number, (values, packed, scales, product) = depth.type, range(4)

        def vector_at(place, offset):
            return address(context, builder, signature.args[place], arguments[place], offset)

        def plus(base, step, times=1):
            return builder.add(base, builder.mul(step, number(times)))

        dot = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(INTEGERS, [INTEGERS] * 3), "llvm.x86.avx512.vpdpbusd.512"
        )
        sums = [[cgutils.alloca_once_value(builder, INTEGERS(None)) for _ in range(4)] for _ in range(rows)]
        first_value, first_weight = builder.mul(row, depth), builder.mul(column, depth)
        with cgutils.for_range(builder, depth) as loop:
            fetch(builder, vector_at(packed, builder.add(ahead, builder.mul(loop.index, pace))))
            start = plus(first_weight, loop.index, _PANEL)
            weights = [
                builder.load(vector_at(packed, plus(start, number(LANES), n)), typ=INTEGERS, align=1) for n in range(4)
            ]
            for turn, own in enumerate(sums):
                place = vector_at(values, plus(builder.add(first_value, loop.index), depth, turn))
                four = builder.load(builder.bitcast(place, INTEGERS.element.as_pointer()), align=1)
                four = builder.insert_element(INTEGERS(None), four, INTEGERS.element(0))
                four = builder.shuffle_vector(four, four, INTEGERS(None))
                for total, weight in zip(own, weights, strict=True):
                    builder.store(builder.call(dot, [builder.load(total), four, weight]), total)
        last = plus(width, number(-LANES))
        for n in reversed(range(4)):  # vectors past the row's end land on its last, which is written after them
            place = plus(column, number(LANES), n)
            place = builder.select(builder.icmp_signed("<", place, last), place, last)
            scale = builder.load(vector_at(scales, place), typ=FLOATS, align=1)
            for turn, own in enumerate(sums):
                target = vector_at(product, builder.add(builder.mul(plus(row, number(turn)), width), place))
                builder.store(builder.fmul(builder.sitofp(builder.load(own[n]), FLOATS), scale), target, align=1)

    return intrinsic(
        lambda _, values, packed, scales, product, row, column, depth, width, ahead, pace: (
            types.void(values, packed, scales, product, *[types.intp] * 6),
            generate,
        )
    )


_six, _four, _two, _one = map(_block, (6, 4, 2, 1))


@kernel
def multiply(operand: Array, packed: Array, scales: Array) -> Array:
    """[rows, outputs] float32, from uint8 [rows, inputs]."""
    values, width, depth = operand.view(np.int32), len(scales), packed.shape[1]
    product = aligned(len(values) * width, np.float32).reshape(len(values), width)
    together = max(1, _CACHED_OPERAND // (4 * depth) // 6) * 6
    for first in range(0, len(values), together):
        stop = min(first + together, len(values))
        pace = -(-_PANEL // ((stop - first + 5) // 6))  # each block of rows fetches its share of the next panel
        for column in range(0, width, _PANEL):
            row, ahead = first, (column + _PANEL) * depth
            while row < stop:
                if stop - row >= 6 and stop - row != 8:
                    _six(values, packed, scales, product, row, column, depth, width, ahead, pace)
                    row += 6
                elif stop - row >= 4:
                    _four(values, packed, scales, product, row, column, depth, width, ahead, pace)
                    row += 4
                elif stop - row >= 2:
                    _two(values, packed, scales, product, row, column, depth, width, ahead, pace)
                    row += 2
                else:
                    _one(values, packed, scales, product, row, column, depth, width, ahead, pace)
                    row += 1
                ahead += pace * depth
    return product
