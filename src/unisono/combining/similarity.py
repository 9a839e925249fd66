"""A quick similarity of lines, and what it shows: which lines belong to another segment."""

from collections.abc import Sequence

import numpy as np

from unisono.metrics.ngrams import bounds_of
from unisono.native import Array, kernel

MAX_OFFSET = 12
_WORDS = 32  # of 64 bits, in a sketch
_WINDOW = 5  # bytes: five Latin letters or about two Han characters
_SWITCH_COST = 0.3


def sketch(rows: Sequence[Sequence[str]]) -> Array:
    """[segments, systems, _WORDS] each line's byte n-grams, hashed into a set of bits."""
    encoded = [line.lower().encode("utf-8", "surrogatepass") for row in rows for line in row]
    data = np.frombuffer(bytearray(b"".join(encoded)), np.uint8)
    return _hash_windows(data, bounds_of(map(len, encoded))).reshape(len(rows), -1, _WORDS)


@kernel
def _hash_windows(data: Array, bounds: Array) -> Array:
    sketches = np.zeros((len(bounds) - 1, _WORDS), np.int64)
    for line in range(len(sketches)):
        window = 0
        for position in range(bounds[line], bounds[line + 1]):
            window = (window << 8 | data[position]) & ((1 << 8 * _WINDOW) - 1)
            bit = (window * 0x2545F4914F6CDD1D >> 40) & (64 * _WORDS - 1)
            sketches[line, bit >> 6] |= 1 << (bit & 63)
    return sketches


@kernel
def _common_bits(ours: Array, a: int, theirs: Array, b: int) -> int:
    total = 0
    for word in range(_WORDS):
        bits = ours[a, word] & theirs[b, word]
        bits -= bits >> 1 & 0x5555555555555555
        bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333)
        total += ((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F) * 0x0101010101010101 >> 56
    return total


@kernel
def compare(ours: Array, theirs: Array) -> Array:
    """[segments, our systems, their systems] the share of common bits beyond chance, up to 1."""
    similarity = np.empty((len(ours), ours.shape[1], theirs.shape[1]), np.float32)
    sizes = np.empty(theirs.shape[1])
    for segment in range(len(ours)):
        left, right = ours[segment], theirs[segment]
        for b in range(len(right)):
            sizes[b] = _common_bits(right, b, right, b)
        for a in range(len(left)):
            size = _common_bits(left, a, left, a)
            for b in range(len(right)):
                chance = size * sizes[b] / (64 * _WORDS)
                common = _common_bits(left, a, right, b)
                similarity[segment, a, b] = (common - chance + 0.5) / ((size + sizes[b]) / 2 - chance + 0.5)
    return similarity


def upper_median(values: Array) -> Array:
    """Along the last axis. Of two values it is the higher, so one bad witness of two accuses nobody."""
    return np.sort(values)[..., values.shape[-1] // 2]


def offsets(sketches: Array, system: int) -> Array:
    """[segments] how far below each of a system's lines the other systems have the same content."""
    count = len(sketches)
    ours, others = sketches[:, [system]], np.delete(sketches, system, axis=1)
    moves = np.array(sorted(range(-MAX_OFFSET, MAX_OFFSET + 1), key=abs))  # ties prefer no move
    fit = np.zeros((count, len(moves)))
    for column, move in enumerate(moves):
        low, high = max(0, -move), min(count, count - move)
        if low < high:
            pair = map(np.ascontiguousarray, (ours[low:high], others[low + move : high + move]))
            fit[low:high, column] = upper_median(compare(*pair)[:, 0])
    fit[:, 0] += 0.02  # where nothing tells, a line is in its place
    result: Array = moves[_best_path(fit)]
    return result


@kernel
def _best_path(fit: Array) -> Array:
    """Viterbi over `fit` [segments, moves], at a price for each change of move."""
    count, moves = fit.shape
    totals, came_from = np.full(moves, -_SWITCH_COST), np.empty((count, moves), np.int32)
    totals[0] = 0
    for segment in range(count):
        leader = totals.argmax()
        switched = totals[leader] - _SWITCH_COST
        for move in range(moves):
            came_from[segment, move] = leader if switched > totals[move] else move
            totals[move] = max(switched, totals[move]) + fit[segment, move]
    path, move = np.empty(count, np.int32), int(totals.argmax())
    for segment in range(count - 1, -1, -1):
        path[segment], move = move, came_from[segment, move]
    return path
