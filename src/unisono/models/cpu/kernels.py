"""Everything between two matrix products, each in one pass over a row that stays in the cache.

An operand row is `step * values + low`, with `(step, low)` in its `ranges`. In int8 the values run from 0 to
255; in floating point the step is 1 and the low 0. A product is what oneDNN made of the values alone, so
reading one puts back the step, the low (through each column's sum of weights) and the bias.
"""

# mypy: ignore-errors
import math

import numpy as np
from numba.extending import register_jitable

from unisono.models.cpu.simd import (
    LANES,
    absolute,
    exp,
    fma,
    largest,
    load,
    maximum,
    minimum,
    smallest,
    splat,
    store,
    total,
)
from unisono.native import inlined, kernel

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu")


@inlined
def read(raw, columns, row, column, step, low):
    """16 finished values of a product. `columns` [2, width] holds the sums of weights and the biases."""
    width = raw.shape[1]
    offsets = fma(load(columns, column), low, load(columns, width + column))
    return fma(load(raw, row * width + column), step, offsets)


@inlined
def _write(buffer, values, ranges, row):
    """Store `buffer` as one row of an operand."""
    width, step, low = values.shape[1], np.float32(1), np.float32(0)
    if values.itemsize == 1:
        lows = highs = load(buffer, 0)
        for column in range(LANES, width, LANES):
            lows, highs = minimum(lows, load(buffer, column)), maximum(highs, load(buffer, column))
        low = smallest(lows)
        step = max((largest(highs) - low) / np.float32(255), np.float32(1e-30))
    ranges[row, 0], ranges[row, 1], inverse = step, low, np.float32(1) / step
    for column in range(0, width, LANES):
        store(values, row * width + column, (load(buffer, column) - low) * inverse)


@kernel
def convert(source, target):
    for offset in range(0, source.size, LANES):
        store(target, offset, load(source, offset))


@kernel
def finish(raw, ranges, columns, first_column, target, first_row):
    """Copy a product's columns from `first_column` on into rows of `target`."""
    width = target.shape[1]
    for row in range(len(ranges)):
        step, low = ranges[row, 0], ranges[row, 1]
        for column in range(0, width, LANES):
            store(
                target,
                (first_row + row) * width + column,
                read(raw, columns, row, first_column + column, step, low),
            )


@kernel
def look_up(table, rows, scale, states):
    """Add scaled rows of `table` to the states."""
    width = states.shape[1]
    for row in range(len(rows)):
        for column in range(0, width, LANES):
            offset = row * width + column
            store(states, offset, fma(load(table, rows[row] * width + column), scale, load(states, offset)))


@kernel
def add_norm(states, raw, ranges, columns, norm, centred, epsilon, replace, values, new_ranges):
    """`norm` [2, width] holds gains and biases. An empty product or norm is skipped."""
    width = states.shape[1]
    buffer = np.empty(width, np.float32)
    for row in range(len(states)):
        sums, start = splat(0), row * width
        for column in range(0, width, LANES):
            x = load(states, start + column)
            if len(ranges):
                x = x + read(raw, columns, row, column, ranges[row, 0], ranges[row, 1])
            store(states, start + column, x)
            store(buffer, column, x)
            sums = sums + x
        if len(norm):
            mean, squares = total(sums) / np.float32(width) if centred else np.float32(0), splat(0)
            for column in range(0, width, LANES):
                x = load(buffer, column) - mean
                squares = fma(x, x, squares)
            inverse = np.float32(1 / math.sqrt(total(squares) / width + epsilon))
            for column in range(0, width, LANES):
                x = fma(
                    (load(buffer, column) - mean) * inverse, load(norm, column), load(norm, width + column)
                )
                store(buffer, column, x)
                if replace:
                    store(states, start + column, x)
        _write(buffer, values, new_ranges, row)


@register_jitable
def _activation(x, kind):
    if kind == 0:
        return maximum(x, 0)
    if kind == 1:  # x times the normal distribution's integral, by Abramowitz and Stegun 7.1.26
        t = splat(1) / fma(absolute(x), 0.2316419, 1)
        series = fma(
            fma(fma(fma(t, 0.5307027145, -0.7265760135), t, 0.7107068705), t, -0.142248368), t, 0.127414796
        )
        return maximum(x, 0) - absolute(x) * series * t * exp(x * x * -0.5)
    gate = x * fma(x * x, 0.0713548163, 1.5957691216) if kind == 2 else x  # tanh, written as a sigmoid
    return x / (exp(gate * -1) + 1)


@kernel
def activate(raw, ranges, columns, kind, values, new_ranges):
    """`kind` is a place in ACTIVATIONS. A product twice as wide as the result is gated."""
    width = values.shape[1]
    buffer = np.empty(width, np.float32)
    for row in range(len(ranges)):
        step, low = ranges[row, 0], ranges[row, 1]
        for column in range(0, width, LANES):
            x = _activation(read(raw, columns, row, column, step, low), kind)
            if raw.shape[1] > width:
                x = x * read(raw, columns, row, width + column, step, low)
            store(buffer, column, x)
        _write(buffer, values, new_ranges, row)


@inlined
def _attend_row(queries, memory, key_rows, group, count, heads, size, position, bias, weights, mixed):
    """Mix the values that one row sees into `mixed`. `weights` [heads, keys rounded up] is scratch."""
    inner, room, reach = heads * size, weights.shape[1], len(bias) // 2
    for head in range(heads):
        store(weights, head * room + (count - 1) // LANES * LANES, splat(-np.inf))
    for key in range(count):
        start = key_rows[group, key] * 2 * inner
        for head in range(heads):
            products = load(queries, head * size) * load(memory, start + head * size)
            for lane in range(LANES, size, LANES):
                products = fma(
                    load(queries, head * size + lane), load(memory, start + head * size + lane), products
                )
            weights[head, key] = total(products)
        if reach:
            distance = min(max(key - position, -reach), reach) + reach
            for head in range(heads):
                weights[head, key] += bias[distance, head]
    for head in range(heads):
        highs, sums = splat(-np.inf), splat(0)
        for key in range(0, count, LANES):
            highs = maximum(highs, load(weights, head * room + key))
        high = largest(highs)
        for key in range(0, count, LANES):
            powers = exp(maximum(load(weights, head * room + key) - high, -60))  # never a slow subnormal
            store(weights, head * room + key, powers)
            sums = sums + powers
        inverse = np.float32(1) / total(sums)
        for first in range(head * size, (head + 1) * size, 4 * LANES):
            left = (head + 1) * size - first  # four sums at a time hide each one's latency
            a = b = c = d = splat(0)
            for key in range(count):
                start, weight = (2 * key_rows[group, key] + 1) * inner + first, weights[head, key]
                a = fma(load(memory, start), weight, a)
                b = fma(load(memory, start + LANES), weight, b) if left > LANES else b
                c = fma(load(memory, start + 2 * LANES), weight, c) if left > 2 * LANES else c
                d = fma(load(memory, start + 3 * LANES), weight, d) if left > 3 * LANES else d
            # Spare sums spill into the next head's place, which is written later, or into spare room.
            store(mixed, first, a * inverse)
            store(mixed, first + LANES, b * inverse)
            store(mixed, first + 2 * LANES, c * inverse)
            store(mixed, first + 3 * LANES, d * inverse)


@kernel
def attend(
    raw, ranges, columns, memory, key_rows, bounds, counts, positions, heads, scale, bias, values, new_ranges
):
    """Attention through a `View`. A memory row holds a token's keys, then its values."""
    inner = values.shape[1]
    queries, mixed = np.empty(inner, np.float32), np.empty(inner + 3 * LANES, np.float32)
    weights = np.empty((heads, key_rows.shape[1] + LANES), np.float32)
    for group in range(len(key_rows)):
        for row in range(bounds[group], bounds[group + 1]):
            for column in range(0, inner, LANES):
                store(
                    queries, column, read(raw, columns, row, column, ranges[row, 0], ranges[row, 1]) * scale
                )
            count, position = counts[row], positions[row]
            if inner == 64 * heads:  # nearly every model: as a constant, the size unrolls the inner loops
                _attend_row(
                    queries, memory, key_rows, group, count, heads, 64, position, bias, weights, mixed
                )
            else:
                _attend_row(
                    queries,
                    memory,
                    key_rows,
                    group,
                    count,
                    heads,
                    inner // heads,
                    position,
                    bias,
                    weights,
                    mixed,
                )
            _write(mixed, values, new_ranges, row)


@kernel
def quantize(weight, limit, quantized, scales, sums):
    """Round each row of `weight` to integers from -`limit` to `limit`. `sums` gets the rounded rows' sums."""
    width = weight.shape[1]
    for row in range(len(weight)):
        highs = splat(1e-30)
        for column in range(0, width, LANES):
            highs = maximum(highs, absolute(load(weight, row * width + column)))
        scales[row] = largest(highs) / limit
        inverse, count = np.float32(1) / scales[row], np.int32(0)
        for column in range(width):
            quantized[row, column] = level = np.int32(np.rint(weight[row, column] * inverse))
            count += level
        sums[row] = count * scales[row]
