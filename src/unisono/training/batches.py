"""The order of the training data. Any batch can be found from its number, with no table as long as the corpus."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from unisono.native import Array
from unisono.training.settings import Settings
from unisono.training.store import Pairs, Store

_POOL_PAIRS = 30_000  # read from disk together


class Cursor(NamedTuple):
    pool: int = 0
    batch: int = 0


class Lesson(NamedTuple):
    """Pairs whose log-probabilities are to rise, or with negative weights to fall."""

    pairs: Pairs
    weights: Array  # [pairs]
    plain: bool = False  # without dropout and smoothing, and not counted in the loss

    def take(self, places: Array) -> "Lesson":
        return Lesson(self.pairs.take(places), self.weights[places], self.plain)

    def split(self, count: int) -> list["Lesson"]:
        parts = self.pairs.split(count)
        weights = np.split(self.weights, np.cumsum([len(part.lengths) for part in parts[:-1]], dtype=int))
        return [Lesson(*both, self.plain) for both in zip(parts, weights, strict=True)]


class Batch(NamedTuple):
    lessons: list[Lesson]  # of one update
    cursor: Cursor  # after it
    epochs: float  # done by then
    rewards: Mapping[str, float] = {}


def _hashed(numbers: Array, key: Sequence[int]) -> Array:
    """SplitMix64's finaliser."""
    mixed: Array = numbers.astype(np.uint64) + np.random.SeedSequence(key).generate_state(1, np.uint64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        mixed = (mixed ^ mixed >> shift) * np.uint64(factor)
    return (mixed >> 1 ^ mixed >> 32).astype(np.int64)


def permuted(places: Array, size: int, *key: int) -> Array:
    """Where a random permutation of `range(size)` sends `places`: a Feistel network, repeated until it lands inside."""
    bits, result = (size.bit_length() + 1) // 2, places.astype(np.int64)
    outside, mask = np.arange(len(places)), (1 << bits) - 1
    while len(outside):
        left, right = result[outside] >> bits, result[outside] & mask
        for turn in range(4):
            left, right = right, left ^ _hashed(right, [*key, turn]) & mask
        result[outside] = left << bits | right
        outside = outside[result[outside] >= size]
    return result


class Bag:
    """The pairs of one corpus that a run may see. Shards do not depend on the seed, so that members' are disjoint."""

    def __init__(self, store: Store, settings: Settings) -> None:
        number, shards = settings.shard_of()
        self._store, self._settings, self._first = store, settings, len(store) * (number - 1) // shards
        self._shard_size = max(1, len(store) * number // shards - self._first)
        self.size = max(1, round(self._shard_size * settings.bag))

    def take(self, places: Array) -> Pairs:
        if self._settings.bootstrap:
            places = _hashed(places, [self._settings.seed]) % self._shard_size
        else:
            places = permuted(places, self._shard_size, self._settings.seed)
        return self._store.take(permuted(self._first + places, len(self._store)))

    def stretch(self, numbers: Array) -> list[Pairs]:
        """Those at these places in an endless stream, which is shuffled anew for each round."""
        (rounds, places), seed = np.divmod(numbers, self.size), self._settings.seed
        turns = np.unique(rounds).tolist()
        return [self.take(permuted(places[rounds == turn], self.size, seed, turn + 1)) for turn in turns]


def batches(stores: Sequence[Store], weights: Sequence[float], settings: Settings, cursor: Cursor) -> Iterator[Batch]:
    """Without end, from `cursor` on. Batches mix all lengths, since the Transformer's rows have no padding."""
    bags = [Bag(store, settings) for store in stores]
    shares = [max(1, round(bag.size * weight)) for bag, weight in zip(bags, weights, strict=True)]
    pools = -(-sum(shares) // max(_POOL_PAIRS, settings.batch_tokens))
    for number in count(cursor.pool):
        epoch, place = divmod(number, pools)
        parts = []
        for bag, share in zip(bags, shares, strict=True):
            # Each corpus goes round by itself, so that a weight below 1 still reaches all of it in time.
            parts += bag.stretch(np.arange(place * share // pools, (place + 1) * share // pools) + epoch * share)
        pool = Pairs.join(parts)
        pool = pool.take(np.random.default_rng([settings.seed, number]).permutation(len(pool.lengths)))
        cut = pool.split(max(1, round(len(pool.ids) / 2 / settings.batch_tokens)))
        for done in range(1 + (cursor.batch if number == cursor.pool else 0), len(cut) + 1):
            lesson = Lesson(cut[done - 1], np.ones(len(cut[done - 1].lengths)))
            yield Batch([lesson], Cursor(number, done), (number + done / len(cut)) / pools)
