"""Pairwise similarity of candidates to each system: the utilities of classic minimum Bayes risk."""

import numpy as np

from unisono.combining.consensus import Evidence
from unisono.metrics.ngrams import MISSING
from unisono.native import Array, vector_kernel


def chrf_to_systems(evidence: Evidence, ballots: Array, hits: Array, bounds: Array) -> Array:
    """[candidates, systems] sentence chrF from 0 to 1, for candidates given by their character `hits`."""
    return _overlap(evidence.clues, evidence.sequences.bounds, ballots, hits, bounds, False)


def bleu_to_systems(evidence: Evidence, ballots: Array, hits: Array, bounds: Array) -> Array:
    """[candidates, systems] like smoothed sentence BLEU, with F1 in place of precision and brevity."""
    return _overlap(evidence.clues, evidence.sequences.bounds, ballots, hits, bounds, True)


@vector_kernel
def _overlap(clues: Array, own_bounds: Array, ballots: Array, hits: Array, bounds: Array, geometric: bool) -> Array:
    systems, orders = ballots.shape[1], hits.shape[1]
    result, matches = np.zeros((len(bounds) - 1, systems)), np.zeros(orders)
    items, ends = np.empty(hits.size, np.uint32), np.zeros(orders + 1, np.int64)
    lengths, voters = np.zeros(systems), np.zeros(systems)
    for hypothesis in range(len(ballots)):
        for system in range(systems):
            lengths[system] += ballots[hypothesis, system] * (own_bounds[hypothesis + 1] - own_bounds[hypothesis])
            voters[system] += ballots[hypothesis, system]
    # As in the clues, a system without a vote is taken to side with the rest.
    usual_length = lengths.sum() / voters.sum()
    for candidate in range(len(result)):
        size = 0
        for n in range(orders):  # list its items by order once, so that each system's sum is one tight loop
            for position in range(bounds[candidate], bounds[candidate + 1]):
                items[size] = hits[position, n]
                size += hits[position, n] != MISSING
            ends[n + 1] = size
        length = bounds[candidate + 1] - bounds[candidate]
        for system in range(systems):
            votes, their_length = clues[system], lengths[system] if voters[system] else usual_length
            for n in range(orders):
                total = np.float32(0)
                for item in items[ends[n] : ends[n + 1]]:
                    total += votes[item]
                matches[n] = total
            precision, recall, product, counted = 0.0, 0.0, 1.0, 0
            for n in range(orders):
                ours, theirs = max(length - n, 0), max(their_length - n, 0)
                product *= (matches[n] + 1) / ((ours + theirs) / 2 + 1)
                if ours and theirs >= 1:
                    precision, recall, counted = (
                        precision + matches[n] / ours,
                        recall + matches[n] / theirs,
                        counted + 1,
                    )
            if geometric:
                result[candidate, system] = product ** (1 / orders)
            elif precision:
                result[candidate, system] = 5 * precision * recall / (4 * precision + recall) / counted
    return result
