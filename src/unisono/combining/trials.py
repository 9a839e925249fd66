"""Cross-validation on a tuning set, and the choice of a winner."""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np

from unisono.combining.profile import Trial
from unisono.metrics.significance import Scorer, estimate
from unisono.native import Array

FOLDS = 5
Name = TypeVar("Name", bound=str)


def assign_folds(segments: int) -> Array:
    """[segments] folds, in runs: neighbouring segments come from one document and would flatter each other."""
    return np.arange(segments) // min(25, max(1, segments // (2 * FOLDS))) % FOLDS


def judge(
    held_out: Mapping[Name, Array], scorers: Mapping[str, Scorer], objective: Scorer
) -> tuple[Name, dict[Name, dict[str, Trial]]]:
    """The winning method, and each one's scores from its held-out statistics [segments, statistics].

    The first method is the best single system. To beat it, another must gain a standard error or more.
    """
    methods, statistics = list(held_out), np.stack(list(held_out.values()), axis=1)
    estimates = {name: estimate(scorer, statistics) for name, scorer in scorers.items()}
    trials = {
        method: {
            name: Trial(score=own[place].value, gain=own[place].gain, gain_interval=own[place].gain_interval)
            for name, own in estimates.items()
        }
        for place, method in enumerate(methods)
    }
    winner, best_gain = methods[0], 0.0
    for method, overall in zip(methods, estimate(objective, statistics), strict=True):
        low, high = overall.gain_interval
        if overall.gain > max(best_gain, (high - low) / 4):
            winner, best_gain = method, overall.gain
    return winner, trials
