"""Everything between two matrix products, each in one pass over a row that stays in the cache.

An operand row is `step * values + low`, with `(step, low)` in its `ranges`. In int8 the values run from 0 to
255; in floating point the step is 1 and the low 0. A product is what oneDNN made of the values alone, so
reading one puts back the step, the low (through each column's sum of weights) and the bias.
"""

# mypy: disable-error-code="arg-type, assignment, no-any-return, untyped-decorator"
import math

import numpy as np
from numba.extending import register_jitable

from unisono.models.cpu.simd import (
    LANES,
    Vector,
    absolute,
    aligned,
    exp,
    fma,
    largest,
    load,
    maximum,
    minimum,
    prefetch,
    smallest,
    splat,
    store,
    total,
    totals,
)
from unisono.native import Array, inlined, kernel

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu")


@inlined
def read(raw: Array, columns: Array, row: int, column: int, step: float, low: float) -> Vector:
    """16 finished values of a product. `columns` [2, width] holds the sums of weights and the biases."""
    width = raw.shape[1]
    offsets = fma(load(columns, column), low, load(columns, width + column))
    return fma(load(raw, row * width + column), step, offsets)


@inlined
def _write(buffer: Array, values: Array, ranges: Array, row: int) -> None:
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
def convert(source: Array, target: Array) -> None:
    for offset in range(0, source.size, LANES):
        store(target, offset, load(source, offset))


@kernel
def finish(raw: Array, ranges: Array, columns: Array, first_column: int, target: Array, first_row: int) -> None:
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
def look_up(table: Array, rows: Array, scale: float, states: Array) -> None:
    """Add scaled rows of `table` to the states."""
    width = states.shape[1]
    for row in range(len(rows)):
        for column in range(0, width, LANES):
            offset = row * width + column
            store(states, offset, fma(load(table, rows[row] * width + column), scale, load(states, offset)))


@kernel
def add_norm(
    states: Array,
    raw: Array,
    ranges: Array,
    columns: Array,
    norm: Array,
    centred: bool,
    epsilon: float,
    replace: bool,
    values: Array,
    new_ranges: Array,
) -> None:
    """`norm` [2, width] holds gains and biases. An empty product or norm is skipped."""
    width = states.shape[1]
    buffer = aligned(width, np.float32)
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
                x = fma((load(buffer, column) - mean) * inverse, load(norm, column), load(norm, width + column))
                store(buffer, column, x)
                if replace:
                    store(states, start + column, x)
        _write(buffer, values, new_ranges, row)


@register_jitable
def _activation(x: Vector, kind: int) -> Vector:
    if kind == 0:
        return maximum(x, 0)
    if kind == 1:  # x times the normal distribution's integral, by Abramowitz and Stegun 7.1.26
        t = splat(1) / fma(absolute(x), 0.2316419, 1)
        series = fma(fma(fma(fma(t, 0.5307027145, -0.7265760135), t, 0.7107068705), t, -0.142248368), t, 0.127414796)
        return maximum(x, 0) - absolute(x) * series * t * exp(x * x * -0.5)
    gate = x * fma(x * x, 0.0713548163, 1.5957691216) if kind == 2 else x  # tanh, written as a sigmoid
    return x / (exp(gate * -1) + 1)


@kernel
def activate(raw: Array, ranges: Array, columns: Array, kind: int, values: Array, new_ranges: Array) -> None:
    """`kind` is a place in ACTIVATIONS. A product twice as wide as the result is gated."""
    width = values.shape[1]
    buffer = aligned(width, np.float32)
    for row in range(len(ranges)):
        step, low = ranges[row, 0], ranges[row, 1]
        for column in range(0, width, LANES):
            x = _activation(read(raw, columns, row, column, step, low), kind)
            if raw.shape[1] > width:
                x = x * read(raw, columns, row, width + column, step, low)
            store(buffer, column, x)
        _write(buffer, values, new_ranges, row)


@inlined
def _dot(queries: Array, memory: Array, start: int, first: int, size: int) -> Vector:
    """The lanes of one head's dot product, not yet added up."""
    products = load(queries, first) * load(memory, start + first)
    for lane in range(first + LANES, first + size, LANES):
        products = fma(load(queries, lane), load(memory, start + lane), products)
    return products


@inlined
def _match(queries: Array, memory: Array, start: int, heads: int, size: int, weights: Array, offset: int) -> None:
    """Write each head's query times one key to `weights`. Spare lanes spill into the next key's place."""
    last = (heads - 1) * size
    for head in range(0, heads, 4):
        first = head * size
        a, b = (
            _dot(queries, memory, start, first, size),
            _dot(queries, memory, start, min(first + size, last), size),
        )
        c = _dot(queries, memory, start, min(first + 2 * size, last), size)
        d = _dot(queries, memory, start, min(first + 3 * size, last), size)
        store(weights, offset + head, totals(a, b, c, d))


@inlined
def _softmax(weights: Array, room: int, count: int, position: int, bias: Array) -> None:
    """Over the keys of `weights` [keys, room], with a head in each lane. `bias` is [distances, room], or empty."""
    reach = len(bias) // 2
    for head in range(0, room, LANES):
        highs, sums = splat(-np.inf), splat(0)
        for key in range(count):
            x = load(weights, key * room + head)
            if reach:
                x = x + load(bias, (min(max(key - position, -reach), reach) + reach) * room + head)
                store(weights, key * room + head, x)
            highs = maximum(highs, x)
        for key in range(count):
            x = exp(maximum(load(weights, key * room + head) - highs, -60))  # never a slow subnormal
            store(weights, key * room + head, x)
            sums = sums + x
        store(weights, count * room + head, splat(1) / sums)


@inlined
def _mix(
    weights: Array, room: int, count: int, memory: Array, starts: Array, heads: int, size: int, mixed: Array
) -> None:
    """Each head's weighted sum of values. Four sums at a time hide each one's latency."""
    for head in range(heads):
        for first in range(head * size, (head + 1) * size, 4 * LANES):
            left = (head + 1) * size - first
            a = b = c = d = splat(0)
            for key in range(count):
                start, weight = starts[key] + heads * size + first, weights[np.uint64(key * room + head)]
                a = fma(load(memory, start), weight, a)
                b = fma(load(memory, start + LANES), weight, b) if left > LANES else b
                c = fma(load(memory, start + 2 * LANES), weight, c) if left > 2 * LANES else c
                d = fma(load(memory, start + 3 * LANES), weight, d) if left > 3 * LANES else d
            # Spare sums spill into the next head's place, which is written later, or into spare room.
            inverse = weights[count * room + head]
            store(mixed, first, a * inverse)
            store(mixed, first + LANES, b * inverse)
            store(mixed, first + 2 * LANES, c * inverse)
            store(mixed, first + 3 * LANES, d * inverse)


@kernel
def attend(
    raw: Array,
    ranges: Array,
    columns: Array,
    memory: Array,
    key_rows: Array,
    bounds: Array,
    counts: Array,
    positions: Array,
    heads: int,
    scale: float,
    bias: Array,
    distance_keys: Array,
    values: Array,
    new_ranges: Array,
) -> None:
    """Attention through a `View`. A memory row holds a token's keys, then its values."""
    inner, room, line = values.shape[1], -(-heads // LANES) * LANES, 64 // memory.itemsize
    size, starts = inner // heads, np.empty(key_rows.shape[1], np.int64)
    queries, mixed = aligned(inner, np.float32), aligned(inner + 3 * LANES, np.float32)
    weights = aligned((len(starts) + 1) * room, np.float32)
    if len(distance_keys):  # they make a bias of each query's own
        bias = np.zeros((len(distance_keys) + 1, room), np.float32)[:-1]
    for group in range(len(key_rows)):
        following = min(group + 1, len(key_rows) - 1)
        share = -(-2 * inner // line // max(1, bounds[group + 1] - bounds[group])) * line
        for row in range(bounds[group], bounds[group + 1]):
            for column in range(0, inner, LANES):
                store(queries, column, read(raw, columns, row, column, ranges[row, 0], ranges[row, 1]) * scale)
            for distance in range(len(distance_keys)):
                _match(queries, distance_keys, distance * inner, heads, size, bias, distance * room)
            count, fetched = counts[row], (row - bounds[group]) * share
            for key in range(count):
                # Each query fetches its share of what the next group will need.
                starts[key], ahead = key_rows[group, key] * 2 * inner, key_rows[following, key] * 2 * inner
                if ahead != starts[key]:
                    for offset in range(ahead + fetched, ahead + min(fetched + share, 2 * inner), line):
                        prefetch(memory, offset)
                if size == 64:  # as in nearly every model; a constant size unrolls the loops
                    _match(queries, memory, starts[key], heads, 64, weights, key * room)
                else:
                    _match(queries, memory, starts[key], heads, size, weights, key * room)
            _softmax(weights, room, count, positions[row], bias)
            if size == 64:
                _mix(weights, room, count, memory, starts, heads, 64, mixed)
            else:
                _mix(weights, room, count, memory, starts, heads, size, mixed)
            _write(mixed, values, new_ranges, row)


@kernel
def quantize(weight: Array, limit: int, quantized: Array, scales: Array, sums: Array) -> None:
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
