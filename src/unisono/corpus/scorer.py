"""One score a pair, learned without labels: a logistic model tells the corpus's pairs from spoiled ones."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unisono.corpus.aligner import Aligner
from unisono.corpus.corrupting import Pair, corrupt
from unisono.corpus.evidence import lexical_signals
from unisono.corpus.measuring import Measures, Side, measure
from unisono.corpus.rules import Balance, places_in
from unisono.corpus.spool import Block, text_of
from unisono.native import Array

_SUSPECT_SHARE = 0.3  # of the corpus's own pairs; the worst are noise too often to learn from
_PENALTY = 0.005  # on the squared weights, for each pair
_ENOUGH_PAIRS = 200  # to tell from the scores how much of a corpus is misaligned
_MISS_COST = 2  # keeping a misaligned pair does the harm of losing this many good ones
_log = logging.getLogger("unisono")


@dataclass(frozen=True)
class Signals:
    """Everything that is known of a pair, as numbers of which more is better."""

    sides: tuple[Side, Side]
    balance: Balance
    aligner: Aligner
    keys: Array  # the near keys of the aligner's training pairs, which are in this order, rising
    similarity: Callable[[Block], Array] | None

    def trained_as(self, measures: Measures) -> Array:
        """[pairs, 2] for `lexical_signals`: the training pair that each one is, and none besides."""
        places = places_in(self.keys, measures.near_keys)
        return np.column_stack([places, np.full(len(places), -1)])

    def of(self, block: Block, measures: Measures, left_out: Array) -> Array:
        """[pairs, signals]"""
        conflict, stray_share = measures.stray_digits()
        columns = [
            lexical_signals(self.aligner, measures.source.tokens, measures.target.tokens, left_out),
            measures.leads.clip(-3, 0).sum(0),
            -1.0 * conflict,
            -stray_share,
            -np.abs(self.balance.skew(measures)),
        ]
        return np.column_stack([*columns, self.similarity(block)] if self.similarity else columns)


class Scorer(NamedTuple):
    signals: Signals
    weights: Array  # [signals + 1] the last is the bias
    threshold: float  # the score under which a pair is more likely harmful than useful; 0 if that is unknown

    def score(self, block: Block, measures: Measures) -> Array:
        return _chances(self.signals.of(block, measures, self.signals.trained_as(measures)), self.weights)


def learn_scorer(signals: Signals, pairs: Sequence[Pair], own: int) -> Scorer:
    """From at least two `pairs`, of which the first `own` are a fair sample of the corpus and the rest are trusted."""
    spoiled = list(corrupt(pairs))
    block, spoiled_block = ([text_of(pair[side] for pair in some) for side in (0, 1)] for some in (pairs, spoiled))
    measures = measure(block, signals.sides)
    left_out = signals.trained_as(measures)
    real = signals.of(block, measures, left_out)
    made_from = np.array([(pair.origin, pair.donor) for pair in spoiled])
    left_out = np.where(made_from >= 0, left_out[made_from, 0], -1)
    noise = signals.of(spoiled_block, measure(spoiled_block, signals.sides), left_out)
    trusted = np.ones(len(pairs), bool)
    for _ in range(3):
        weights = _fit(real[trusted], noise[trusted[made_from[:, 0]]])
        scores = _chances(real, weights)
        trusted = scores >= np.quantile(scores, _SUSPECT_SHARE)
    if len(pairs) < _ENOUGH_PAIRS or not own:
        return Scorer(signals, weights, 0)
    shuffled = _chances(noise[[pair.shuffled for pair in spoiled]], weights)
    return Scorer(signals, weights, find_threshold(scores[:own], shuffled))


def find_threshold(scores: Array, shuffled: Array) -> float:
    """The score that best parts a corpus's translations from its misaligned pairs, which score as `shuffled` do."""
    scores, shuffled = np.sort(scores), np.sort(shuffled)
    # Hardly a translation scores under the median of shuffled pairs, and half of the misaligned ones do.
    misaligned = 2 * np.searchsorted(scores, np.median(shuffled)) / len(scores)
    if misaligned > 0.8:
        _log.warning(
            "The pairs look no better than shuffled ones, so none is rejected by score. Are the sides in step?"
        )
        return 0
    caught = misaligned * np.searchsorted(shuffled, scores) / len(shuffled)  # [cuts] shares of the corpus
    lost = np.arange(len(scores)) / len(scores) - caught
    cut = int(np.argmax(_MISS_COST * caught - lost))
    return float(scores[cut - 1] + scores[cut]) / 2 if cut else 0


def _chances(signals: Array, weights: Array) -> Array:
    chances: Array = 0.5 + 0.5 * np.tanh((signals @ weights[:-1] + weights[-1]) / 2)
    return chances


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
            chances = _chances(used[:, :-1], found)
            curvature = (used.T * (shares * chances * (1 - chances))) @ used + _PENALTY * np.eye(len(found))
            found -= np.linalg.solve(curvature, used.T @ (shares * (chances - labels)) + _PENALTY * found)
        weights[free] = found
        if weights[:-1].min() >= 0:
            return np.append(weights[:-1] / spread, weights[-1] - weights[:-1] @ (mean / spread))
        free[:-1] &= weights[:-1] >= 0
        weights[:] = 0
