"""A back-off n-gram model, stored as a trie that reads each n-gram from its last word backwards."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unisono.metrics.ngrams import MISSING, ROOT, bounds_of, child
from unisono.native import Array, kernel

SPECIAL_WORDS = ("<unk>", "<s>", "</s>")
UNKNOWN, START, END = range(3)
MAX_ORDER = 8
NEVER = -99.0  # ARPA's log-probability for <s>


class Tables(NamedTuple):
    table: Array  # see `ngrams.NgramIndex`
    keys: Array  # [nodes] the n-gram without its first word, and that word, packed
    log_probability: Array  # [nodes] base 10; NaN for a node that only leads to longer n-grams
    backoff: Array  # [nodes] base 10
    order: int


# For compiled code that takes a model and is told not to use it.
NO_MODEL = Tables(np.zeros(1, np.int32), np.zeros(1, np.int64), np.zeros(1, np.float32), np.zeros(1, np.float32), 1)


@dataclass(frozen=True)
class LanguageModel:
    vocabulary: dict[str, int]
    tables: Tables

    def numbers(self, words: Iterable[str]) -> list[int]:
        return [self.vocabulary.get(word, UNKNOWN) for word in words]

    def score(self, sentences: Sequence[Sequence[str]]) -> Array:
        """[sentences] the base-10 log-probability of each list of words, with its end."""
        symbols = [number for words in sentences for number in (START, *self.numbers(words), END)]
        bounds = bounds_of(len(words) + 2 for words in sentences)
        return score_sequences(self.tables, np.array(symbols, np.int32), bounds)


@kernel
def log_probability(tables: Tables, words: Array, first: int, last: int) -> float:
    """log10 P(words[last] | words[first:last])."""
    table, keys, log_probabilities, backoffs, order = tables
    node = child(table, keys, ROOT, words[last])
    context = ROOT
    result: float = log_probabilities[node]
    for position in range(last - 1, max(first, last - order + 1) - 1, -1):
        node, context = (
            child(table, keys, node, words[position]),
            child(table, keys, context, words[position]),
        )
        if node != MISSING and not np.isnan(log_probabilities[node]):
            result = log_probabilities[node]
        elif context != MISSING:
            result += backoffs[context]
    return result


@kernel
def score_sequences(tables: Tables, symbols: Array, bounds: Array) -> Array:
    """[sequences] log10 probabilities of sequences that begin with START and finish with END."""
    scores = np.zeros(len(bounds) - 1)
    for sequence in range(len(scores)):
        for position in range(bounds[sequence] + 1, bounds[sequence + 1]):
            scores[sequence] += log_probability(tables, symbols, bounds[sequence], position)
    return scores
