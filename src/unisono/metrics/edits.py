"""Edit distance within a band, and TER's greedy search for block shifts (Snover et al. 2006)."""

import math

import numpy as np

from unisono.native import Array, kernel

UNALIGNED = -1
MAX_SHIFT_LENGTH = 10
MAX_SHIFT_DISTANCE = 50
_TER_BAND = 25
_TER_MAX_TRIALS = 1000
_FAR = 1 << 29


@kernel
def align(cost: Array, words: Array, slots: Array, insert: int, delete: Array, band: int) -> tuple[int, Array]:
    """Align `words` to `slots` in order, at most `band` cells from the diagonal.

    Pairing costs `cost[slot, word]`, a word alone `insert`, a slot alone `delete[slot]`. Returns the least
    total and, for each word, its place in `slots` or UNALIGNED. Ties prefer pairing, then inserting.
    """
    rows, columns = len(words), len(slots)
    slope = columns / rows if rows else 1.0
    if slope / 2 > band:  # else neighbouring rows would not overlap
        band = math.ceil(slope / 2 + band)
    moves = np.empty((rows + 1, min(2 * band, columns) + 2), np.uint8)  # 0 pair, 1 insert, 2 delete
    above, here = np.full(columns + 2, _FAR, np.int32), np.full(columns + 2, _FAR, np.int32)
    here[0] = 0
    for j in range(columns):
        here[j + 1] = here[j] + delete[slots[j]]
    high = columns + 1
    for i in range(1, rows + 1):
        above, here = here, above
        low, new_high = max(0, int(i * slope) - band), min(columns + 1, int(i * slope) + band)
        above[high:new_high] = _FAR
        high = columns + 1 if i == rows else new_high
        left = _FAR
        if low == 0:
            here[0], moves[i, 0] = above[0] + insert, 1
            left = here[0]
        else:
            here[low - 1] = _FAR
        word = words[i - 1]
        for j in range(max(low, 1), high):
            slot = slots[j - 1]
            paired, inserted, deleted = (
                above[j - 1] + cost[slot, word],
                above[j] + insert,
                left + delete[slot],
            )
            best = min(paired, inserted)
            moves[i, j - low] = 2 if deleted < best else inserted < paired
            here[j] = left = min(best, deleted)
    places = np.full(rows, UNALIGNED, np.int32)
    i, j = rows, columns
    while i > 0:
        move = moves[i, j - max(0, int(i * slope) - band)]
        if move == 0:
            places[i - 1] = j - 1
        i, j = i - (move != 2), j - (move != 1)
    return here[columns], places


@kernel
def shifted(words: Array, start: int, length: int, target: int) -> Array:
    """A copy with `words[start:start + length]` moved to just before `words[target]`.

    As in tercom, a target within the block or at its end moves the block right by `target - start`.
    """
    landing = min(target - length if target > start + length else target, len(words) - length)
    result = np.empty_like(words)
    for i in range(len(words)):
        if landing <= i < landing + length:
            result[i] = words[start + i - landing]
        else:
            rest = i if i < landing else i - length  # its place among the words that stay
            result[i] = words[rest if rest < start else rest + length]
    return result


@kernel
def count_edits(words: Array, reference: Array) -> int:
    """TER's edits, with tercom's limits and tie-breaks as sacreBLEU applies them. Words are small integers."""
    if len(words) == 0 or len(reference) == 0:
        return len(words) + len(reference)
    cost = np.ones((len(reference), max(words.max(), reference.max()) + 1), np.uint8)
    slots, delete = np.empty(len(reference), np.int32), np.ones(len(reference), np.int32)
    for j in range(len(reference)):
        cost[j, reference[j]], slots[j] = 0, j
    shifts = trials = 0
    while True:
        distance, places = align(cost, words, slots, 1, delete, _TER_BAND)
        word_wrong, slot_wrong = np.ones(len(words), np.int32), np.ones(len(slots), np.int32)
        after = words_through(places, len(slots))
        for i in range(len(words)):
            if places[i] != UNALIGNED:
                word_wrong[i] = slot_wrong[places[i]] = cost[places[i], words[i]]
        best, best_words = (0, MAX_SHIFT_LENGTH + 1, 0, 0), words  # only a real gain beats this
        for i in range(len(words)):
            for j in range(max(0, i - MAX_SHIFT_DISTANCE), min(len(slots), i + MAX_SHIFT_DISTANCE + 1)):
                mends_word = mends_slot = 0
                for length in range(1, min(MAX_SHIFT_LENGTH, len(words) - i, len(slots) - j) + 1):
                    if words[i + length - 1] != reference[j + length - 1]:
                        break
                    mends_word |= word_wrong[i + length - 1]
                    mends_slot |= slot_wrong[j + length - 1]
                    if not (mends_word and mends_slot) or i < after[j + 1] <= i + length:
                        continue
                    for k in range(j, j + length + 1):
                        if k > j and after[k] == after[k - 1]:
                            continue
                        trial = shifted(words, i, length, after[k])
                        gain = distance - align(cost, trial, slots, 1, delete, _TER_BAND)[0]
                        if (gain, length, -i, -after[k]) > best:
                            best, best_words = (gain, length, -i, -after[k]), trial
                        trials += 1
                    if trials >= _TER_MAX_TRIALS:
                        return shifts + distance
        if best[0] == 0:
            return shifts + distance
        shifts, words = shifts + 1, best_words


@kernel
def words_through(places: Array, slot_count: int) -> Array:
    """[slots + 1] how many words an alignment has used up once it has passed each number of slots."""
    after = np.zeros(slot_count + 1, np.int64)
    for i in range(len(places)):
        if places[i] != UNALIGNED:
            after[places[i] + 1] = i + 1
    for j in range(slot_count):
        after[j + 1] = max(after[j], after[j + 1])
    return after
