"""Intervals and paired tests by bootstrap resampling of segments (Koehn 2004)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from unisono.native import Array

Scorer = Callable[[Array], Array]  # statistics summed over segments [..., statistics] -> scores [...]
RESAMPLES = 1000
_SEED = 12345


@dataclass(frozen=True)
class Estimate:
    """A corpus score, and its difference from a baseline's. Intervals hold 95%."""

    value: float
    interval: tuple[float, float]
    gain: float
    gain_interval: tuple[float, float]
    p_value: float  # two-sided, for "no difference from the baseline"


def estimate(scorer: Scorer, statistics: Array) -> list[Estimate]:
    """Compare each system of `statistics` [segments, systems, statistics] with the first."""
    segments, systems, _ = statistics.shape
    flat = statistics.reshape(segments, -1)
    random = np.random.default_rng(_SEED)
    batch = max(1, min(RESAMPLES, 4_000_000 // segments))  # bounds the memory of the draws
    totals = []
    for done in range(0, RESAMPLES, batch):
        picks = random.integers(segments, size=(min(batch, RESAMPLES - done), segments))
        totals.append(np.stack([np.bincount(row, minlength=segments) for row in picks]).astype(float) @ flat)
    draws = scorer(np.concatenate(totals).reshape(RESAMPLES, systems, -1)).T  # [systems, resamples]
    values = scorer(statistics.sum(0))
    estimates = []
    for value, scores in zip(values, draws, strict=True):
        gain, gains = value - values[0], scores - draws[0]
        as_extreme = np.count_nonzero(np.abs(gains - gains.mean()) >= abs(gain) - 1e-9)
        p_value = (1 + as_extreme) / (1 + RESAMPLES)
        estimates.append(Estimate(float(value), _interval(scores), float(gain), _interval(gains), float(p_value)))
    return estimates


def _interval(draws: Array) -> tuple[float, float]:
    low, high = np.quantile(draws, [0.025, 0.975])
    return float(low), float(high)
