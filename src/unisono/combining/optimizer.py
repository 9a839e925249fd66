"""The one tuner of feature weights: minimum-risk training on pools of candidates (Smith and Eisner 2006)."""

from collections.abc import Sequence

import numpy as np

from unisono.combining.adam import minimize
from unisono.metrics.significance import Scorer
from unisono.native import Array

_SHARPNESS = 15.0
_STEPS = 60


def slopes(objective: Scorer, totals: Array) -> Array:
    """[statistics] how the objective changes with each total."""
    steps = 0.1 * np.eye(len(totals))
    result: Array = (objective(totals + steps) - objective(totals - steps)) / 0.2
    return result


def optimize(
    features: Sequence[Array],
    statistics: Sequence[Array],
    objective: Scorer,
    start: Array,
    stiffness: Array,
) -> Array:
    """Weights under which each segment's best candidate gives the highest objective.

    Each segment has `features` [candidates, features] and `statistics` [candidates, statistics]. A softmax
    stands in for picking the best, which makes the objective smooth. `stiffness` [features] is the price of
    moving a weight from `start` by its feature's usual spread; infinity holds it fixed.
    """
    sizes = np.array([len(rows) for rows in features])
    firsts, segment = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), sizes)
    values, counts = np.concatenate(features), np.concatenate(statistics)

    def softmax(scores: Array) -> Array:
        shares = np.exp(scores - np.maximum.reduceat(scores, firsts)[segment])
        result: Array = shares / np.add.reduceat(shares, firsts)[segment]
        return result

    base = values @ start
    contenders = softmax(base)  # hopeless candidates should not set a feature's scale
    values = values - np.add.reduceat(values * contenders[:, None], firsts)[segment]
    spread = np.sqrt(contenders @ values**2 / len(sizes))
    free = np.flatnonzero(np.isfinite(stiffness) & (spread > 1e-9))
    scaled = values[:, free] / spread[free]

    def gradient_at(moves: Array) -> Array:
        shares = softmax(_SHARPNESS * (base + scaled @ moves))
        worth = counts @ slopes(objective, shares @ counts)
        worth -= np.add.reduceat(shares * worth, firsts)[segment]
        gradient: Array = 2 * stiffness[free] * moves - _SHARPNESS * (shares * worth) @ scaled
        return gradient

    weights = start.copy()
    weights[free] += minimize(gradient_at, np.zeros(len(free)), _STEPS, rate=0.06) / spread[free]
    return weights
