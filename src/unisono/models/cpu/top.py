"""Fuse several output layers' products and keep each row's best tokens, without storing a distribution."""

# mypy: disable-error-code="arg-type, assignment, no-any-return, untyped-decorator"
import math

import numpy as np

from unisono.models.cpu.kernels import read
from unisono.models.cpu.simd import (
    LANES,
    aligned,
    exp,
    fma,
    largest,
    load,
    maximum,
    prefetch,
    splat,
    store,
    total,
)
from unisono.native import Array, inlined, kernel

Arrays = tuple[Array, ...]  # one for each member
_TILE = 512  # columns; a tile's biases stay in the cache while every row passes


@inlined
def _offer(
    tile: Array, first: int, size: int, row: int, allowed: Array, end: int, may_end: Array, tokens: Array, values: Array
) -> None:
    """Insert a tile's allowed tokens into the row's sorted list of the best."""
    last = tokens.shape[1] - 1
    for start in range(0, size, LANES):
        if largest(load(tile, start)) <= values[row, last]:
            continue
        for column in range(start, min(start + LANES, len(allowed) - first)):
            token, value, place = first + column, tile[column], last
            if value > values[row, last] and (may_end[row] if token == end else allowed[token]):
                while place and value > values[row, place - 1]:
                    tokens[row, place], values[row, place] = tokens[row, place - 1], values[row, place - 1]
                    place -= 1
                tokens[row, place], values[row, place] = token, value


@kernel
def scan(
    raws: Arrays,
    ranges: Arrays,
    columns: Arrays,
    weights: Array,
    log_sums: Array,
    allowed: Array,
    end: int,
    may_end: Array,
    tokens: Array,
    values: Array,
) -> Array:
    """Fill `tokens` and `values` [rows, k] with the best of a weighted sum over members.

    With `log_sums` [members, rows] empty, the sum is of logits, and its log-sum-exp [rows] is returned.
    Otherwise the sum is of probabilities.
    """
    rows, width = len(ranges[0]), raws[0].shape[1]
    tile, peaks, sums = aligned(_TILE, np.float32), np.full(rows, -1e35, np.float32), np.zeros(rows)
    for first in range(0, width, _TILE):
        size = min(_TILE, width - first)
        for row in range(rows):
            highs = splat(-np.inf)
            for member in range(len(raws)):
                raw, own, weight = raws[member], columns[member], weights[member]
                step, low = ranges[member][row, 0], ranges[member][row, 1]
                log_sum = log_sums[member, row] if len(log_sums) else np.float32(0)
                for column in range(0, size, LANES):
                    prefetch(raw, (row + 1) * width + first + column)
                    x = read(raw, own, row, first + column, step, low)
                    if len(log_sums):
                        x = exp(maximum(x - log_sum, -70))
                    x = fma(x, weight, load(tile, column)) if member else x * weight
                    store(tile, column, x)
                    if member == len(raws) - 1:
                        highs = maximum(highs, x)
            high = largest(highs)
            if not len(log_sums):
                peak, powers = max(peaks[row], high), splat(0)
                for column in range(0, size, LANES):
                    powers = powers + exp(load(tile, column) - peak)
                if peak > peaks[row]:
                    sums[row] *= math.exp(peaks[row] - peak)
                sums[row], peaks[row] = sums[row] + total(powers), peak
            if tokens.shape[1] and high > values[row, -1]:
                _offer(tile, first, size, row, allowed, end, may_end, tokens, values)
    for row in range(rows):
        peaks[row] += np.log(sums[row])
    return peaks
