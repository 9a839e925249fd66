"""What the filter learns from a screened corpus: an aligner, its dictionary and a scorer."""

import logging
import random
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from unisono.corpus.corrupting import Pair
from unisono.corpus.dictionary import Dictionary, build_dictionary
from unisono.corpus.lessons import Lessons, draw_lesson
from unisono.corpus.measuring import Measures, Side, measure
from unisono.corpus.rules import Rules
from unisono.corpus.scorer import Signals, chances, find_threshold, learn_weights
from unisono.corpus.settings import KEPT
from unisono.corpus.spool import Block, Spool, block_of, lines_of
from unisono.native import Array

_EXAMPLES = 6_000  # pairs that the scorer learns from
_FEW_EXAMPLES = 1_000  # enough where each costs an encoder's time; a corpus with fewer borrows trusted pairs
_EXAMPLE_BYTES = 3_000_000
_ENOUGH_PAIRS = 200  # to tell from the scores how much of a corpus is misaligned
_DECOYS = 1_200


class Learned(NamedTuple):
    dictionary: Dictionary
    spellings: dict[int, str]
    signals: Signals
    weights: Array | None  # None if there were not even two pairs to learn from
    threshold: float  # the score under which a pair does more harm than good, or 0


def learn(
    corpus: Spool,
    verdicts: Array,
    trusted: Spool | None,
    lessons: Lessons,
    sides: tuple[Side, Side],
    rules: Rules,
    similarity: Callable[[Block], Array] | None,
) -> Learned:
    sound = np.flatnonzero(verdicts == KEPT)
    most = min(_FEW_EXAMPLES if similarity else _EXAMPLES, max(2, corpus.lines * _EXAMPLE_BYTES // corpus.bytes))
    chosen = np.random.default_rng(0).choice(sound, min(len(sound), most), replace=False)
    pairs = _pairs(corpus.take(np.sort(chosen)))
    own = len(pairs)
    if trusted:
        for index in range(len(trusted)):
            block = trusted[index]
            measures = measure(block, sides, np.zeros(0))
            lessons.add(draw_lesson(trusted, block, measures, sides, measures.words.min(0) > 0))
        if own < _FEW_EXAMPLES:
            known = set(pairs)
            borrowed = dict.fromkeys(_pairs([trusted.sample(_FEW_EXAMPLES - own, _EXAMPLE_BYTES)]))
            pairs += [pair for pair in borrowed if pair not in known and all(map(str.strip, pair))]

    def train(extra: Measures | None = None, without: Array | None = None) -> Signals:
        return Signals(sides, rules.balance, *lessons.train(extra, without), similarity)

    fitted = rules.settings.min_score is None and "score" not in rules.settings.skip
    decoys = _decoy_signals(train, pairs, sides, rules) if fitted and own and len(pairs) >= _ENOUGH_PAIRS else None
    signals, weights, threshold = train(), None, 0.0
    if len(pairs) > 1:
        weights, scores = learn_weights(signals, pairs)
        if decoys is not None and len(decoys):
            threshold = find_threshold(scores[:own], chances(decoys, weights))
    if fitted and decoys is None:
        logging.getLogger("unisono").info(f"Under {_ENOUGH_PAIRS} pairs to learn from, so none is rejected by score.")
    return Learned(build_dictionary(signals.aligner), lessons.spellings, signals, weights, threshold)


def _decoy_signals(
    train: Callable[[Measures, Array], Signals], pairs: list[Pair], sides: tuple[Side, Side], rules: Rules
) -> Array:
    """How the misaligned pairs that pass the rules look. Some pairs swap targets, and an aligner is trained on that.

    Pairs that are shuffled after training look worse than real misaligned ones, whose words it has learned less well.
    """
    chosen = random.Random(0).sample(pairs, min(len(pairs) // 5, _DECOYS))
    # Half get a target of fitting length, as a sentence aligner's mistakes do.
    chosen = sorted(chosen[::2], key=lambda pair: len(pair[1])) + chosen[1::2]
    decoys = block_of([(source, chosen[place - 1][1]) for place, (source, _) in enumerate(chosen)])
    measures = measure(decoys, sides)
    signals = train(measures, measure(block_of(chosen), sides).near_keys).of(decoys, measures)
    passing: Array = signals[rules.verdicts(measures) == KEPT]
    return passing


def _pairs(blocks: Iterable[Block]) -> list[Pair]:
    return [pair for source, target in blocks for pair in zip(lines_of(source), lines_of(target), strict=True)]
