"""Beam search for the best path through one confusion network.

Three rules keep spliced text whole. Numbers, placeholders, brackets and quotation marks (the *anchors*) are the
skeleton's, in its order. Every run of `context + 1` words occurs in some input, so a path leaves one system
for another only where they share `context` words. And no word is doubled or joined to punctuation as no input has it.
"""

from typing import NamedTuple

import numpy as np

from unisono.combining.features import (
    CHARACTER_MATCH,
    CHARACTERS,
    CONFIDENCE,
    LANGUAGE_MODEL,
    MATCH,
    NULLS,
    UNATTESTED,
    WORDS,
)
from unisono.combining.network import NULL
from unisono.lm.model import MAX_ORDER, Tables, log_probability
from unisono.metrics.ngrams import MISSING, ROOT, NgramIndex, child
from unisono.native import Array, kernel

ORDER = 4
WORD, PUNCTUATION, ANCHOR = range(3)
BEAM = 12


class Guide(NamedTuple):
    """What the search needs to know of a segment's words and n-grams."""

    ngrams: NgramIndex
    chances: Array  # [items]
    character_gains: Array  # [items] the expected character matches that the n-gram's last word brings
    kinds: Array  # [words] WORD, PUNCTUATION or ANCHOR
    lengths: Array  # [words]
    lm_words: Array  # [words] their numbers in the language model


@kernel
def slot_confidences(network: Array, votes: Array) -> Array:
    """[hypotheses, slots] the log of the share of `votes` that agree with each hypothesis in each slot."""
    confidences = np.empty(network.shape, np.float32)
    for slot in range(network.shape[1]):
        for hypothesis in range(len(network)):
            share = 0.0
            for other in range(len(network)):
                if network[other, slot] == network[hypothesis, slot]:
                    if other < hypothesis:
                        confidences[hypothesis, slot] = confidences[other, slot]
                        break
                    share += votes[other]
            else:
                confidences[hypothesis, slot] = np.log(share)
    return confidences


@kernel
def best_path(
    network: Array, confidences: Array, skeleton: int, guide: Guide, lm: Tables, weights: Array, context: int
) -> Array:
    """[slots] for each slot, a hypothesis whose word or NULL the best path takes."""
    hypotheses, slots = network.shape
    table, keys, again, _ = guide.ngrams
    # A path's state. Row 0 is always the path in the skeleton's state, so that one is sure to reach the end.
    size, score = 1, np.zeros(BEAM)
    nodes = np.full((BEAM, ORDER), MISSING, np.int64)  # the n-grams that end at its last word, by order
    history = np.zeros((BEAM, MAX_ORDER), np.int32)  # its last words, for the language model
    used = np.zeros((BEAM, len(keys)), np.uint8)  # the items that it has matched already
    recent = np.zeros(BEAM, np.int64)  # its last three words, packed: paths that share them merge
    nodes[0, 0], history[0, -2] = child(table, keys, ROOT, network[0, 0]), guide.lm_words[network[0, 0]]
    new_nodes, new_history, new_used = nodes.copy(), history.copy(), used.copy()
    came_from, took = np.zeros((slots, BEAM), np.int32), np.zeros((slots, BEAM), np.int32)
    # The extensions of all paths in one slot.
    room = BEAM * hypotheses
    option_score, option_recent = np.empty(room), np.empty(room, np.int64)
    option_path, option_arc = np.empty(room, np.int32), np.empty(room, np.int32)
    option_nodes, option_items = np.empty((room, ORDER), np.int64), np.empty((room, ORDER), np.int64)
    offered = np.full(
        len(guide.kinds) + 1, -1, np.int32
    )  # the last slot in which each word, or NULL, was tried

    for slot in range(1, slots):
        backbone, options, safe_recent = network[skeleton, slot], 0, 0
        anchored = backbone != NULL and guide.kinds[backbone] == ANCHOR
        for turn in range(1 if anchored else hypotheses):
            arc = (skeleton + turn) % hypotheses
            word = network[arc, slot]
            if offered[word] == slot or (turn and word != NULL and guide.kinds[word] == ANCHOR):
                continue
            offered[word] = slot
            arc_score = weights[CONFIDENCE] * confidences[arc, slot]
            arc_score += (
                weights[NULLS] if word == NULL else weights[WORDS] + weights[CHARACTERS] * guide.lengths[word]
            )
            for path in range(size):
                total, state = score[path] + arc_score, recent[path]
                if word != NULL:
                    longest, allowed = MISSING, True
                    for n in range(ORDER):
                        item = node = child(table, keys, nodes[path, n - 1] if n else ROOT, word)
                        while item != MISSING and used[path, item]:
                            item = again[item]
                        option_nodes[options, n], option_items[options, n] = node, item
                        if item != MISSING:
                            total, longest = total + weights[MATCH + n] * guide.chances[item], item
                        elif n:
                            total += weights[UNATTESTED + n - 1]
                            if n <= context and not (n > 1 and nodes[path, n - 1] == MISSING):
                                allowed = False
                            elif n == 1:
                                last = keys[nodes[path, 0]] & 0xFFFFFFFF
                                allowed = last != word and guide.kinds[last] == guide.kinds[word] == WORD
                            if not allowed and (turn or path):
                                break
                    if not allowed:
                        if turn or path:
                            continue
                        total -= 1e6  # the safe path goes on, but loses to the skeleton itself
                    if longest != MISSING:
                        total += weights[CHARACTER_MATCH] * guide.character_gains[longest]
                    if weights[LANGUAGE_MODEL]:
                        history[path, -1] = guide.lm_words[word]
                        total += weights[LANGUAGE_MODEL] * log_probability(
                            lm, history[path], 0, MAX_ORDER - 1
                        )
                    state = (state << 20 | word) & ((1 << 60) - 1)
                if not (turn or path):
                    safe_recent = state
                option_score[options], option_recent[options] = total, state
                option_path[options], option_arc[options] = path, arc
                options += 1

        size = 0
        while size < BEAM:
            best = -1
            for option in range(options):
                if (size or option_recent[option] == safe_recent) and (
                    best < 0 or option_score[option] > option_score[best]
                ):
                    best = option
            if best < 0 or option_score[best] == -np.inf:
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
            if weights[LANGUAGE_MODEL]:
                history[path, -1] = guide.lm_words[word]
                for i in range(MAX_ORDER - 1):
                    new_history[size, i] = history[path, i + (word != NULL)]
            for option in range(options):
                if option_recent[option] == recent[size]:
                    option_score[option] = -np.inf
            size += 1
        nodes, new_nodes, history, new_history = new_nodes, nodes, new_history, history
        used, new_used = new_used, used

    arcs, path = np.full(slots, skeleton, np.int32), score[:size].argmax()
    if score[path] > -5e5:
        for slot in range(slots - 1, 0, -1):
            arcs[slot], path = took[slot, path], came_from[slot, path]
    return arcs
