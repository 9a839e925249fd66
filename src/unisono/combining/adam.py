"""The gradient descent that fits both the consensus model and the feature weights."""

from collections.abc import Callable

import numpy as np

from unisono.native import Array


def minimize(gradient_at: Callable[[Array], Array], start: Array, steps: int, rate: float) -> Array:
    """Adam (Kingma and Ba 2015), at a rate that falls to zero."""
    point, mean, square = start.copy(), np.zeros_like(start), np.zeros_like(start)
    for step in range(1, steps + 1):
        gradient = gradient_at(point)
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        size = rate * (1 - (step - 1) / steps) * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
        point -= size * mean / (np.sqrt(square) + 1e-9)
    return point
