"""One score a pair, learned without labels: a logistic model tells the corpus's pairs from spoiled ones."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from unisono.corpus.aligner import Aligner
from unisono.corpus.corrupting import Pair, corrupt
from unisono.corpus.evidence import lexical_signals
from unisono.corpus.measuring import Measures, Side, measure
from unisono.corpus.rules import Balance, places_in
from unisono.corpus.spool import Block, block_of
from unisono.native import Array

_SUSPECT_SHARE = 0.3  # of the corpus's own pairs; the worst are noise too often to learn from
_PENALTY = 0.005  # on the squared weights, for each pair
_log = logging.getLogger("unisono")


@dataclass(frozen=True)
class Signals:
    """Everything that is known of a pair, as numbers of which more is better."""

    sides: tuple[Side, Side]
    balance: Balance
    aligner: Aligner
    keys: Array  # the near keys of the aligner's training pairs, which are in this order, rising
    similarity: Callable[[Block], Array] | None

    def of(self, block: Block, measures: Measures, left_out: Array | None = None) -> Array:
        """[pairs, signals]. Unless told otherwise, the aligner leaves out each pair itself."""
        if left_out is None:
            left_out = places_in(self.keys, measures.near_keys)[:, None].copy()
        conflict, stray_share = measures.stray_digits()
        columns = [
            lexical_signals(self.aligner, measures.source.tokens, measures.target.tokens, left_out),
            measures.leads.clip(-3, 0).sum(0),
            -1.0 * conflict,
            -stray_share,
            -np.abs(self.balance.skew(measures)),
        ]
        return np.column_stack([*columns, self.similarity(block)] if self.similarity else columns)


def learn_weights(signals: Signals, pairs: Sequence[Pair]) -> tuple[Array, Array]:
    """From at least two pairs: [signals + 1] weights, of which the last is the bias, and those pairs' scores."""
    spoiled = list(corrupt(pairs))
    block, spoiled_block = block_of(pairs), block_of([pair[:2] for pair in spoiled])
    measures = measure(block, signals.sides)
    real = signals.of(block, measures)
    made_from = np.array([(pair.origin, pair.donor) for pair in spoiled])
    left_out = np.where(made_from >= 0, places_in(signals.keys, measures.near_keys)[made_from], -1)
    left_out[left_out[:, 0] == left_out[:, 1], 1] = -1  # near duplicates were learned from once
    noise = signals.of(spoiled_block, measure(spoiled_block, signals.sides), left_out)
    trusted = np.ones(len(pairs), bool)
    for _ in range(3):
        weights = _fit(real[trusted], noise[trusted[made_from[:, 0]]])
        scores = chances(real, weights)
        trusted = scores >= np.quantile(scores, _SUSPECT_SHARE)
    return weights, scores


def find_threshold(scores: Array, shuffled: Array) -> float:
    """The score that best parts a corpus's translations from its misaligned pairs, which score as `shuffled` do."""
    scores, shuffled = np.sort(scores), np.sort(shuffled)
    # Hardly a translation scores as low as three quarters of the misaligned pairs do.
    misaligned = np.searchsorted(scores, np.quantile(shuffled, 0.75)) / len(scores) / 0.75
    if misaligned > 0.8:
        _log.warning("The pairs look like shuffled ones, so none is rejected by score. Are the sides in step?")
        return 0
    caught = misaligned * np.searchsorted(shuffled, scores) / len(shuffled)  # [cuts] shares of the corpus
    lost = np.arange(len(scores)) / len(scores) - caught
    cut = int(np.argmax(caught - lost))
    return _into_valley(scores, float(scores[cut - 1] + scores[cut]) / 2) if cut else 0


def _into_valley(scores: Array, threshold: float) -> float:
    """Raise a threshold to where the sorted `scores` lie far thinner: real noise may outscore our imitation of it."""
    steps = np.exp(np.arange(-2, 50) / 4)  # in odds
    edges = threshold * steps / (threshold * steps + 1 - threshold)
    below, candidates = np.searchsorted(scores, edges), edges[2:-2]
    nearby = (below[4:] - below[:-4])[candidates < 0.5]
    return float(candidates[nearby.argmin()]) if len(nearby) and 2 * nearby.min() + 5 < nearby[0] else threshold


def chances(signals: Array, weights: Array) -> Array:
    scores: Array = 0.5 + 0.5 * np.tanh((signals @ weights[:-1] + weights[-1]) / 2)
    return scores


def _fit(real: Array, noise: Array) -> Array:
    """Logistic regression with both classes weighing the same. No weight is negative, so that noise which is common
    in the corpus cannot come to count in a pair's favour."""
    signals = np.concatenate([real, noise])
    labels = np.repeat([1.0, 0.0], [len(real), len(noise)])
    shares = np.where(labels, 1 / len(real), 1 / max(len(noise), 1))
    mean, spread = signals.mean(0), signals.std(0) + 0.01
    inputs = np.column_stack([(signals - mean) / spread, np.ones(len(signals))])
    weights = np.zeros(inputs.shape[1])
    free = np.ones(len(weights), bool)
    while True:
        used, found = inputs[:, free], weights[free]
        for _ in range(8):
            fitted = chances(used[:, :-1], found)
            curvature = (used.T * (shares * fitted * (1 - fitted))) @ used + _PENALTY * np.eye(len(found))
            found -= np.linalg.solve(curvature, used.T @ (shares * (fitted - labels)) + _PENALTY * found)
        weights[free] = found
        if weights[:-1].min() >= 0:
            return np.append(weights[:-1] / spread, weights[-1] - weights[:-1] @ (mean / spread))
        free[:-1] &= weights[:-1] >= 0
        weights[:] = 0
