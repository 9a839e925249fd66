"""Beam search for the best path through one confusion network.

Rules keep spliced text whole. Always:

- Numbers, placeholders, brackets and quotation marks (the *anchors*) are the skeleton's, in its order.
- No word is doubled, or put beside punctuation, in a way that no input has it.

And in a `strict` search:

- Every run of four words occurs in some input, so a path changes systems only where they share three.
- Each word of a clause occurs in some input together with the clause's ending. German puts there the verb or
  particle that the clause's start calls for, and Chinese the head of a phrase.
"""

from typing import NamedTuple

import numpy as np

from unisono.combining import features as f
from unisono.combining.network import NULL
from unisono.lm.model import MAX_ORDER, Tables, log_probability
from unisono.metrics.ngrams import MISSING, ROOT, NgramIndex, child
from unisono.native import Array, kernel

ORDER = 4
WORD, PUNCTUATION, CLAUSE_END, ANCHOR = range(4)
_BEAM = 12
_SHORTEST_CLAUSE, _LONGEST_CLAUSE = 5, 40  # in words; commas closer than the first belong to a list
_BROKEN = -1e6


class Guide(NamedTuple):
    """What the search needs to know of a segment's words and n-grams."""

    ngrams: NgramIndex
    chances: Array  # [items]
    character_gains: Array  # [items] the expected character matches that the n-gram's last word brings
    holders: Array  # [items] a bit for each hypothesis that has it
    kinds: Array  # [words]
    lengths: Array  # [words]
    lm_words: Array  # [words] their numbers in the language model


@kernel
def slot_confidences(network: Array, votes: Array) -> Array:
    """[hypotheses, slots] the log of the share of `votes` that agree with each hypothesis in each slot."""
    confidences = np.empty(network.shape, np.float32)
    shares = np.zeros(network.max() + 2)  # by word; NULL takes the last cell
    for slot in range(network.shape[1]):
        for hypothesis in range(len(network)):
            shares[network[hypothesis, slot]] += votes[hypothesis]
        for hypothesis in range(len(network)):
            confidences[hypothesis, slot] = np.log(shares[network[hypothesis, slot]])
        for hypothesis in range(len(network)):
            shares[network[hypothesis, slot]] = 0
    return confidences


@kernel
def best_path(
    network: Array, confidences: Array, skeleton: int, guide: Guide, lm: Tables, weights: Array, strict: bool
) -> Array:
    """[slots] for each slot, a hypothesis whose word or NULL the best path takes."""
    hypotheses, slots = network.shape
    table, keys, again, _ = guide.ngrams
    # The paths. Path 0 always ends in the skeleton's last words, so that one is sure to get through.
    size, score = 1, np.zeros(_BEAM)
    nodes = np.full((_BEAM, ORDER), MISSING, np.int64)  # the n-grams that end at its last word, by order
    history = np.zeros((_BEAM, MAX_ORDER), np.int32)  # its last words for the language model, and a spare cell
    used = np.zeros((_BEAM, len(keys)), np.uint8)  # the items that it has matched already
    recent = np.zeros(_BEAM, np.int64)  # its last three words, packed: paths that share them merge
    nodes[0, 0], history[0, -2] = child(table, keys, ROOT, network[0, 0]), guide.lm_words[network[0, 0]]
    new_nodes, new_history, new_used = nodes.copy(), history.copy(), used.copy()
    came_from, took = np.zeros((slots, _BEAM), np.int32), np.zeros((slots, _BEAM), np.int32)
    # The options: every path extended by every arc of one slot. Option 0 extends path 0 by the skeleton.
    room = _BEAM * hypotheses
    option_score, option_recent = np.empty(room), np.empty(room, np.int64)
    option_path, option_arc = np.empty(room, np.int32), np.empty(room, np.int32)
    option_nodes, option_items = np.empty((room, ORDER), np.int64), np.empty((room, ORDER), np.int64)
    tried_in = np.full(len(guide.kinds) + 1, -1, np.int32)  # by word; NULL takes the last cell

    for slot in range(1, slots):
        options, backbone = 0, network[skeleton, slot]
        for turn in range(1 if backbone != NULL and guide.kinds[backbone] == ANCHOR else hypotheses):
            arc = (skeleton + turn) % hypotheses
            word = network[arc, slot]
            if tried_in[word] == slot or (turn and word != NULL and guide.kinds[word] == ANCHOR):
                continue
            tried_in[word] = slot
            arc_score = weights[f.CONFIDENCE] * confidences[arc, slot]
            if word == NULL:
                arc_score += weights[f.NULLS]
            else:
                arc_score += weights[f.WORDS] + weights[f.CHARACTERS] * guide.lengths[word]
            for path in range(size):
                total, allowed = score[path] + arc_score, True
                if word != NULL:
                    longest = MISSING
                    for n in range(ORDER):
                        item = node = child(table, keys, nodes[path, n - 1] if n else ROOT, word)
                        while item != MISSING and used[path, item]:
                            item = again[item]
                        option_nodes[options, n], option_items[options, n] = node, item
                        if item != MISSING:
                            total, longest = total + weights[f.MATCH + n] * guide.chances[item], item
                        elif n:
                            allowed &= not strict or nodes[path, n - 1] == MISSING  # as at the very start
                    if option_items[options, 1] == MISSING:
                        last = keys[nodes[path, 0]] & 0xFFFFFFFF
                        allowed &= last != word and guide.kinds[last] == guide.kinds[word] == WORD
                    if strict and allowed and (guide.kinds[word] == CLAUSE_END or slot == slots - 1):
                        ending = guide.holders[option_nodes[options, 1]]
                        allowed = _suits_clause(ending, network, slot, path, came_from, took, guide)
                    if longest != MISSING:
                        total += weights[f.CHARACTER_MATCH] * guide.character_gains[longest]
                    if weights[f.LANGUAGE_MODEL] and allowed:
                        history[path, -1] = guide.lm_words[word]
                        total += weights[f.LANGUAGE_MODEL] * log_probability(lm, history[path], 0, MAX_ORDER - 1)
                if allowed or not options:
                    option_score[options] = total if allowed else total + _BROKEN
                    option_recent[options] = (
                        recent[path] if word == NULL else (recent[path] & (1 << 40) - 1) << 20 | word
                    )
                    option_path[options], option_arc[options] = path, arc
                    options += 1

        size = 0
        while size < _BEAM:
            best = 0
            for option in range(options):
                if option_score[option] > option_score[best] and (size or option_recent[option] == option_recent[0]):
                    best = option
            if option_score[best] == -np.inf:
                break
            path, word = option_path[best], network[option_arc[best], slot]
            score[size], recent[size] = option_score[best], option_recent[best]
            came_from[slot, size], took[slot, size] = path, option_arc[best]
            for item in range(len(keys)):
                new_used[size, item] = used[path, item]
            for n in range(ORDER):
                new_nodes[size, n] = nodes[path, n] if word == NULL else option_nodes[best, n]
                if word != NULL and option_items[best, n] != MISSING:
                    new_used[size, option_items[best, n]] = 1
            if weights[f.LANGUAGE_MODEL]:
                history[path, -1] = guide.lm_words[word]
                for i in range(MAX_ORDER - 1):
                    new_history[size, i] = history[path, i + (word != NULL)]
            for option in range(options):
                if option_recent[option] == recent[size]:
                    option_score[option] = -np.inf
            size += 1
        nodes, new_nodes, history, new_history = new_nodes, nodes, new_history, history
        used, new_used = new_used, used

    arcs, path = np.full(slots, skeleton, np.int32), int(score[:size].argmax())
    if score[path] > _BROKEN / 2:
        for slot in range(slots - 1, 0, -1):
            arcs[slot], path = took[slot, path], came_from[slot, path]
    return arcs


@kernel
def _suits_clause(
    ending: int, network: Array, slot: int, path: int, came_from: Array, took: Array, guide: Guide
) -> bool:
    """Whether each word of the path's last clause shares a hypothesis with `ending`, a set of holders."""
    passed = 0
    for earlier in range(slot - 1, 0, -1):
        word, path = network[took[earlier, path], earlier], came_from[earlier, path]
        if word == NULL:
            continue
        if passed == _LONGEST_CLAUSE or (guide.kinds[word] == CLAUSE_END and not 0 < passed < _SHORTEST_CLAUSE):
            break
        if not guide.holders[child(guide.ngrams.table, guide.ngrams.keys, ROOT, word)] & ending:
            return False
        passed += 1
    return True
