"""The evidence behind a combination, gathered for a person to review."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from unisono.combining.candidates import can_splice
from unisono.combining.combiner import Combiner
from unisono.combining.inputs import BLOCK_SEGMENTS, Row
from unisono.combining.network import NULL, build_network
from unisono.combining.profile import Profile
from unisono.combining.results import Result
from unisono.combining.segment import Segment, Words
from unisono.combining.similarity import compare, sketch
from unisono.errors import UnisonoError
from unisono.metrics.scoring import References, Scores, score
from unisono.native import Array

DETAILED = 500  # segments at the head of the queue, whose inputs and network are kept
MAX_SEGMENTS = 200_000
COMBINED = "Combined"


class Detail(NamedTuple):
    inputs: list[str]  # by system
    slots: list[list[tuple[str, float]]]  # each slot's words and shares of the vote; the output's is first


@dataclass(frozen=True)
class Review:
    names: list[str]
    method: str
    profile: Profile
    results: Sequence[Result]
    sources: list[str | None]
    queue: list[int]  # segments, the least certain first
    details: dict[int, Detail]
    similarity: Array  # [systems, systems]
    scores: Scores | None  # of the best system, the output, and the other systems


def review(combiner: Combiner, rows: Sequence[Row], results: Sequence[Result], references: References | None) -> Review:
    if not 0 < len(rows) <= MAX_SEGMENTS:
        raise UnisonoError(f"A report takes from 1 to {MAX_SEGMENTS:,} segments. Use --explain for more.")
    names, lines = combiner.names, [[own[0] for own in row.candidates] for row in rows]
    queue = sorted(range(len(rows)), key=lambda i: _certainty(results[i]))
    blocks = (sketch(lines[first : first + BLOCK_SEGMENTS]) for first in range(0, len(rows), BLOCK_SEGMENTS))
    similarity = sum(compare(block, block).sum(0) for block in blocks) / np.float64(len(rows))
    scores = None
    if references:
        systems = dict(zip(names, zip(*lines, strict=True), strict=True))
        language, metrics = combiner.profile.language, ("bleu", "chrf")
        best = combiner.profile.best_system
        if not combiner.profile.trials:
            alone = score(systems, references, to=language, metrics=["bleu"])
            best = max(names, key=lambda name: alone[name]["bleu"].value)
        label = COMBINED + "*" * (COMBINED in systems)
        scores = score({best: systems[best], label: results} | systems, references, to=language, metrics=metrics)
    details = {i: Detail(lines[i], _slots(combiner, rows[i], results[i])) for i in queue[:DETAILED]}
    sources = [row.source for row in rows]
    return Review(
        names,
        combiner.method,
        combiner.profile,
        results,
        sources,
        queue,
        details,
        np.asarray(similarity),
        scores,
    )


def _certainty(result: Result) -> float:
    """Any flag comes before low agreement, except a differing number, which is often just a conversion."""
    return result.agreement - sum(0.3 if flag == "numbers" else 1 for flag in result.flags)


def _slots(combiner: Combiner, row: Row, output: str) -> list[list[tuple[str, float]]]:
    """The confusion network of the segment's hypotheses, with the output as its skeleton."""
    segment = Segment(row, combiner.electorate)
    if not can_splice(segment):
        return []
    ballots = np.concatenate([np.zeros_like(segment.ballots[:1]), segment.ballots])
    words = Words([combiner.electorate.tokenize(output), *segment.words.tokens], ballots)
    related = combiner.judges.lexicon.related(words.spellings)
    network = build_network(words.evidence.sequences, related, np.arange(len(ballots), dtype=np.int32))
    slots = []
    for chosen, *column in network.T[1:-1].tolist():
        shares: dict[int, float] = {chosen: 0.0}
        for word, vote in zip(column, segment.votes.tolist(), strict=True):
            shares[word] = shares.get(word, 0.0) + vote
        order = sorted(shares, key=lambda word: (word != chosen, -shares[word]))
        slots.append([("" if word == NULL else words.spellings[word], round(shares[word], 2)) for word in order])
    return slots
