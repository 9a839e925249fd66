"""A corpus as token numbers on disk, in shards that are mapped one at a time so that memory stays flat."""

import logging
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unisono.errors import UnisonoError
from unisono.metrics.ngrams import bounds_of
from unisono.models.importers.checkpoint import Checkpoint
from unisono.models.transformer import Tokens
from unisono.native import Array
from unisono.parallel import batched, forked_map
from unisono.training.corpora import Corpus

_SHARD_PAIRS = 100_000


class Pairs(NamedTuple):
    """Each source, then its target with the start and end tokens, end to end."""

    ids: Array  # [tokens] int32
    lengths: Array  # [pairs, 2]

    @classmethod
    def encode(cls, texts: Sequence[tuple[str, str]], checkpoint: Checkpoint, max_length: int) -> "Pairs":
        """Without the pairs that are too long."""
        encoded = (
            (checkpoint.encode_source(source), [*checkpoint.start, *checkpoint.target.encode(target), checkpoint.end])
            for source, target in texts
        )
        limit = min(max_length, checkpoint.spec.max_positions)
        return cls.pack(pair for pair in encoded if max(map(len, pair)) <= limit)

    @classmethod
    def pack(cls, pairs: Iterable[tuple[Sequence[int], Sequence[int]]]) -> "Pairs":
        sides = list(chain.from_iterable(pairs))
        lengths = np.array(list(map(len, sides)), np.int32).reshape(-1, 2)
        return cls(np.fromiter(chain.from_iterable(sides), np.int32), lengths)

    @classmethod
    def join(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, places: Array) -> "Pairs":
        sizes = self.lengths.sum(1)
        return Pairs(_cut(self.ids, (sizes.cumsum() - sizes)[places], sizes[places]).ids, self.lengths[places])

    def split(self, count: int) -> list["Pairs"]:
        """At most `count` runs of pairs, with equal shares of the tokens."""
        ends = self.lengths.sum(1).cumsum()
        cuts = np.searchsorted(ends, ends[-1] * np.arange(1, count) / count, "right")
        cuts = np.unique(cuts[cuts > 0])
        return list(map(Pairs, np.split(self.ids, ends[cuts - 1]), np.split(self.lengths, cuts)))

    def lists(self) -> tuple[list[list[int]], list[list[int]]]:
        """The sources and the targets."""
        sides = [ids.tolist() for ids in np.split(self.ids, self.lengths.cumsum()[:-1])]
        return sides[::2], sides[1::2]

    def sides(self) -> tuple[Tokens, Tokens, Array]:
        """The sources, the decoder's inputs, and [inputs] the token that follows each."""
        starts = (self.lengths.cumsum() - self.lengths.ravel()).reshape(-1, 2)
        inputs = self.lengths[:, 1] - 1
        source, target = _cut(self.ids, starts[:, 0], self.lengths[:, 0]), _cut(self.ids, starts[:, 1], inputs)
        return source, target, _cut(self.ids, starts[:, 1] + 1, inputs).ids


def _cut(ids: Array, starts: Array, lengths: Array) -> Tokens:
    bounds = bounds_of(lengths.tolist())
    positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
    return Tokens(np.asarray(ids[np.repeat(starts, lengths) + positions]), positions.astype(np.int32), bounds)


def write_store(folder: Path, corpus: Corpus, checkpoint: Checkpoint, max_length: int) -> None:
    def encode(texts: list[tuple[str, str]]) -> tuple[Pairs, int]:
        return Pairs.encode(texts, checkpoint, max_length), len(texts)

    folder.mkdir(parents=True)
    sizes, read, targets = [], 0, np.empty(0, np.int32)
    for number, parts in enumerate(batched(forked_map(encode, batched(corpus.pairs(), 5000)), _SHARD_PAIRS // 5000)):
        shard = Pairs.join([pairs for pairs, _ in parts])
        for name, array in shard._asdict().items():
            np.save(folder / f"{number}.{name}.npy", array)
        sizes.append(len(shard.lengths))
        targets = np.union1d(targets, shard.ids[np.tile([False, True], sizes[-1]).repeat(shard.lengths.ravel())])
        read += sum(count for _, count in parts)
    np.save(folder / "bounds.npy", bounds_of(sizes))
    np.save(folder / "targets.npy", targets)
    if not sum(sizes):
        raise UnisonoError(f"{corpus.source} has no pair with 1 to {max_length} tokens on each side.")
    if skipped := read - sum(sizes):
        logging.getLogger("unisono").info("Skipping %d pairs of %s that are too long.", skipped, corpus.source)


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder, self._bounds = folder, np.load(folder / "bounds.npy")
        self.targets: Array = np.load(folder / "targets.npy")  # the distinct tokens of the target side

    def __len__(self) -> int:
        return int(self._bounds[-1])

    def take(self, places: Array) -> Pairs:
        """In the corpus's order."""
        places, parts = np.sort(places), []
        for number, own in enumerate(np.split(places, np.searchsorted(places, self._bounds[1:-1]))):
            if len(own) or not number:
                shard = Pairs(*(np.load(self._folder / f"{number}.{name}.npy", "r") for name in Pairs._fields))
                parts.append(shard.take(own - self._bounds[number]))
        return Pairs.join(parts)
