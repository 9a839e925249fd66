"""Norms and the loss, forwards and backwards, each in one pass over a row.

Dropout multiplies a row by a stretch of `noise` that begins at the row's entry in `offsets`.
"""

# mypy: disable-error-code="arg-type, assignment, no-any-return, untyped-decorator"
import math

import numpy as np

from unisono.models.cpu.simd import LANES, aligned, exp, fma, largest, load, maximum, splat, store, total
from unisono.native import Array, kernel


@kernel
def add_norm(
    states: Array,
    update: Array,
    noise: Array,
    offsets: Array,
    gain: Array,
    bias: Array,
    centred: bool,
    epsilon: float,
    replace: bool,
    operand: Array,
    units: Array,
) -> Array:
    """`units` keeps the rows before gain and bias. Returns [rows] their inverse deviations."""
    width, inverses = states.shape[1], np.empty(len(states), np.float32)
    for row in range(len(states)):
        sums, squares, start = splat(0), splat(0), row * width
        for column in range(0, width, LANES):
            x = load(states, start + column)
            if len(update):
                x = fma(load(update, start + column), load(noise, offsets[row] + column), x)
                store(states, start + column, x)
            sums = sums + x
        mean = total(sums) / np.float32(width) if centred else np.float32(0)
        for column in range(0, width, LANES):
            x = load(states, start + column) - mean
            squares = fma(x, x, squares)
        inverses[row] = inverse = np.float32(1 / math.sqrt(total(squares) / width + epsilon))
        for column in range(0, width, LANES):
            x = (load(states, start + column) - mean) * inverse
            store(units, start + column, x)
            x = fma(x, load(gain, column), load(bias, column))
            store(operand, start + column, x)
            if replace:
                store(states, start + column, x)
    return inverses


@kernel
def add_norm_backward(
    d_states: Array,
    d_operand: Array,
    units: Array,
    inverses: Array,
    noise: Array,
    offsets: Array,
    gain: Array,
    centred: bool,
    replace: bool,
    d_update: Array,
) -> Array:
    """Turns `d_states` into the gradient of the states that came in. Returns [2, width] the gain's and the bias's."""
    width = d_states.shape[1]
    d_norm, d_units = np.zeros((2, width), np.float32), aligned(width, np.float32)
    for row in range(len(d_states)):
        sums, products, start = splat(0), splat(0), row * width
        for column in range(0, width, LANES):
            d, unit = load(d_operand, start + column), load(units, start + column)
            if replace:
                d = d + load(d_states, start + column)
            store(d_norm, column, fma(d, unit, load(d_norm, column)))
            store(d_norm, width + column, d + load(d_norm, width + column))
            d = d * load(gain, column)
            store(d_units, column, d)
            sums, products = sums + d, fma(d, unit, products)
        mean = total(sums) / np.float32(width) if centred else np.float32(0)
        along = total(products) / np.float32(width)
        for column in range(0, width, LANES):
            d = (load(d_units, column) - fma(load(units, start + column), along, mean)) * inverses[row]
            if not replace:
                d = d + load(d_states, start + column)
            store(d_states, start + column, d)
            if len(d_update):
                store(d_update, start + column, d * load(noise, offsets[row] + column))
    return d_norm


@kernel
def cross_entropy(logits: Array, gold: Array, weights: Array, smoothing: float, words: int) -> Array:
    """Replace the logits by the gradient of the weighted, smoothed loss. Returns [rows] the plain loss."""
    width, losses = logits.shape[1], np.empty(len(gold), np.float32)
    powers = aligned(width, np.float32)
    for row in range(len(gold)):
        highs, sums, start = splat(-np.inf), splat(0), row * width
        for column in range(0, width, LANES):
            x = load(logits, start + column)
            store(powers, column, x)
            highs = maximum(highs, x)
        high, right = largest(highs), powers[gold[row]]
        for column in range(0, width, LANES):
            x = exp(maximum(load(powers, column) - high, -60))
            store(powers, column, x)
            sums = sums + x
        whole = total(sums)
        losses[row] = high + math.log(whole) - right
        powers[gold[row]] -= (1 - smoothing) * whole
        share, even = np.float32(weights[row] / whole), np.float32(-weights[row] * smoothing / words)
        for column in range(0, width, LANES):
            store(logits, start + column, fma(load(powers, column), share, even))
    logits[len(gold) :] = 0
    return losses
