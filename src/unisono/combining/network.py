"""Build a confusion network around one skeleton by TERp alignment (Snover et al. 2009).

Hypotheses join one by one, and a word matches a slot if it matches any word already there (Rosti et al. 2008).
"""

import numpy as np

from unisono.metrics.edits import MAX_SHIFT_DISTANCE, UNALIGNED, align, shifted, words_through
from unisono.metrics.ngrams import Sequences
from unisono.native import Array, kernel

NULL = -1
# TERp's adequacy costs, in hundredths. A related word costs 1, so that the same word wins a tie.
_INSERT, _DELETE, _SUBSTITUTE, _SHIFT, _RELATED = 26, 143, 156, 56, 1
_JOIN = _INSERT - 1  # sharing a slot that another insertion opened beats opening one more
_BAND = 64
_MAX_SHIFTS = 8


@kernel
def build_network(words: Sequences, related: Array, joining: Array) -> Array:
    """[hypotheses, slots] the word or NULL that each hypothesis has in each slot.

    `joining` lists all hypotheses in the order in which they are aligned, the skeleton first.
    """
    symbols, bounds = words
    cost = np.empty((len(symbols), len(related)), np.uint8)  # [slots, words]; rows are touched as slots open
    delete = np.empty(len(symbols), np.int32)
    slot_of = np.empty(len(symbols), np.int32)  # [positions]
    slots = np.empty(0, np.int32)  # in reading order; slots are numbered in order of opening
    for hypothesis in joining:
        start, opened = bounds[hypothesis], len(slots)
        own = symbols[start : bounds[hypothesis + 1]]
        positions, places = _align_with_shifts(cost, own, slots, delete)
        merged, size, passed = np.empty(len(slots) + len(own), np.int32), 0, 0
        for i in range(len(own)):
            if places[i] == UNALIGNED:
                slot, opened = opened, opened + 1
                cost[slot], delete[slot] = (_JOIN, 0) if len(slots) else (_SUBSTITUTE, _DELETE)
                merged[size], size = slot, size + 1
            else:
                slot = slots[places[i]]
                while passed <= places[i]:
                    merged[size], size, passed = slots[passed], size + 1, passed + 1
            word, slot_of[start + positions[i]] = own[positions[i]], slot
            if cost[slot, word]:
                for other in range(len(related)):
                    cost[slot, other] = min(cost[slot, other], _RELATED if related[word, other] else 255)
                cost[slot, word] = 0
        slots = merged[:size]  # every hypothesis ends in the same symbol, so no slot is left behind
    column_of = np.empty(len(slots), np.int32)
    for column in range(len(slots)):
        column_of[slots[column]] = column
    network = np.full((len(joining), len(slots)), NULL, np.int32)
    for hypothesis in joining:
        for position in range(bounds[hypothesis], bounds[hypothesis + 1]):
            network[hypothesis, column_of[slot_of[position]]] = symbols[position]
    return network


@kernel
def _align_with_shifts(cost: Array, words: Array, slots: Array, delete: Array) -> tuple[Array, Array]:
    """The positions of `words` in their shifted order, and the place in `slots` of each, or UNALIGNED."""
    positions, places = np.empty(len(words), np.int32), np.full(len(words), UNALIGNED, np.int32)
    for i in range(len(words)):
        positions[i] = i
    if len(slots) == 0:
        return positions, places
    # The start and end symbols stay in the first and last slot.
    inner, inner_slots, order = words[1:-1], slots[1:-1], positions[1:-1].copy()
    distance, inner_places = align(cost, inner, inner_slots, _INSERT, delete, _BAND)
    for _ in range(_MAX_SHIFTS):
        start, length, target = _likeliest_shift(cost, inner, inner_slots, inner_places, delete)
        if length == 0:
            break
        trial = shifted(inner, start, length, target)
        new_distance, new_places = align(cost, trial, inner_slots, _INSERT, delete, _BAND)
        if new_distance + _SHIFT >= distance:
            break
        inner, order = trial, shifted(order, start, length, target)
        distance, inner_places = new_distance, new_places
    places[0], places[-1] = 0, len(slots) - 1
    for i in range(len(inner)):
        positions[i + 1] = order[i]
        if inner_places[i] != UNALIGNED:
            places[i + 1] = inner_places[i] + 1
    return positions, places


@kernel
def _likeliest_shift(cost: Array, words: Array, slots: Array, places: Array, delete: Array) -> tuple[int, int, int]:
    """The start, length and target of the run of unmatched words that best fits a run of unmatched slots.

    TER tries every shift with an alignment each. Trying only this one makes a network affordable.
    """
    word_free, slot_free = np.ones(len(words), np.bool_), np.ones(len(slots), np.bool_)
    for i in range(len(words)):
        if places[i] != UNALIGNED and cost[slots[places[i]], words[i]] <= _RELATED:
            word_free[i] = slot_free[places[i]] = False
    after = words_through(places, len(slots))
    best, most = (0, 0, 0), _SHIFT
    for i in range(len(words)):
        if not word_free[i]:
            continue
        middle = i * len(slots) // len(words)
        for j in range(max(0, middle - MAX_SHIFT_DISTANCE), min(len(slots), middle + MAX_SHIFT_DISTANCE)):
            length, saving, k = 0, 0, j
            while k < len(slots) and i + length < len(words) and slot_free[k] and word_free[i + length]:
                if cost[slots[k], words[i + length]] <= _RELATED:
                    length, saving = length + 1, saving + _INSERT + delete[slots[k]]
                elif delete[slots[k]] or not length:  # a slot that an insertion opened may be passed over
                    break
                k += 1
            if saving > most and not i <= after[j] <= i + length:
                best, most = (i, length, after[j]), saving
    return best
