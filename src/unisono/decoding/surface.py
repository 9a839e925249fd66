"""For members with different target vocabularies: one search in which all must spell the same text.

Each group writes in its own tokens. Whichever is furthest behind moves next, and may only take a token that
agrees with what the others have written (Wicks et al. 2025).
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unisono.decoding.beam import UNFINISHED
from unisono.decoding.group import Group, GroupSession
from unisono.decoding.members import WAIT
from unisono.decoding.settings import Job, Search, Translation, penalty
from unisono.native import Array

_END = b"\xff"  # in no UTF-8 text


class Spelling:
    """A group's tokens by the bytes that they write."""

    def __init__(self, group: Group) -> None:
        vocabulary = group.vocabulary
        self.surfaces = {
            number: vocabulary.surface(piece) for piece, number in vocabulary.numbers.items() if group.allowed[number]
        }
        self.surfaces[group.end] = _END
        self.opens_with_space = self.surfaces.get(group.members[0].encode_target("a")[0], b" ").startswith(b" ")
        ordered = sorted((surface, number) for number, surface in self.surfaces.items())
        self._sorted, self._numbers = (
            [surface for surface, _ in ordered],
            np.array([number for _, number in ordered]),
        )

    def agreeing(self, ahead: bytes) -> Array:
        """The tokens that spell a start of `ahead`, or all of it and more."""
        bounds = [(ahead[:size], ahead[:size] + b"\0") for size in range(1, len(ahead))] + [(ahead, ahead + _END * 2)]
        return np.concatenate(
            [self._numbers[bisect_left(self._sorted, low) : bisect_left(self._sorted, high)] for low, high in bounds]
        )


class _Hypothesis(NamedTuple):
    row: int  # in the sessions
    text: bytes  # as far as any group has written
    written: tuple[int, ...]  # bytes, by group
    tokens: tuple[int, ...]  # what each group adds in this step
    total: float
    length: float  # tokens, weighted over the groups


def surface_search(
    groups: Sequence[Group], spellings: Sequence[Spelling], job: Job, search: Search
) -> list[list[Translation]]:
    sessions = [GroupSession(group, sources) for group, sources in zip(groups, job.sources, strict=True)]
    waiting = (WAIT,) * len(groups)
    # Every text starts with a space, as SentencePiece's do. A group that writes none starts past it.
    written = tuple(int(not spelling.opens_with_space) for spelling in spellings)
    beams = {row: [_Hypothesis(row, b" ", written, waiting, 0.0, 0.0)] for row in range(len(job.texts))}
    results: list[list[Translation]] = [[] for _ in job.texts]
    steps = 0
    while beams:
        steps += 1
        values = [session.log_probabilities().cpu().numpy() for session in sessions]
        for sentence, beam in list(beams.items()):
            for place, group in enumerate(groups):
                grown = [
                    new for old in beam for new in _extend(old, place, group, spellings[place], values[place], search)
                ]
                # Hypotheses differ in how far they have come, so they are compared by the mean over their tokens.
                beam = sorted(grown, key=lambda own: -own.total / max(own.length, 1e-9))[: search.width]
            beams[sentence] = []
            for own in beam:
                ended = own.text.endswith(_END) and min(own.written) == len(own.text)
                if ended or steps >= job.limits[sentence]:
                    text = own.text.removesuffix(_END).decode(errors="replace").strip()
                    score = float(own.total / penalty(own.length, job.alphas[sentence]))
                    results[sentence].append(Translation(text, score, () if own.text.endswith(_END) else (UNFINISHED,)))
                else:
                    beams[sentence].append(own)
            if not beams[sentence] or len(results[sentence]) >= search.width:
                del beams[sentence]
        alive = [own for beam in beams.values() for own in beam]
        for place, session in enumerate(sessions if alive else ()):
            session.step(np.array([own.row for own in alive]), np.array([own.tokens[place] for own in alive], np.int32))
        rows = iter(range(len(alive)))
        beams = {
            sentence: [own._replace(row=next(rows), tokens=waiting) for own in beam] for sentence, beam in beams.items()
        }
    return [sorted(found, key=lambda own: (bool(own.flags), -own.score))[: search.nbest] for found in results]


def _extend(
    old: _Hypothesis, place: int, group: Group, spelling: Spelling, values: Array, search: Search
) -> list[_Hypothesis]:
    """`old` with each of the group's best agreeing tokens, or as it is if it is not that group's turn."""
    written = old.written[place]
    if written > min(old.written) or (written == len(old.text) and old.text.endswith(_END)):
        return [old]
    options = spelling.agreeing(old.text[written:])
    if not old.text[:written].strip() or (old.length < (search.min_length or 0) and written == len(old.text)):
        options = options[options != group.end]
    own = values[old.row, options]
    best = np.argpartition(-own, search.width)[: search.width] if len(own) > search.width else np.arange(len(own))
    grown = []
    for token, value in zip(options[best].tolist(), own[best].tolist(), strict=True):
        text = old.text[:written] + spelling.surfaces[token]
        grown.append(
            _Hypothesis(
                old.row,
                max(text, old.text, key=len),
                (*old.written[:place], len(text), *old.written[place + 1 :]),
                (*old.tokens[:place], token, *old.tokens[place + 1 :]),
                old.total + group.weight * value,
                old.length + group.weight,
            )
        )
    return grown
