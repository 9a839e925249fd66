"""How likely is an n-gram to be in a good translation, given which systems wrote it?

Summed over a candidate's n-grams, these chances are its expected matches: minimum Bayes risk at linear
cost (DeNero et al. 2009). Untuned, the chance is the share of systems. Tuned, it comes from a small neural
network. A tuning set gives that network a label for every n-gram, so it can learn what a few
hundred segment scores cannot: whom to trust, on what, and which systems merely copy each other.
"""

from typing import NamedTuple

import numpy as np

from unisono.combining.adam import minimize
from unisono.metrics.ngrams import MISSING, NgramIndex, Sequences, build_index
from unisono.native import Array, vector_kernel

TRAITS = ("length", "punctuation", "capital", "digit")  # of a word; an n-gram has its words' mean
CLUES = (
    *("share", "bias", "root_share", "order", "inverse_order", "repeat"),
    *("voter_agreement", "segment_agreement", "segment_length", *TRAITS),
)
UNITS = 17  # one linear, the others rectified and added or subtracted in turn
_STEPS, _BATCH = 800, 1024


class Evidence(NamedTuple):
    """The n-grams of one segment's hypotheses, of words or of characters."""

    sequences: Sequences
    ngrams: NgramIndex
    hits: Array  # [positions, orders]
    clues: Array  # [systems + CLUES, items] each system's vote, then CLUES


def gather_evidence(sequences: Sequences, max_order: int, ballots: Array, traits: Array) -> Evidence:
    """`ballots` [hypotheses, systems] splits each system's one vote. `traits` is [symbols, TRAITS], or empty."""
    index, hits = build_index(sequences, max_order)
    return Evidence(sequences, index, hits, _clues(index, hits, sequences.bounds, ballots, traits))


@vector_kernel
def _clues(index: NgramIndex, hits: Array, bounds: Array, ballots: Array, traits: Array) -> Array:
    items, systems = len(index.keys), ballots.shape[1]
    clues = np.zeros((systems + len(CLUES) - len(TRAITS) + traits.shape[1], items), np.float32)
    share, voter_agreement = clues[systems], clues[systems + 6]
    agreement, voters = np.full(systems, -1.0), 0  # -1 marks a system that has no vote here
    for system in range(systems):
        votes = clues[system]
        for hypothesis in range(len(ballots)):
            if ballots[hypothesis, system] > 0:
                agreement[system] = 0
                for position in range(bounds[hypothesis], bounds[hypothesis + 1]):
                    for n in range(hits.shape[1]):
                        if hits[position, n] != MISSING:
                            votes[hits[position, n]] += ballots[hypothesis, system]
        voters += agreement[system] == 0
        for item in range(items):
            share[item] += votes[item]
    for item in range(items):
        share[item] /= np.float32(voters)
    mean_agreement = 0.0
    for system in range(systems):
        votes, shared, total = clues[system], np.float32(0), np.float32(1e-6)
        if agreement[system] < 0:  # it is taken to side with the rest
            for item in range(items):
                votes[item] = share[item]
            continue
        for item in range(items):
            shared += votes[item] * share[item]
            total += votes[item]
        agreement[system] = shared / total
        mean_agreement += agreement[system] / voters
    for system in range(systems):
        if agreement[system] >= 0:
            votes, lead = clues[system], np.float32(10 * (agreement[system] - mean_agreement) / voters)
            for item in range(items):
                voter_agreement[item] += lead * votes[item]
    length = np.log1p(bounds[-1] / len(ballots)) / 3 - 1.2
    for item in range(1, items):
        order = np.float32(index.order[item])
        clues[systems + 1, item], clues[systems + 2, item] = 1, 2 * np.sqrt(share[item]) - 1
        clues[systems + 3, item], clues[systems + 4, item] = order / 3 - 1, 2 / order - 1
        if index.again[item] != MISSING:
            clues[systems + 5, index.again[item]] = 1
        clues[systems + 7, item], clues[systems + 8, item] = 4 * mean_agreement - 2, length
        parent, symbol = index.keys[item] >> 32, index.keys[item] & 0xFFFFFFFF
        for trait in range(traits.shape[1]):
            row = systems + 9 + trait
            clues[row, item] = (clues[row, parent] * (order - 1) + traits[symbol, trait]) / order
    return clues


@vector_kernel
def _forward(weights: Array, clues: Array) -> tuple[Array, Array]:
    """The units' inputs [UNITS, items] and the logits [items], for `weights` [clues, UNITS]."""
    items = clues.shape[1]
    units, logits = np.zeros((UNITS, items), np.float32), np.zeros(items, np.float32)
    for unit in range(UNITS):
        inputs = units[unit]
        for clue in range(len(clues)):
            weight, values = weights[clue, unit], clues[clue]
            for item in range(items):
                inputs[item] += weight * values[item]
        sign, floor = np.float32(1 - unit % 2 * 2), np.float32(0 if unit else -1e9)
        for item in range(items):
            logits[item] += sign * max(inputs[item], floor)
    return units, logits


def chances(weights: Array, clues: Array) -> Array:
    """[items] the chance that each is in the reference."""
    result: Array = 0.5 + 0.5 * np.tanh(0.5 * _forward(weights, clues)[1])
    return result


def fit(clues: Array, labels: Array, among: Array) -> Array:
    """Weights [clues, UNITS] that predict `labels` [items] from `clues` [items, clues] on the items `among`."""
    random = np.random.default_rng(0)
    signs = (1 - np.arange(UNITS)[:, None] % 2 * 2).astype(np.float32)
    decay = 1e-4 + 10 / len(among)  # a small tuning set gets a plainer model

    def gradient_at(weights: Array) -> Array:
        batch = among[random.integers(len(among), size=_BATCH)]
        rows = clues[batch]
        units, logits = _forward(weights, np.ascontiguousarray(rows.T))
        errors = (0.5 + 0.5 * np.tanh(0.5 * logits) - labels[batch]) / _BATCH
        active = units > 0
        active[0] = True
        gradient: Array = ((active * signs * errors) @ rows).T + decay * weights
        return gradient

    start = random.normal(0, 0.1, (clues.shape[1], UNITS)).astype(np.float32)
    return minimize(gradient_at, start, _STEPS, rate=0.03)


def influence(weights: Array, clues: Array, systems: int) -> Array:
    """[systems] how much a system's vote raises an n-gram's chance on average, as shares of 1."""
    rises = np.empty(systems)
    for system in range(systems):
        means = []
        for vote in (0, 1):
            changed = clues.T.copy()
            changed[systems] += (vote - changed[system]) / systems
            changed[systems + CLUES.index("root_share")] = 2 * np.sqrt(changed[systems].clip(0)) - 1
            changed[system] = vote
            means.append(chances(weights, changed).mean())
        rises[system] = max(means[1] - means[0], 1e-3)
    shares: Array = rises / rises.sum()
    return shares
