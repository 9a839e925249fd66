"""One segment's hypotheses: who votes for each, and their n-grams."""

import math
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from unisono.combining.consensus import gather_evidence
from unisono.combining.faults import Fault
from unisono.combining.inputs import Row
from unisono.combining.search import ANCHOR, CLAUSE_END, ORDER, PUNCTUATION, WORD
from unisono.metrics.ngrams import Sequences, Vocabulary, characters
from unisono.native import Array
from unisono.text.conventions import harmonize
from unisono.text.marks import MARKS
from unisono.text.protected import needs_no_translation, placeholders

CHARACTER_ORDER = 6
START, END = "\n<", "\n>"  # no token looks like these
_CLAUSE_ENDS = frozenset(".,;:!?。，；：！？،؛؟।")
NO_TRAITS = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Electorate:
    """How the systems' candidates become votes."""

    language: str
    priors: Array  # [systems]
    uniform_ranks: bool
    styles: Mapping[str, str]
    tokenize: Callable[[str], list[str]]


class Segment:
    """The distinct hypotheses that have a vote, with the most supported first."""

    def __init__(self, row: Row, electorate: Electorate) -> None:
        self.row, self._tokenize = row, electorate.tokenize
        cast = _cast_ballots(row, electorate.uniform_ranks)
        priors = electorate.priors.tolist()
        support = {text: sum(priors[system] * share for system, share in shares) for text, shares in cast.items()}
        self.originals = sorted(cast, key=support.__getitem__, reverse=True)
        votes = [support[text] for text in self.originals]
        self.texts = harmonize(self.originals, votes, electorate.language, electorate.styles)
        self.votes = np.array(votes) / sum(votes)  # [hypotheses]
        self.supporters = [[system for system, _ in cast[text]] for text in self.originals]
        self.ballots = np.zeros((len(cast), len(priors)), np.float32)  # [hypotheses, systems]
        for hypothesis, text in enumerate(self.originals):
            for system, share in cast[text]:
                self.ballots[hypothesis, system] += share
        self.characters = gather_evidence(characters(self.texts), CHARACTER_ORDER, self.ballots, NO_TRAITS)
        self._words: Words | None = None

    @property
    def words(self) -> "Words":
        """Made on demand, since untuned selection needs no tokens."""
        if self._words is None:
            self._words = Words([self._tokenize(text) for text in self.texts], self.ballots)
        return self._words


class Words:
    """A segment's hypotheses as numbered words, between a start and an end symbol."""

    def __init__(self, tokens: list[list[str]], ballots: Array) -> None:
        self.tokens = tokens  # with their white space
        self._vocabulary = Vocabulary({START: 0, END: 1})
        sequences = self.encode(tokens)
        self.spellings = list(self._vocabulary)
        facts = np.frombuffer(b"".join(map(_describe, self.spellings)), np.float32).reshape(-1, 6)
        self.kinds, self.lengths = facts[:, 0].astype(np.int32), facts[:, 1].astype(np.int32)
        self.evidence = gather_evidence(sequences, ORDER, ballots, facts[:, 2:].copy())

    def encode(self, sentences: list[list[str]]) -> Sequences:
        return self._vocabulary.encode([[START, *map(str.lstrip, tokens), END] for tokens in sentences])


@lru_cache(1 << 16)
def _describe(word: str) -> bytes:
    """A word's kind, its length without white space, and its `consensus.TRAITS`, as six float32."""
    if word in (START, END):
        return struct.pack("6f", ANCHOR, 0, -1, 0, 0, 0)
    digit, punctuation = any(map(str.isdecimal, word)), not any(map(str.isalnum, word))
    if digit or word in MARKS or placeholders(word):
        kind = ANCHOR
    else:
        kind = CLAUSE_END if word in _CLAUSE_ENDS else PUNCTUATION if punctuation else WORD
    length = len("".join(word.split()))
    return struct.pack("6f", kind, length, math.log1p(length) - 1.3, punctuation, word[:1].isupper(), digit)


def _voters(row: Row) -> list[int]:
    """The systems without a fault. If there are none, those whose faults do the least harm."""
    systems = range(len(row.candidates))
    if row.source is not None and needs_no_translation(row.source):
        copies = [system for system in systems if row.candidates[system][0].strip() == row.source.strip()]
        if copies:
            return copies
    for tolerated in (None,), (Fault.PLACEHOLDERS,), (Fault.REPETITION, Fault.UNRELATED, Fault.SHIFTED):
        if found := [system for system in systems if row.faults.get(system) in tolerated]:
            return found
    return list(systems)


def _cast_ballots(row: Row, uniform_ranks: bool) -> dict[str, list[tuple[int, float]]]:
    """Each distinct text's supporters and their shares. However long its list, a system has one vote."""
    cast: dict[str, list[tuple[int, float]]] = {}
    for system in _voters(row):
        first, *rest = row.candidates[system]
        if not rest:
            cast.setdefault(first, []).append((system, 1.0))
            continue
        # Only a system's first candidate was screened; the others must be as whole as it is.
        expected = placeholders(first)
        texts = [first, *(text for text in rest if text.strip() and placeholders(text) == expected)]
        weights = [1 if uniform_ranks else 1 / (1 + rank) for rank in range(len(texts))]
        total = sum(weights)
        for text, weight in zip(texts, weights, strict=True):
            cast.setdefault(text, []).append((system, weight / total))
    return cast
