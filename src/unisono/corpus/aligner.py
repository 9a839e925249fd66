"""IBM model 2 with a diagonal prior (Dyer et al. 2013), in both directions at once.

The directions are trained to agree (Liang et al. 2006): a link counts as far as both believe in it. They then share
one table, which stays small because unlikely links are never entered. A pair costs the product of its lengths.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from unisono.corpus.scanning import STEM_BITS, Tokens
from unisono.corpus.tally import Tally, count_of
from unisono.native import Array, inlined, kernel, vector_kernel
from unisono.parallel import core_count

MAX_TOKENS = 256  # of a side; a longer pair is judged by its beginning
TENSION = 4.0  # how fast the prior falls away from the diagonal
NULL = 0.08  # the prior of a word that translates nothing
SMOOTHING = 1.0  # links' worth of belief that a word translates to any word, by frequency
SAME_STEM = 0.5  # and that it translates to itself
LEAST_LINK = 0.01  # a weaker link is not counted
CLEAR_LINK = 6.0  # unless it is this many times the uniform chance, as in a long pair
TOTAL, PRIORS, _RISING, _FALLING, _SHARE, _RARITY = range(6)  # the rows of `sums`
_WARM_UP = 8_000_000  # pairs of tokens; early rounds need no more, and would enter too many weak links
_CHUNK = 1_000  # pairs
Part = TypeVar("Part")


class Lexicon(NamedTuple):
    cells: Array  # a tally of the expected links between two stems
    sieve: Array  # bits, clear for most pairs of stems that have no link
    linked: Array  # [sides, stems] each stem's expected links
    seen: Array  # [sides, stems] and its occurrences
    totals: Array  # [sides] tokens


class Links(NamedTuple):
    """The expected links of each training pair, end to end."""

    keys: Array
    weights: Array
    bounds: Array


class Aligner(NamedTuple):
    lexicon: Lexicon
    source: Tokens  # the training pairs
    target: Tokens
    links: Links  # what each of them gave the lexicon, so that it can be left out again


def train_aligner(source: Tokens, target: Tokens, rounds: int = 5) -> Aligner:
    """Expectation maximisation. In a large corpus each round reads three times as much, and the last reads it all."""
    pairs = len(source.bounds) - 1
    work = int(np.diff(source.bounds).clip(0, MAX_TOKENS) @ np.diff(target.bounds).clip(0, MAX_TOKENS))
    seen = np.zeros((2, 1 << STEM_BITS), np.float32)
    for side, tokens in enumerate((source, target)):
        np.add.at(seen[side], tokens.stems, np.float32(1))
    totals = np.array([len(source.stems), len(target.stems)], np.float32) + 1
    lexicon = Lexicon(Tally().cells, np.zeros(8, np.uint8), np.zeros(seen.shape, np.float32), seen, totals)
    for remaining in reversed(range(rounds)):
        step = max(1, min(work // _WARM_UP, 3**remaining))
        chosen = np.arange(remaining % step, pairs, step)
        tally, linked, parts = Tally(), np.zeros(seen.shape, np.float32), []
        for part in _in_chunks(_expect, lexicon, source, target, chosen, remaining == rounds - 1):
            tally.add(part.keys, part.weights)
            if not remaining:
                parts.append(part)
        keys, counts = tally.items()
        np.add.at(linked[0], keys >> 32, counts)
        np.add.at(linked[1], keys & (1 << STEM_BITS) - 1, counts)
        lexicon = lexicon._replace(cells=tally.cells, sieve=_sieve(keys), linked=linked)
    sizes = np.concatenate([[0], *(np.diff(part.bounds) for part in parts)])
    keys, weights = np.concatenate([part.keys for part in parts]), np.concatenate([part.weights for part in parts])
    return Aligner(lexicon, source, target, Links(keys, weights, sizes.cumsum()))


def align(lexicon: Lexicon, source: Tokens, target: Tokens) -> tuple[Array, Array]:
    """For each source token, and then each target token, the place of its likeliest partner in the other side's
    `stems`, or -1."""
    partners = np.full(len(source.stems), -1, np.int32), np.full(len(target.stems), -1, np.int32)
    for _ in _in_chunks(_align, lexicon, source, target, np.arange(len(source.bounds) - 1), *partners):
        pass
    return partners


def _in_chunks(
    work: Callable[..., Part], lexicon: Lexicon, source: Tokens, target: Tokens, pairs: Array, *rest: object
) -> Iterator[Part]:
    chunks = np.array_split(pairs, len(pairs) // _CHUNK + 1)
    with ThreadPoolExecutor(core_count()) as pool:
        yield from pool.map(lambda chunk: work(lexicon, source, target, chunk, *rest), chunks)


@inlined
def link_key(source_stem: int, target_stem: int) -> int:
    return source_stem << 32 | 1 << 31 | target_stem


@inlined
def stems_of(source: Tokens, target: Tokens, pair: int) -> tuple[Array, Array]:
    """A pair's two sides. If either is too long, both keep the same share."""
    start, other_start = source.bounds[pair], target.bounds[pair]
    n, m = source.bounds[pair + 1] - start, target.bounds[pair + 1] - other_start
    longest = max(n, m, MAX_TOKENS)
    n, m = n * MAX_TOKENS // longest, m * MAX_TOKENS // longest
    return source.stems[start : start + n], target.stems[other_start : other_start + m]


@inlined
def _sieve_bit(source_stem: int, target_stem: int, sieve: Array) -> int:
    """Stems are hashes already. One is turned, so that a stem paired with itself is not always bit 0."""
    return (source_stem << 5 ^ source_stem >> 17 ^ target_stem) & (8 * len(sieve) - 1)


@kernel
def _sieve(keys: Array) -> Array:
    size = 8
    while size < min(4 * len(keys), 1 << 24):
        size *= 2
    sieve = np.zeros(size, np.uint8)
    for key in keys:
        bit = _sieve_bit(key >> 32, key & (1 << STEM_BITS) - 1, sieve)
        sieve[bit >> 3] |= 1 << (bit & 7)
    return sieve


@kernel
def look_up(lexicon: Lexicon, left: Array, right: Array, counts: Array, words: Array, passed: Array) -> None:
    """Fill `counts` [n, m] with links, and `words` [sides, 2, places] with each token's links and occurrences."""
    cells, sieve, linked, seen, _ = lexicon
    used = np.uint64(0)
    for i in range(len(left)):
        words[0, 0, i], words[0, 1, i] = linked[0, left[i]], seen[0, left[i]]
        for j in range(len(right)):
            bit = _sieve_bit(left[i], right[j], sieve)
            counts[i, j], passed[used] = 0, i << 16 | j
            used += np.uint64(sieve[bit >> 3] >> (bit & 7) & 1)  # without a branch, which would often be mispredicted
    for index in range(used):
        i, j = passed[index] >> 16, passed[index] & 0xFFFF
        counts[i, j] = count_of(cells, link_key(left[i], right[j]))
    for j in range(len(right)):
        words[1, 0, j], words[1, 1, j] = linked[1, right[j]], seen[1, right[j]]


@vector_kernel
def weigh(totals: Array, left: Array, right: Array, counts: Array, words: Array, odds: Array, sums: Array) -> None:
    """Fill `odds` [sides, n, m] with the chance that a token of that side comes from each token of the other, over
    its chance by frequency alone. In `sums` [sides, rows, places], each token gets the TOTAL of its odds with the null
    word's, and the sum of its PRIORS."""
    n, m = len(left), len(right)
    for side, size in enumerate((n, m)):
        growth = np.exp(TENSION / max(size, 1))
        rising = np.sqrt(growth)
        for place in range(size):
            sums[side, TOTAL, place] = sums[side, PRIORS, place] = 0
            sums[side, _RISING, place], sums[side, _FALLING, place] = rising, 1 / rising
            sums[side, _SHARE, place] = 1 / (words[side, 0, place] + SMOOTHING)
            sums[side, _RARITY, place] = totals[side] / (words[side, 1, place] + 1)
            rising *= growth
    smoothing, same, zero = np.float32(SMOOTHING), np.float32(SAME_STEM), np.float32(0)
    for i in range(n):
        up, down, share, rarity = sums[0, _RISING, i], sums[0, _FALLING, i], sums[0, _SHARE, i], sums[0, _RARITY, i]
        stem, total, priors = left[i], zero, zero
        for j in range(m):
            prior = min(up * sums[1, _FALLING, j], down * sums[1, _RISING, j])  # exp(-TENSION * distance)
            count = counts[i, j] + (same if stem == right[j] else zero)
            ours = prior * (count * rarity + smoothing) * sums[1, _SHARE, j]
            theirs = prior * (count * sums[1, _RARITY, j] + smoothing) * share
            odds[0, i, j], odds[1, i, j], total, priors = ours, theirs, total + ours, priors + prior
            sums[1, TOTAL, j] += theirs
            sums[1, PRIORS, j] += prior
        sums[0, TOTAL, i], sums[0, PRIORS, i] = total, priors
    for side, size in enumerate((n, m)):
        for place in range(size):
            sums[side, TOTAL, place] += sums[side, PRIORS, place] * NULL / (1 - NULL)


@inlined
def working_space() -> tuple[Array, Array, Array, Array, Array]:
    """The arrays that `look_up` and `weigh` use: counts, words, passed, odds and sums."""
    size = MAX_TOKENS + 16  # rows a power of two apart would share their place in the cache
    return (
        np.empty((size, size), np.float32),
        np.empty((2, 2, size), np.float32),
        np.empty(size * size, np.int32),
        np.empty((2, size, size), np.float32),
        np.empty((2, 6, size), np.float32),
    )


@kernel
def _expect(lexicon: Lexicon, source: Tokens, target: Tokens, pairs: Array, first_round: bool) -> Links:
    counts, words, passed, odds, sums = working_space()
    room = 0
    for pair in pairs:
        left, right = stems_of(source, target, pair)
        room += len(left) * len(right)
    keys, weights, bounds = np.empty(room, np.int64), np.empty(room, np.float32), np.zeros(len(pairs) + 1, np.int64)
    used = 0
    for index, pair in enumerate(pairs):
        left, right = stems_of(source, target, pair)
        look_up(lexicon, left, right, counts, words, passed)
        weigh(lexicon.totals, left, right, counts, words, odds, sums)
        # The first round knows only the diagonal. All its products are tiny, so their roots are counted.
        uniform = 1 / max(len(left) * len(right), 1)
        least = np.float32(min(LEAST_LINK, uniform if first_round else CLEAR_LINK * uniform))
        for i in range(len(left)):
            for j in range(len(right)):
                both, whole = odds[0, i, j] * odds[1, i, j], sums[0, TOTAL, i] * sums[1, TOTAL, j]
                if both >= least * whole:
                    keys[used] = link_key(left[i], right[j])
                    weights[used] = np.sqrt(both / whole) if first_round else both / whole
                    used += 1
        bounds[index + 1] = used
    return Links(keys[:used].copy(), weights[:used].copy(), bounds)


@kernel
def _align(lexicon: Lexicon, source: Tokens, target: Tokens, pairs: Array, of_source: Array, of_target: Array) -> None:
    counts, words, passed, odds, sums = working_space()
    for pair in pairs:
        left, right = stems_of(source, target, pair)
        look_up(lexicon, left, right, counts, words, passed)
        weigh(lexicon.totals, left, right, counts, words, odds, sums)
        start, other_start = source.bounds[pair], target.bounds[pair]
        for i in range(len(left)):
            best = sums[0, PRIORS, i] * NULL / (1 - NULL)
            for j in range(len(right)):
                if odds[0, i, j] > best:
                    best, of_source[start + i] = odds[0, i, j], other_start + j
        for j in range(len(right)):
            best = sums[1, PRIORS, j] * NULL / (1 - NULL)
            for i in range(len(left)):
                if odds[1, i, j] > best:
                    best, of_target[other_start + j] = odds[1, i, j], start + i
