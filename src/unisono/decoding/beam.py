"""Batched beam search. Every decision about a sentence depends on that sentence alone."""

from collections.abc import Sequence

import numpy as np

from unisono.decoding.group import Group, GroupSession, Source
from unisono.decoding.settings import Job, Search, Translation, penalty
from unisono.native import Array, kernel

UNFINISHED = "unfinished"


def beam_search(group: Group, sources: Sequence[Source], job: Job, search: Search) -> list[list[Translation]]:
    """Each sentence's `nbest` translations. Those that hit the length limit come after those that ended."""
    count, session = len(sources), GroupSession(group, sources)
    sentences, scores = np.arange(count), np.zeros(count)  # by row
    history, visible = np.zeros((count, 0), np.int32), np.zeros(count, bool)
    ended = np.zeros(count, np.int64)  # how many hypotheses of each sentence have ended
    bars = np.full((count, search.nbest), -np.inf)  # the scores of the best of them
    results: list[list[tuple[bool, float, Array]]] = [[] for _ in range(count)]
    final_penalties = penalty(job.limits + 1, job.alphas)
    while True:
        length = history.shape[1] + 1
        options, values = session.best(search.width + 1, visible & (length > (search.min_length or 0)))
        penalties = penalty(np.array(length), job.alphas)
        parents, tokens, scores, endings, ending_scores = _advance(
            sentences,
            scores,
            options,
            values,
            group.end,
            search.width,
            penalties,
            final_penalties,
            ended,
            bars,
        )
        for row, score in zip(endings.tolist(), ending_scores.tolist(), strict=True):
            results[sentences[row]].append((True, score, history[row]))
        sentences, visible = sentences[parents], visible[parents] | group.visible[tokens]
        history = np.column_stack([history[parents], tokens])
        alive = job.limits[sentences] > length
        for row in np.flatnonzero(~alive).tolist():
            results[sentences[row]].append((False, scores[row] / penalties[sentences[row]], history[row]))
        if not alive.any():
            break
        sentences, scores, history, visible = sentences[alive], scores[alive], history[alive], visible[alive]
        session.step(parents[alive], tokens[alive])
    return [
        [
            Translation(group.vocabulary.decode(ids.tolist()), float(score), () if finished else (UNFINISHED,))
            for finished, score, ids in sorted(found, key=lambda result: result[:2], reverse=True)[: search.nbest]
        ]
        for found in results
    ]


@kernel
def _advance(
    sentences: Array,
    scores: Array,
    options: Array,
    values: Array,
    end: int,
    beam: int,
    penalties: Array,
    final_penalties: Array,
    ended: Array,
    bars: Array,
) -> tuple[Array, Array, Array, Array, Array]:
    """One step. Each row's `options` and `values` [rows, k] are sorted, so a sentence's best come by merging.

    Returns the new rows' parents, tokens and scores, and the old rows that end here with their final scores.
    """
    room = min(len(ended) * beam, options.size)
    parents, tokens, new_scores = np.empty(room, np.int64), np.empty(room, np.int32), np.empty(room)
    endings, ending_scores = np.empty(len(scores), np.int64), np.empty(len(scores))
    taken, size, ending_count, first = np.zeros(len(scores), np.int64), 0, 0, 0
    while first < len(scores):
        sentence, stop, start, rank = sentences[first], first, size, 0
        while stop < len(scores) and sentences[stop] == sentence:
            stop += 1
        while size - start < beam:
            row, score = -1, -np.inf
            for other in range(first, stop):
                if taken[other] < options.shape[1] and scores[other] + values[other, taken[other]] > score:
                    row, score = other, scores[other] + values[other, taken[other]]
            if row < 0:
                break
            if options[row, taken[row]] != end:
                parents[size], tokens[size], new_scores[size] = row, options[row, taken[row]], score
                size += 1
            elif rank < beam:
                score /= penalties[sentence]
                endings[ending_count], ending_scores[ending_count] = row, score
                ending_count, ended[sentence] = ending_count + 1, ended[sentence] + 1
                worst = bars[sentence].argmin()
                bars[sentence, worst] = max(bars[sentence, worst], score)
            taken[row], rank = taken[row] + 1, rank + 1
        # Stop when no live hypothesis can win, or, once a beam's worth has ended, when none is winning now.
        hope = penalties[sentence] if ended[sentence] >= beam else final_penalties[sentence]
        if size > start and new_scores[start] / hope <= bars[sentence].min():
            size = start
        first = stop
    return (
        parents[:size],
        tokens[:size],
        new_scores[:size],
        endings[:ending_count],
        ending_scores[:ending_count],
    )
