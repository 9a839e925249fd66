"""Dual learning (He et al. 2016; Sestorain et al. 2018): a model learns from translating text there and back.

For a sentence x, and each of K translations y sampled from the model,

    R = alpha * log P_LM(y) + (1 - alpha) * log P(x | y)
    gradient = mean of (R - baseline) * grad log P(y | x) + (1 - alpha) * grad log P(x | y)

The baseline is the mean reward of x's other samples, which leaves the estimate unbiased.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count, repeat
from typing import NamedTuple

import numpy as np
import torch

from unisono.decoding.batching import Workers, plan_batches
from unisono.decoding.group import Group, Seat
from unisono.decoding.loading import make_member
from unisono.decoding.members import Sentences, TransformerMember
from unisono.decoding.pooling import force_tokens
from unisono.decoding.sampling import draw
from unisono.decoding.settings import Search
from unisono.models.importers.checkpoint import Checkpoint, Weights
from unisono.models.placement import choose_precision
from unisono.native import Array
from unisono.parallel import batched
from unisono.training.batches import Bag, Batch, Cursor, Lesson
from unisono.training.fluency import Fluency
from unisono.training.settings import Settings
from unisono.training.store import Pairs, Store
from unisono.training.team import Team

_ROWS = 512


class Side(NamedTuple):
    """The game that starts from one language. Each pair of the `store` is x as a source, and x as a target."""

    store: Store
    there: Checkpoint
    back: Checkpoint
    fluency: Fluency  # of the other language


def round_trip_reader(there: Checkpoint, back: Checkpoint) -> Checkpoint:
    return replace(back, encode_source=there.encode_source)


def lessons(there: Pairs, back: Pairs, rewards: Array, settings: Settings) -> list[Lesson]:
    """From each sample as (x, y) and as (y, x), and its reward [sentences, K]. Weights are for one sentence."""
    samples = rewards.shape[1]
    advantages = (rewards - rewards.mean(1, keepdims=True)).ravel() * samples / (samples - 1)
    return [
        Lesson(back, np.full(rewards.size, (1 - settings.alpha) / samples)),
        Lesson(there, settings.reinforce * advantages / samples, plain=True),
    ]


class Game:
    def __init__(self, sides: Sequence[Side], weights: Weights, settings: Settings, team: Team) -> None:
        """`weights` are the learner's own, so each update samples from the latest model."""
        self._sides, self._weights, self._settings, self._device = sides, weights, settings, team.device
        self._precision = choose_precision("auto", team.device)
        self._workers = Workers(team.threads, team.device.type == "cpu", split_products=False)
        self._search = Search(sample=True, nbest=settings.samples, temperature=settings.temperature)

    def batches(self, first_step: int, supervised: Iterator[Batch] | None) -> Iterator[Batch]:
        """Epochs count passes over the longer of the two texts."""
        bags, size = [Bag(side.store, self._settings) for side in self._sides], self._settings.sentences
        for step, real in zip(count(first_step), supervised or repeat(Batch([], Cursor(), 0))):
            with torch.no_grad():
                latest = {name: weight.detach() for name, weight in self._weights.items()}
                member = make_member("", self._sides[0].there, latest, (self._device,) * 2, self._precision)
            played, totals = list[Lesson](), np.zeros(2)
            for number, (side, bag) in enumerate(zip(self._sides, bags, strict=True)):
                pairs = Pairs.join(bag.stretch(np.arange(step * size, (step + 1) * size)))
                found, parts = self._play(side, member, pairs, [self._settings.seed, step, number])
                played, totals = played + found, totals + parts.mean((1, 2)) / len(bags)
            rewards = {"fluency": totals[0], "reconstruction": totals[1]}
            yield Batch(played + real.lessons, real.cursor, (step + 1) * size / max(bag.size for bag in bags), rewards)

    def _play(self, side: Side, member: TransformerMember, pairs: Pairs, key: list[int]) -> tuple[list[Lesson], Array]:
        """The lessons, and [2, sentences, K] the two rewards."""
        settings, (sources, originals) = self._settings, pairs.lists()
        there, back = (Group([Seat(member.reading(own))], "arithmetic") for own in (side.there, side.back))
        samples, reach = settings.samples, min(settings.max_length, there.members[0].max_positions)
        limits = self._search.limits(pairs.lengths[:, 0], reach)

        def work(batch: list[int]) -> list[tuple[Sentences, list[str], Sentences, list[float]]]:
            seeds = [[*key, place] for place in batch]
            drawn = draw(there, [[sources[place]] for place in batch], seeds, limits[batch], self._search)[0]
            texts = [there.vocabulary.decode([token for token in ids if token != there.end]) for ids in drawn]
            encoded = [side.back.encode_source(text)[:reach] for text in texts]
            wanted = [originals[place][len(side.back.start) : -1] for place in batch for _ in range(samples)]
            returns = [own.sum() for own in force_tokens(back, [[ids] for ids in encoded], wanted)]
            return list(zip(*(batched(own, samples) for own in (drawn, texts, encoded, returns)), strict=True))

        batches = plan_batches(pairs.lengths[:, 0].tolist(), 12 * _ROWS, max(1, _ROWS // samples), self._workers.count)
        drawn, texts, encoded, returns = (
            list(chain.from_iterable(column)) for column in zip(*self._workers.run(work, batches), strict=True)
        )
        parts = np.stack([side.fluency(texts), returns]).reshape(2, -1, samples)
        return lessons(
            Pairs.pack((sources[n // samples], [*side.there.start, *ids]) for n, ids in enumerate(drawn)),
            Pairs.pack((ids, originals[n // samples]) for n, ids in enumerate(encoded)),
            settings.alpha * parts[0] + (1 - settings.alpha) * parts[1],
            settings,
        ), parts
