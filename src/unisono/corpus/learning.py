"""What the filter learns from a screened corpus: an aligner, its dictionary and a scorer."""

import logging
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from unisono.corpus.corrupting import Pair
from unisono.corpus.dictionary import Dictionary, build_dictionary
from unisono.corpus.lessons import Lessons, draw_lesson
from unisono.corpus.measuring import Side, measure
from unisono.corpus.rules import Rules
from unisono.corpus.scorer import Scorer, Signals, learn_scorer
from unisono.corpus.settings import KEPT
from unisono.corpus.spool import Block, Spool, lines_of
from unisono.native import Array

_EXAMPLES = 6_000  # pairs that the scorer learns from
_FEW_EXAMPLES = 1_000  # enough where each costs an encoder's time; a corpus with fewer borrows trusted pairs
_EXAMPLE_BYTES = 3_000_000


class Learned(NamedTuple):
    dictionary: Dictionary
    spellings: dict[int, str]
    scorer: Scorer | None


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
            lessons.add(draw_lesson(trusted, block, measures, sides, (measures.words > 0).all(0)))
        if own < _FEW_EXAMPLES:
            known = set(pairs)
            borrowed = dict.fromkeys(_pairs([trusted.sample(_FEW_EXAMPLES - own, _EXAMPLE_BYTES)]))
            pairs += [pair for pair in borrowed if pair not in known and all(map(str.strip, pair))]
    aligner, keys = lessons.train()
    scorer = None
    if len(pairs) > 1:
        scorer = learn_scorer(Signals(sides, rules.balance, aligner, keys, similarity), pairs, own)
    else:
        logging.getLogger("unisono").info("Too few pairs pass the rules to learn from, so scores follow the rules.")
    return Learned(build_dictionary(aligner), lessons.spellings, scorer)


def _pairs(blocks: Iterable[Block]) -> list[Pair]:
    return [pair for source, target in blocks for pair in zip(lines_of(source), lines_of(target), strict=True)]
