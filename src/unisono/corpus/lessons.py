"""Gather the pairs that the aligner learns from: a bounded share of the corpus, and of any trusted pairs."""

from typing import NamedTuple

import numpy as np

from unisono.corpus.aligner import Aligner, train_aligner
from unisono.corpus.measuring import Measures, Side
from unisono.corpus.scanning import Tokens, join_tokens, spellings
from unisono.corpus.spool import Block, Spool
from unisono.native import Array

LEARNED_BYTES = 50_000_000  # of a corpus, and as much again of trusted pairs


class Lesson(NamedTuple):
    """One block's pairs."""

    keys: Array
    source: Tokens
    target: Tokens
    spellings: dict[int, str]


def draw_lesson(spool: Spool, block: Block, measures: Measures, sides: tuple[Side, Side], sound: Array) -> Lesson:
    """Pairs are drawn by their hash, so that all copies of a pair are drawn or none is."""
    keys = measures.near_keys
    chosen = np.flatnonzero(sound & ((keys >> 8 & 0xFFFF) < 0x10000 * LEARNED_BYTES / spool.bytes))
    words: dict[int, str] = {}
    for side, text, found in zip(sides, block, measures.scans, strict=True):
        words |= spellings(side.prepare(text), found, chosen)
    return Lesson(keys[chosen], measures.source.tokens.take(chosen), measures.target.tokens.take(chosen), words)


class Lessons:
    def __init__(self) -> None:
        self.spellings: dict[int, str] = {}
        self._parts: list[tuple[Array, Tokens, Tokens]] = []

    def add(self, lesson: Lesson) -> None:
        self._parts.append(lesson[:3])
        self.spellings |= lesson.spellings

    def train(self, extra: Measures | None = None, without: Array | None = None) -> tuple[Aligner, Array]:
        """An aligner that has seen each distinct pair once, and the keys of those pairs, in their rising order."""
        parts = self._parts + ([(extra.near_keys, extra.source.tokens, extra.target.tokens)] if extra else [])
        keys, places = np.unique(np.concatenate([part[0] for part in parts]), return_index=True)
        if without is not None:
            wanted = ~np.isin(keys, without)
            keys, places = keys[wanted], places[wanted]
        source = join_tokens([part[1] for part in parts]).take(places)
        target = join_tokens([part[2] for part in parts]).take(places)
        return train_aligner(source, target), keys
