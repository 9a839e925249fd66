"""Interpolated modified Kneser-Ney estimation (Chen and Goodman 1998), in memory."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from unisono.errors import UnisonoError
from unisono.lm.model import END, MAX_ORDER, NEVER, SPECIAL_WORDS, START, LanguageModel, Tables
from unisono.metrics.ngrams import MISSING, Vocabulary, hash_keys
from unisono.native import Array

_SMALL_TEXT_DISCOUNTS = np.array([0.0, 0.5, 1.0, 1.5])


class _Level(NamedTuple):
    """The distinct n-grams of one order. `suffix` and `context` are places in the level below."""

    first_word: Array
    suffix: Array
    context: Array
    counts: Array


def estimate(sentences: Iterable[Sequence[str]], order: int = 4) -> LanguageModel:
    """Estimate a model from lists of words. Text too small to estimate discounts from gets fixed ones."""
    if not 1 <= order <= MAX_ORDER:
        raise UnisonoError(f"The order must be from 1 to {MAX_ORDER}, not {order}.")
    vocabulary = Vocabulary({word: number for number, word in enumerate(SPECIAL_WORDS)})
    # A literal <s> in the text is a tag, not a boundary.
    stream = (
        number
        for words in sentences
        for number in (START, *(vocabulary[word] for word in words if word not in SPECIAL_WORDS), END)
    )
    symbols = np.fromiter(stream, np.int32)
    if not len(symbols):
        raise UnisonoError("There is no text to estimate a language model from.")
    levels = _count(symbols, len(vocabulary), order)

    keys, log_probabilities, backoffs = [np.array([-1])], [np.zeros(1)], []
    lower, lower_start = np.array([1 / (len(vocabulary) - 1)]), 0  # below unigrams: uniform, less <s>
    for n, level in enumerate(levels, 1):
        counts = level.counts
        if n < order:  # a lower order counts distinct left neighbours, where there can be any
            neighbours = np.bincount(levels[n].suffix, minlength=len(counts))
            counts = np.where(level.first_word == START, counts, neighbours)
        if n == 1:
            counts[START] = 0
        discount = _discounts(counts)[np.minimum(counts, 3)]
        total = np.bincount(level.context, counts, len(lower))
        backoff = np.where(total > 0, np.bincount(level.context, discount, len(lower)) / np.maximum(total, 1), 1)
        probability = (counts - discount) / total[level.context] + backoff[level.context] * lower[level.suffix]
        keys.append((level.suffix + lower_start) << 32 | level.first_word)
        log_probabilities.append(np.log10(probability))
        backoffs.append(np.log10(backoff))
        lower, lower_start = probability, lower_start + len(lower)
    log_probabilities[1][START] = NEVER
    backoffs.append(np.zeros(len(lower)))
    all_keys = np.concatenate(keys)
    values = (np.concatenate(parts, dtype=np.float32) for parts in (log_probabilities, backoffs))
    return LanguageModel(dict(vocabulary), Tables(hash_keys(all_keys), all_keys, next(values), next(values), order))


def _count(symbols: Array, vocabulary_size: int, order: int) -> list[_Level]:
    root = np.zeros(vocabulary_size, np.int64)
    levels = [_Level(np.arange(vocabulary_size), root, root, np.bincount(symbols, minlength=vocabulary_size))]
    ending_at = symbols.astype(np.int64)  # [positions] the n-gram of the current order that ends there
    for n in range(2, order + 1):
        ends = np.flatnonzero((ending_at[1:] != MISSING) & (ending_at[:-1] != MISSING) & (symbols[1:] != START)) + 1
        packed = ending_at[ends] << 32 | symbols[ends - n + 1]
        distinct, places, counts = np.unique(packed, return_inverse=True, return_counts=True)
        context = np.empty(len(distinct), np.int64)
        context[places] = ending_at[ends - 1]
        levels.append(_Level(distinct & 0xFFFFFFFF, distinct >> 32, context, counts))
        ending_at = np.full(len(symbols), MISSING, np.int64)
        ending_at[ends] = places
    return levels


def _discounts(counts: Array) -> Array:
    """What is taken from counts of 0, 1, 2, and 3 or more."""
    how_many = np.bincount(np.minimum(counts, 5), minlength=6)
    if not how_many[1:4].all():
        return _SMALL_TEXT_DISCOUNTS
    scale, k = how_many[1] / (how_many[1] + 2 * how_many[2]), np.arange(1, 4)
    discounts = k - (k + 1) * scale * how_many[2:5] / how_many[1:4]
    return np.concatenate([[0.0], discounts]) if (discounts > 0).all() else _SMALL_TEXT_DISCOUNTS
