"""Members whose target vocabularies hold the same pieces, fused token by token into one model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unisono.decoding.batching import side_by_side
from unisono.decoding.fusion import Choice, Fusion, best_tokens, fuse
from unisono.decoding.members import WAIT, Member, Sentences
from unisono.models.cpu.operations import Product
from unisono.native import Array

Source = Sequence[Sequence[int]]  # one sentence's tokens for each member


class Seat(NamedTuple):
    """A sentence's readings are its text, then its translations into pivots. A member has a seat for each it reads."""

    member: Member
    weight: float = 1
    reading: int = 0


class Group:
    """Tokens have the first member's numbers."""

    def __init__(self, seats: Sequence[Seat], rule: Fusion) -> None:
        members, weights, self._readings = zip(*seats, strict=True)
        self.members: Sequence[Member] = members
        self.rule, self.weight = rule, sum(weights)
        self.weights = (np.array(weights) / self.weight).astype(np.float32)
        self.vocabulary, self.end = members[0].vocabulary, members[0].end
        self.reads_source = any(member.reads_source for member in members)
        numbers, size = self.vocabulary.numbers, max(self.vocabulary.numbers.values()) + 1
        self.allowed, self.visible = np.zeros(size, bool), np.zeros(size, bool)
        self.allowed[list(numbers.values())] = self.visible[list(numbers.values())] = True
        self.allowed[list(self.vocabulary.special)] = False
        self.visible[[number for piece, number in numbers.items() if not piece.strip("▁Ġĉ ")]] = False
        # For a member that numbers the pieces otherwise: its number for each of ours.
        self._renumberings: list[Array | None] = [None] * len(members)
        for place, member in enumerate(members):
            if member.vocabulary.numbers != numbers:
                self._renumberings[place] = own = np.zeros(size, np.int64)
                own[list(numbers.values())] = [member.vocabulary.numbers[piece] for piece in numbers]

    def encode_source(self, readings: Sequence[str]) -> Source:
        return [member.encode_source(readings[n]) for member, n in zip(self.members, self._readings, strict=True)]

    def own_tokens(self, place: int, tokens: Array) -> Array:
        own = self._renumberings[place]
        return tokens if own is None else np.where(tokens == WAIT, WAIT, own[tokens])

    def aligned(self, place: int, logits: Tensor) -> Tensor:
        own = self._renumberings[place]
        return logits if own is None else logits[:, torch.from_numpy(own)]

    def renumbers(self) -> bool:
        return any(own is not None for own in self._renumberings)

    def score(self, sources: Sequence[Source], targets: Sentences) -> list[Array]:
        """The fused log-probability of each token of each target, and of its end."""
        logits = []
        for place, member in enumerate(self.members):
            own = [self.own_tokens(place, np.array(ids, np.int64)).tolist() for ids in targets]
            logits.append(self.aligned(place, member.force([source[place] for source in sources], own)))
        gold = torch.tensor([token for ids in targets for token in (*ids, self.end)], device=logits[0].device)
        values = fuse(logits, self.weights, self.rule).gather(1, gold[:, None])[:, 0].cpu().numpy()
        return np.split(values, np.cumsum([len(ids) + 1 for ids in targets])[:-1])


class GroupSession:
    """All members of a group decoding one batch. On GPUs their steps overlap, as nothing waits before fusion."""

    def __init__(self, group: Group, sources: Sequence[Source]) -> None:
        self._group = group
        self._sessions = side_by_side(
            lambda place: group.members[place].begin([source[place] for source in sources]),
            len(group.members),
        )

    def step(self, parents: Array, tokens: Array) -> None:
        side_by_side(
            lambda place: self._sessions[place].step(parents, self._group.own_tokens(place, tokens)),
            len(self._sessions),
        )

    def _logits(self) -> list[Tensor]:
        pairs = enumerate(zip(self._group.members, self._sessions, strict=True))
        return [self._group.aligned(place, member.logits(session.output)) for place, (member, session) in pairs]

    def log_probabilities(self) -> Tensor:
        return fuse(self._logits(), self._group.weights, self._group.rule)

    def best(self, count: int, may_end: Array) -> tuple[Array, Array]:
        """[rows, count] the likeliest next tokens and their log-probabilities."""
        group, outputs = self._group, [session.output for session in self._sessions]
        alike = all(isinstance(own, Product) and own.raw.shape == outputs[0].raw.shape for own in outputs)
        outputs = outputs if alike and not group.renumbers() else self._logits()
        return best_tokens(outputs, group.weights, group.rule, count, Choice(group.allowed, group.end, may_end))
