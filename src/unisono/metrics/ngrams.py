"""An index of the n-grams of a few sequences, for clipped matching in linear time.

The k-th occurrence of an n-gram within a sequence is an *item* of its own. Two sequences then
share exactly as many items as they have clipped n-gram matches, which is what BLEU and chrF count.
"""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from unisono.native import Array, kernel

ROOT = 0  # the item of the empty n-gram
MISSING = -1


class Sequences(NamedTuple):
    """Integer sequences, end to end. Sequence i is `symbols[bounds[i]:bounds[i + 1]]`."""

    symbols: Array  # [positions] int32
    bounds: Array  # [sequences + 1] int64


class NgramIndex(NamedTuple):
    """A trie whose nodes are the n-grams' first occurrences."""

    table: Array  # [a power of two] open-addressed hash table of items; 0 is a free cell
    keys: Array  # [items] the parent node and the last symbol, packed
    again: Array  # [items] the item of the same n-gram's next occurrence, or MISSING
    order: Array  # [items] n


class Vocabulary(dict[str, int]):
    """Numbers strings in order of first sight."""

    def __missing__(self, word: str) -> int:
        self[word] = number = len(self)
        return number

    def encode(self, sentences: Sequence[Sequence[str]]) -> Sequences:
        bounds = bounds_of(map(len, sentences))
        numbers = map(self.__getitem__, chain.from_iterable(sentences))
        return Sequences(np.fromiter(numbers, np.int32, bounds[-1]), bounds)


def bounds_of(lengths: Iterable[int]) -> Array:
    return np.fromiter(chain([0], lengths), np.int64).cumsum()


def characters(texts: Iterable[str]) -> Sequences:
    """The code points of each text, less white space, as chrF sees it."""
    squeezed = ["".join(text.split()) for text in texts]
    codes = np.frombuffer(bytearray("".join(squeezed).encode("utf-32-le", "surrogatepass")), np.int32)
    return Sequences(codes, bounds_of(map(len, squeezed)))


@kernel
def _cell(table: Array, keys: Array, key: int) -> int:
    """Where `key` is in the table, or would go."""
    mask = len(table) - 1
    cell = (key * 0x2545F4914F6CDD1D >> 36) & mask
    while table[cell] != 0 and keys[table[cell]] != key:
        cell = (cell + 1) & mask
    return cell


@kernel
def child(table: Array, keys: Array, node: int, symbol: int) -> int:
    """The n-gram that extends `node` by `symbol`, or MISSING."""
    if node == MISSING:
        return MISSING
    item: int = table[_cell(table, keys, node << 32 | symbol)]
    return item if item else MISSING


@kernel
def _empty_table(capacity: int) -> Array:
    cells = 16
    while cells < capacity + capacity // 4:
        cells *= 2
    return np.zeros(cells, np.int32)


@kernel
def hash_keys(keys: Array) -> Array:
    """The table for `child` of a trie whose distinct keys are already known."""
    table = _empty_table(len(keys))
    for node in range(1, len(keys)):
        table[_cell(table, keys, keys[node])] = node
    return table


@kernel
def build_index(sequences: Sequences, max_order: int) -> tuple[NgramIndex, Array]:
    """Index `sequences`. Also return their own hits, as `find` would."""
    capacity = len(sequences.symbols) * max_order + 1
    table, keys = _empty_table(capacity), np.empty(capacity, np.int64)
    again, order = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    keys[ROOT], again[ROOT], order[ROOT] = -1, MISSING, 0
    hits, size = _walk(NgramIndex(table, keys, again, order), sequences, max_order, 1)
    return NgramIndex(table, keys[:size], again[:size], order[:size]), hits


@kernel
def find(index: NgramIndex, sequences: Sequences, max_order: int) -> Array:
    """[positions, max_order] the item of each n-gram that ends at each position, or MISSING."""
    return _walk(index, sequences, max_order, len(index.keys))[0]


@kernel
def _walk(index: NgramIndex, sequences: Sequences, max_order: int, size: int) -> tuple[Array, int]:
    """Look up every n-gram. Unknown ones become new items while the index has room past `size`."""
    table, keys, again, order = index
    symbols, bounds = sequences
    grow = size < len(keys)
    hits = np.full((len(symbols), max_order), MISSING, np.int32)
    seen_in = np.full(len(keys), -1, np.int32)  # the last sequence that held each node
    latest = np.empty(len(keys), np.int32)  # and that sequence's latest item of it
    context = np.empty(max_order + 1, np.int64)  # the nodes that end at the previous position, by order
    for sequence in range(len(bounds) - 1):
        context[:] = MISSING
        context[0] = ROOT
        for position in range(bounds[sequence], bounds[sequence + 1]):
            for n in range(max_order, 0, -1):
                context[n] = MISSING
                if context[n - 1] == MISSING:
                    continue
                key = context[n - 1] << 32 | symbols[position]
                cell = _cell(table, keys, key)
                if table[cell] == 0:
                    if not grow:
                        continue
                    table[cell], keys[size], again[size], order[size] = size, key, MISSING, n
                    size += 1
                context[n] = item = node = table[cell]
                if seen_in[node] == sequence:
                    if again[latest[node]] == MISSING:
                        if not grow:
                            continue
                        again[latest[node]], keys[size], again[size], order[size] = size, key, MISSING, n
                        size += 1
                    item = again[latest[node]]
                seen_in[node], latest[node], hits[position, n - 1] = sequence, item, item
    return hits, size


@kernel
def sum_hits(hits: Array, bounds: Array, values: Array) -> Array:
    """[sequences, orders] the sum of `values` over each sequence's items."""
    sums = np.zeros((len(bounds) - 1, hits.shape[1]))
    for sequence in range(len(bounds) - 1):
        for position in range(bounds[sequence], bounds[sequence + 1]):
            for n in range(hits.shape[1]):
                if hits[position, n] != MISSING:
                    sums[sequence, n] += values[hits[position, n]]
    return sums


def count_matches(references: Sequences, hypotheses: Sequences, max_order: int) -> Array:
    """[hypotheses, orders] n-gram matches, each clipped at its highest count in any reference."""
    index, _ = build_index(references, max_order)
    return sum_hits(find(index, hypotheses, max_order), hypotheses.bounds, np.ones(len(index.keys), np.float32))


def count_ngrams(sequences: Sequences, max_order: int) -> Array:
    """[sequences, orders] how many n-grams each sequence has."""
    lengths = sequences.bounds[1:] - sequences.bounds[:-1]
    counts: Array = np.maximum(lengths[:, None] - np.arange(max_order), 0)
    return counts
