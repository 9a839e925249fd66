"""Attention within whole sentences, forwards and backwards, with no padding and no copies of heads.

The queries are the first columns of `product`, and the keys and values the last columns of `memory`. A *block* is
one head of one sentence in such a matrix: the offset of its first cell, the distance between rows, and how many.
`terms` [heads, rows, distances] is what each distance adds to a score, or is empty.
"""

# mypy: disable-error-code="arg-type, assignment, no-any-return, untyped-decorator"
import numpy as np

from unisono.models.cpu.simd import LANES, aligned, exp, fma, largest, load, maximum, splat, store, total, totals
from unisono.native import Array, inlined, kernel

Block = tuple[int, int, int]


@inlined
def _dots(left: Array, start: int, right: Array, block: Block, size: int, scores: Array) -> None:
    """One row of `left` times each row of a block of `right`."""
    first, stride, count = block
    last = first + (count - 1) * stride
    for key in range(0, count, 4):
        row = first + key * stride
        rows = row, min(row + stride, last), min(row + 2 * stride, last), min(row + 3 * stride, last)
        a = b = c = d = splat(0)
        for lane in range(0, size, LANES):
            x = load(left, start + lane)
            a, b = fma(load(right, rows[0] + lane), x, a), fma(load(right, rows[1] + lane), x, b)
            c, d = fma(load(right, rows[2] + lane), x, c), fma(load(right, rows[3] + lane), x, d)
        store(scores, key, totals(a, b, c, d))


@kernel
def _add_mix(
    weights: Array, strides: tuple[int, int], right: Array, block: Block, size: int, target: Array, into: Block
) -> None:
    """Add `weights` times a block of `right` to a block of `target`. Swapping the `strides` transposes the weights."""
    first, stride, count = block
    across, along = np.uint64(strides[0]), np.uint64(strides[1])
    for row in range(0, into[2], 4):
        for lane in range(0, size, LANES):
            a = b = c = d = splat(0)
            place = np.uint64(row) * across
            for step in range(count):
                x = load(right, first + step * stride + lane)
                a, b = fma(x, weights[place], a), fma(x, weights[place + across], b)
                c, d = fma(x, weights[place + across + across], c), fma(x, weights[place + across + across + across], d)
                place += along
            for turn, x in enumerate((a, b, c, d)):
                if row + turn < into[2]:
                    offset = into[0] + (row + turn) * into[1] + lane
                    store(target, offset, x + load(target, offset))


@inlined
def _blocks(
    product: Array, memory: Array, bounds: Array, key_rows: Array, counts: Array, group: int, column: int, inner: int
) -> tuple[Block, Block, Block, Block]:
    """One head's queries, keys, values and results."""
    first, queries, keys = bounds[group], bounds[group + 1] - bounds[group], np.int64(counts[bounds[group + 1] - 1])
    row_end, width = (key_rows[group, 0] + 1) * memory.shape[1] + column, memory.shape[1]
    return (
        (first * product.shape[1] + column, product.shape[1], queries),
        (row_end - 2 * inner, width, keys),
        (row_end - inner, width, keys),
        (first * inner + column, inner, queries),
    )


@kernel
def attend(
    product: Array,
    memory: Array,
    key_rows: Array,
    bounds: Array,
    counts: Array,
    positions: Array,
    scale: float,
    terms: Array,
    noise: Array,
    offsets: Array,
    chances: Array,
    mixed: Array,
) -> None:
    """Fill `chances` [heads, rows, room for keys], and add to `mixed`. `offsets` is [heads, rows]."""
    heads, rows, room = chances.shape
    inner, reach = mixed.shape[1], terms.shape[2] // 2
    size, scores = inner // heads, aligned(room + LANES, np.float32)
    kept = aligned((np.diff(bounds).max() + 4) * room, np.float32)
    for group in range(len(key_rows)):
        for head in range(heads):
            queries, keys, values, results = _blocks(product, memory, bounds, key_rows, counts, group, head * size, inner)
            for query in range(queries[2]):
                row = bounds[group] + query
                _dots(product, queries[0] + query * queries[1], memory, (keys[0], keys[1], counts[row]), size, scores)
                if reach:
                    for key in range(counts[row]):
                        scores[key] += terms[head, row, min(max(key - positions[row], -reach), reach) + reach] / scale
                for key in range(counts[row], keys[2] + 1, LANES):
                    store(scores, key, splat(-np.inf))
                store(scores, keys[2], splat(-np.inf))
                highs, sums = splat(-np.inf), splat(0)
                for key in range(0, keys[2], LANES):
                    highs = maximum(highs, load(scores, key))
                high = largest(highs)
                for key in range(0, keys[2], LANES):
                    x = exp(maximum((load(scores, key) - high) * scale, -50))  # never a slow subnormal
                    store(scores, key, x)
                    sums = sums + x
                inverse = np.float32(1) / total(sums)
                for key in range(0, keys[2], LANES):
                    x = load(scores, key) * inverse
                    store(chances, (head * rows + row) * room + key, x)
                    store(kept, query * room + key, x * load(noise, offsets[head, row] + key))
            _add_mix(kept, (room, 1), memory, values, size, mixed, results)


@kernel
def attend_backward(
    product: Array,
    memory: Array,
    key_rows: Array,
    bounds: Array,
    counts: Array,
    positions: Array,
    scale: float,
    noise: Array,
    offsets: Array,
    chances: Array,
    d_mixed: Array,
    d_product: Array,
    d_memory: Array,
    d_terms: Array,
) -> None:
    """Add to the last three."""
    heads, rows, room = chances.shape
    inner, reach = d_mixed.shape[1], d_terms.shape[2] // 2
    size, d_kept = inner // heads, np.zeros(room + LANES, np.float32)
    area = (np.diff(bounds).max() + 4) * room
    kept, d_scores = aligned(area, np.float32), aligned(area, np.float32)
    for group in range(len(key_rows)):
        for head in range(heads):
            queries, keys, values, results = _blocks(product, memory, bounds, key_rows, counts, group, head * size, inner)
            for query in range(queries[2]):
                row, sums = bounds[group] + query, splat(0)
                _dots(d_mixed, results[0] + query * inner, memory, (values[0], values[1], counts[row]), size, d_kept)
                own, start = (head * rows + row) * room, query * room
                for key in range(0, keys[2], LANES):
                    x = load(chances, own + key) * load(noise, offsets[head, row] + key)
                    store(kept, start + key, x)
                    sums = fma(x, load(d_kept, key), sums)
                mean = total(sums)
                for key in range(0, keys[2], LANES):
                    x = load(kept, start + key) * load(d_kept, key) - load(chances, own + key) * mean
                    store(d_scores, start + key, x * scale)
                if reach:
                    for key in range(counts[row]):
                        distance = min(max(key - positions[row], -reach), reach)
                        d_terms[head, row, distance + reach] += d_scores[start + key] / scale
            _add_mix(d_scores, (room, 1), memory, keys, size, d_product, queries)
            _add_mix(d_scores, (1, room), product, queries, size, d_memory, keys)
            _add_mix(kept, (1, room), d_mixed, results, size, d_memory, values)
