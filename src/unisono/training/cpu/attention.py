"""Attention within whole sentences, forwards and backwards, with no padding and no copies of heads.

The queries are the first columns of `product`, and the keys and values the last columns of `memory`. A *block* is
one head of one sentence in such a matrix: the offset of its first cell, the distance between rows, and how many.
`terms` [heads, rows, distances] is what each distance adds to a score, or is empty.
"""

# mypy: disable-error-code="arg-type, assignment, no-any-return, return-value, untyped-decorator"
import numpy as np

from unisono.models.cpu.simd import LANES, aligned, exp, fma, largest, load, maximum, splat, store, total, totals
from unisono.native import Array, inlined, kernel

Block = tuple[int, int, int]


@kernel
def _dots(left: Array, ours: Block, right: Array, theirs: Block, size: int, scores: Array, room: int) -> None:
    """Each row of a block of `left` times each row of a block of `right`, into `scores` [rows, room].

    Two rows meet four at a time, so that each load serves several products. Spare results spill into spare room.
    """
    first, stride, count = theirs
    last = first + (count - 1) * stride
    for row in range(0, ours[2], 2):
        upper, lower = ours[0] + row * ours[1], ours[0] + min(row + 1, ours[2] - 1) * ours[1]
        for key in range(0, count, 4):
            start = first + key * stride
            starts = start, min(start + stride, last), min(start + 2 * stride, last), min(start + 3 * stride, last)
            a = b = c = d = e = f = g = h = splat(0)
            for lane in range(0, size, LANES):
                x, y = load(left, upper + lane), load(left, lower + lane)
                p, q = load(right, starts[0] + lane), load(right, starts[1] + lane)
                r, s = load(right, starts[2] + lane), load(right, starts[3] + lane)
                a, b, c, d = fma(p, x, a), fma(q, x, b), fma(r, x, c), fma(s, x, d)
                e, f, g, h = fma(p, y, e), fma(q, y, f), fma(r, y, g), fma(s, y, h)
            store(scores, row * room + key, totals(a, b, c, d))
            store(scores, (row + 1) * room + key, totals(e, f, g, h))


@kernel
def _add_mix(
    weights: Array, strides: tuple[int, int], right: Array, block: Block, size: int, target: Array, into: Block
) -> None:
    """Add `weights` times a block of `right` to a block of `target`. Swapping the `strides` transposes the weights."""
    first, stride, count = block
    across, along = np.uint64(strides[0]), np.uint64(strides[1])
    for row in range(0, into[2], 4):
        for lane in range(0, size, 2 * LANES):
            a = b = c = d = e = f = g = h = splat(0)
            place, second = np.uint64(row) * across, min(lane + LANES, size - LANES)
            for step in range(count):
                start = first + step * stride
                x, y = load(right, start + lane), load(right, start + second)
                p, q = weights[place], weights[place + across]
                r, s = weights[place + across + across], weights[place + across + across + across]
                a, b, c, d = fma(x, p, a), fma(x, q, b), fma(x, r, c), fma(x, s, d)
                e, f, g, h = fma(y, p, e), fma(y, q, f), fma(y, r, g), fma(y, s, h)
                place += along
            for turn, (x, y) in enumerate(((a, e), (b, f), (c, g), (d, h))):
                if row + turn < into[2]:
                    start = into[0] + (row + turn) * into[1]
                    x, y = x + load(target, start + lane), y + load(target, start + second)
                    store(target, start + lane, x)
                    store(target, start + second, y)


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
    size, wide = inner // heads, room + LANES
    scores = aligned((np.diff(bounds).max() + 4) * wide, np.float32)
    for group in range(len(key_rows)):
        for head in range(heads):
            queries, keys, values, results = _blocks(
                product, memory, bounds, key_rows, counts, group, head * size, inner
            )
            _dots(product, queries, memory, keys, size, scores, wide)
            for row in range(bounds[group], bounds[group + 1]):
                start = (row - bounds[group]) * wide
                for key in range(counts[row] if reach else 0):
                    distance = min(max(key - positions[row], -reach), reach)
                    scores[start + key] += terms[head, row, distance + reach] / scale
                for key in range(counts[row], room, LANES):
                    store(scores, start + key, splat(-np.inf))
            for row in range(bounds[group], bounds[group + 1]):
                start, highs, sums = (row - bounds[group]) * wide, splat(-np.inf), splat(0)
                for key in range(start, start + keys[2], LANES):
                    highs = maximum(highs, load(scores, key))
                high = largest(highs)
                for key in range(start, start + keys[2], LANES):
                    x = exp(maximum((load(scores, key) - high) * scale, -50))  # never a slow subnormal
                    store(scores, key, x)
                    sums = sums + x
                inverse = np.float32(1) / total(sums)
                for key in range(0, keys[2], LANES):
                    x = load(scores, start + key) * inverse
                    store(chances, (head * rows + row) * room + key, x)
                    store(scores, start + key, x * load(noise, offsets[head, row] + key))
            _add_mix(scores, (wide, 1), memory, values, size, mixed, results)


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
    size, wide = inner // heads, room + LANES
    area = (np.diff(bounds).max() + 4) * wide
    kept, d_scores = aligned(area, np.float32), aligned(area, np.float32)
    d_scores[:] = 0
    for group in range(len(key_rows)):
        for head in range(heads):
            queries, keys, values, results = _blocks(
                product, memory, bounds, key_rows, counts, group, head * size, inner
            )
            _dots(d_mixed, results, memory, values, size, d_scores, wide)
            for row in range(bounds[group], bounds[group + 1]):
                own, start, sums = (head * rows + row) * room, (row - bounds[group]) * wide, splat(0)
                for key in range(0, keys[2], LANES):
                    x = load(chances, own + key) * load(noise, offsets[head, row] + key)
                    store(kept, start + key, x)
                    sums = fma(x, load(d_scores, start + key), sums)
                mean = total(sums)
                for key in range(0, keys[2], LANES):
                    x = load(kept, start + key) * load(d_scores, start + key) - load(chances, own + key) * mean
                    store(d_scores, start + key, x * scale)
                for key in range(counts[row] if reach else 0):
                    distance = min(max(key - positions[row], -reach), reach)
                    d_terms[head, row, distance + reach] += d_scores[start + key] / scale
            _add_mix(d_scores, (wide, 1), memory, keys, size, d_product, queries)
            _add_mix(d_scores, (1, wide), product, queries, size, d_memory, keys)
            _add_mix(kept, (1, wide), d_mixed, results, size, d_memory, values)
