"""The order of the training data. Any batch can be found from its number, with no table as long as the corpus."""

from collections.abc import Iterator, Sequence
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


def batches(
    stores: Sequence[Store], weights: Sequence[float], settings: Settings, cursor: Cursor
) -> Iterator[tuple[Pairs, Cursor, float]]:
    """Without end: each batch from `cursor` on, the cursor after it, and the epochs done by then.

    Batches mix all lengths, since the Transformer's rows have no padding.
    """
    bags = [Bag(store, settings) for store in stores]
    shares = [max(1, round(bag.size * weight)) for bag, weight in zip(bags, weights, strict=True)]
    pools = -(-sum(shares) // max(_POOL_PAIRS, settings.batch_tokens))
    for number in count(cursor.pool):
        epoch, place = divmod(number, pools)
        parts = []
        for bag, share in zip(bags, shares, strict=True):
            # Each corpus goes round by itself, so that a weight below 1 still reaches all of it in time.
            rounds, places = np.divmod(
                np.arange(place * share // pools, (place + 1) * share // pools) + epoch * share, bag.size
            )
            for turn in np.unique(rounds).tolist():
                parts.append(bag.take(permuted(places[rounds == turn], bag.size, settings.seed, turn + 1)))
        pool = Pairs.join(parts)
        pool = pool.take(np.random.default_rng([settings.seed, number]).permutation(len(pool.lengths)))
        cut = pool.split(max(1, round(len(pool.ids) / 2 / settings.batch_tokens)))
        for done in range(1 + (cursor.batch if number == cursor.pool else 0), len(cut) + 1):
            yield cut[done - 1], Cursor(number, done), (number + done / len(cut)) / pools
