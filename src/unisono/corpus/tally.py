"""A hash table of counts, for more keys than a dict could hold."""

import numpy as np

from unisono.native import Array, inlined, kernel

# A key lies beside its count, so that a look-up misses the cache once. Key 0 marks a free cell.
_CELL = np.dtype([("key", np.int64), ("count", np.float32)])


class Tally:
    """Sums weights by key. Keys are any 64-bit integers but 0."""

    def __init__(self, expected: int = 0) -> None:
        self.cells, self.size = np.zeros(expected * 3 // 2 + 16, _CELL), 0

    def add(self, keys: Array, weights: Array | None = None) -> Array:
        """Returns [keys] whether each was new."""
        if (self.size + len(keys)) * 3 > len(self.cells) * 2:
            old_keys, counts = self.items()
            self.cells = np.zeros((self.size + len(keys)) * 3, _CELL)
            _add(self.cells, old_keys, counts)
        new = _add(self.cells, keys, np.ones(len(keys), np.float32) if weights is None else weights)
        self.size += int(np.count_nonzero(new))
        return new

    def items(self) -> tuple[Array, Array]:
        taken = self.cells["key"] != 0
        return self.cells["key"][taken], self.cells["count"][taken]


@inlined
def _place(cells: Array, key: int) -> int:
    place = (key * 0x2545F4914F6CDD1D >> 33 & 0x7FFFFFFF) * len(cells) >> 31
    while cells[place].key != key and cells[place].key != 0:
        place = place + 1 if place + 1 < len(cells) else 0
    return place


@inlined
def count_of(cells: Array, key: int) -> float:
    count: float = cells[_place(cells, key)].count
    return count


@kernel
def _add(cells: Array, keys: Array, weights: Array) -> Array:
    new = np.empty(len(keys), np.bool_)
    for index, key in enumerate(keys):
        cell = cells[_place(cells, key)]
        new[index] = cell.key == 0
        cell.key = key
        cell.count += weights[index]
    return new
