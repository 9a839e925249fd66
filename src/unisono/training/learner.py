"""One update of the weights. A batch is cut into parts, which threads or processes take in turn."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from unisono.errors import UnisonoError
from unisono.models.cpu import allocator
from unisono.models.cpu.operations import supports
from unisono.models.importers.checkpoint import Checkpoint, Weights
from unisono.models.transformer import Tokens, Transformer
from unisono.native import Array
from unisono.training.batches import Lesson
from unisono.training.cpu.operations import CpuTrainingOperations
from unisono.training.operations import TrainingOperations
from unisono.training.optimizer import Optimizer
from unisono.training.settings import Settings
from unisono.training.shortlist import Shortlist
from unisono.training.store import Pairs
from unisono.training.team import Team

Outcome = TypeVar("Outcome")
_SMALLEST_PART = 350  # tokens; with fewer, a thread spends more on the weights than on the text
_MAX_LANES = 8  # each holds a whole gradient
_MAX_GRADIENT_NORM = 1.0


class _Model(torch.nn.Module):
    """The tensors that learn are those of the model's file. Its importer maps them onto our Transformer in every
    pass, so a fine-tuned model is stored just as its family is."""

    def __init__(self, checkpoint: Checkpoint, weights: Weights) -> None:
        super().__init__()
        self._checkpoint, self._weights = checkpoint, weights
        self.learned = torch.nn.ParameterList(weights.values())

    def forward(
        self, operations: TrainingOperations, source: Tokens, target: Tokens, shortlist: Shortlist | None
    ) -> Tensor:
        weights = self._checkpoint.rename(self._weights)
        model = Transformer(
            self._checkpoint.spec, shortlist.cut(weights) if shortlist else weights, operations, operations
        )
        return model.force(source, target, np.arange(len(source.bounds) - 1))


class _Part(NamedTuple):
    """What one pass works on."""

    lesson: Lesson
    seed: int = 0
    shortlist: Shortlist | None = None


def lanes_for(team: Team, settings: Settings) -> int:
    """How many parts to work on at once."""
    if team.device.type != "cpu" or team.size > 1:
        return 1
    return settings.lanes or max(1, min(team.threads, settings.batch_tokens // _SMALLEST_PART, _MAX_LANES))


class Learner:
    def __init__(
        self,
        checkpoint: Checkpoint,
        weights: Weights,
        settings: Settings,
        team: Team,
        dtype: torch.dtype,
        lanes: int,
        targets: Array | None = None,
    ) -> None:
        """`targets` are the distinct tokens that lessons ask for, unless they are plain. A shortlist needs them."""
        self.weights: Weights = {
            name: torch.nn.Parameter(tensor.to(team.device, copy=True)) for name, tensor in weights.items()
        }
        self.optimizer = Optimizer(self.weights, settings, dtype)
        self._settings, self._team, self._dtype, self._forced = settings, team, dtype, len(checkpoint.start) - 1
        noises = "dropout", "attention_dropout", "activation_dropout", "label_smoothing"
        self._plain = settings.model_copy(update=dict.fromkeys(noises, 0))
        fast = team.device.type == "cpu" and supports(checkpoint.spec)
        self._operations = CpuTrainingOperations if fast else TrainingOperations
        self._lanes = lanes if fast else 1
        self._model: torch.nn.Module = _Model(checkpoint, self.weights)
        if team.size > 1:
            # Some families store tensors that they never read, such as Marian's positions.
            self._model = DistributedDataParallel(self._model, find_unused_parameters="embedding" not in weights)
        self._pool = ThreadPoolExecutor(min(self._lanes, team.threads), "unisono-train", self._start_thread)
        self._targets = targets
        self._vocabulary_size = len(checkpoint.rename(weights)["output.weight"])
        allocator.settle()

    def _start_thread(self) -> None:
        torch.set_num_threads(max(1, self._team.threads // self._lanes))
        torch.set_flush_denormal(True)

    def _pass(self, part: _Part, share: float) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, their gradient if a target token of weight 1 counts as `share`, and their weighted loss."""
        lesson, seed, shortlist = part
        source, target, gold = lesson.pairs.sides()
        settings = self._plain if lesson.plain else self._settings
        operations = self._operations(self._team.device, self._dtype, settings, seed)
        logits = self._model(operations, source, target, shortlist)
        gold = shortlist.columns_of(gold) if shortlist else gold
        weights = (target.positions >= self._forced) * lesson.weights.repeat(np.diff(target.bounds))
        gradient, losses = operations.loss(logits, gold, (weights * share).astype(np.float32))
        return logits, gradient, losses @ torch.from_numpy(weights).to(losses)

    def _tokens(self, lesson: Lesson) -> float:
        return float((lesson.pairs.lengths[:, 1] - 1 - self._forced) @ lesson.weights)

    def _cut(self, lesson: Lesson, workers: int) -> list[Lesson]:
        if not lesson.weights.all():
            lesson = lesson.take(np.flatnonzero(lesson.weights))
        if self._operations is TrainingOperations:  # these pad for attention, so like lengths should share a part
            lesson = lesson.take(lesson.pairs.lengths.sum(1).argsort(kind="stable"))
        turns = math.ceil(len(lesson.pairs.ids) / 2 / self._settings.part_tokens / workers - 0.1)
        return lesson.split(max(1, turns) * workers) if len(lesson.weights) else []

    def _in_lanes(self, work: Callable[[int], Outcome]) -> list[Outcome]:
        return list(self._pool.map(work, range(self._lanes)))

    def gradients(self, lessons: Sequence[Lesson], step: int) -> tuple[Weights, float, float]:
        """The gradient of the loss for each target token, the summed loss, and the weighted number of tokens."""
        tokens = sum(self._tokens(lesson) for lesson in lessons if not lesson.plain)
        cut = [own for lesson in lessons for own in self._cut(lesson, self._lanes * self._team.size)]
        key, shortlist = [self._settings.seed, step], None
        if self._targets is not None and self._settings.shortlist < 1:
            shortlist = Shortlist.draw(self._targets, self._vocabulary_size, self._settings.shortlist, key)
        seeds = np.random.SeedSequence(key).generate_state(len(cut)).tolist()
        parts = [_Part(own, seed, None if own.plain else shortlist) for own, seed in zip(cut, seeds, strict=True)]
        work = self._across_processes if self._team.size > 1 else self._in_lane
        losses, by_lane = zip(*self._in_lanes(lambda lane: work(parts, 1 / tokens, lane)), strict=True)
        gradients, names = by_lane[0], self._by_size(by_lane[0])

        def gather(lane: int) -> None:
            for name in names[lane :: self._lanes]:
                for other in filter(None, by_lane[1:]):
                    gradients[name].add_(other.pop(name))

        self._in_lanes(gather)
        return gradients, float(self._team.total(torch.stack(losses).sum())), tokens

    def _by_size(self, names: Iterable[str]) -> list[str]:
        """Dealt in this order, they make the lanes finish together."""
        return sorted(names, key=lambda name: -self.weights[name].numel())

    def update(self, lessons: Sequence[Lesson], step: int, rate: float) -> tuple[float, float]:
        """Returns the summed loss and the number of target tokens."""
        gradients, loss, tokens = self.gradients(lessons, step)
        names = self._by_size(gradients)
        dealt = [[gradients[name] for name in names[lane :: self._lanes]] for lane in range(self._lanes)]
        norm = math.hypot(*map(float, self._pool.map(torch.nn.utils.get_total_norm, dealt)))
        if not math.isfinite(norm):
            raise UnisonoError(f"Training diverged at update {step}. Try a lower --rate. The checkpoints are kept.")
        pending = iter(names)

        def apply(_: int) -> None:
            for name in pending:
                gradient = (
                    gradients[name].mul_(_MAX_GRADIENT_NORM / norm) if norm > _MAX_GRADIENT_NORM else gradients[name]
                )
                self.optimizer.update(name, gradient, step, rate)

        self._in_lanes(apply)
        return loss, tokens

    def _in_lane(self, parts: Sequence[_Part], share: float, lane: int) -> tuple[Tensor, Weights]:
        """Each lane sums its own gradients, so that the order of the sum never depends on timing."""
        total, sums = torch.zeros((), device=self._team.device), Weights()
        for part in parts[lane :: self._lanes]:
            logits, gradient, loss = self._pass(part, share)
            found = torch.autograd.grad(logits, list(self.weights.values()), gradient, allow_unused=True)
            for name, own in zip(self.weights, found, strict=True):
                if own is not None:
                    sums[name] = sums[name].add_(own) if name in sums else own.contiguous()
            total += loss * (not part.lesson.plain)
        return total, sums

    def _across_processes(self, parts: Sequence[_Part], share: float, lane: int) -> tuple[Tensor, Weights]:
        team, total = self._team, torch.zeros((), device=self._team.device)
        assert isinstance(self._model, DistributedDataParallel)
        self._model.zero_grad()
        places = range(team.rank, max(len(parts), team.size), team.size)
        for place in places:
            real = place < len(parts)  # a process with no part must still join in
            with nullcontext() if place == places[-1] else self._model.no_sync():
                logits, gradient, loss = self._pass(parts[place * real], share * team.size * real)
                logits.backward(gradient)
            total += loss * (real and not parts[place].lesson.plain)
        return total, {name: weight.grad for name, weight in self.weights.items() if weight.grad is not None}

    def loss(self, pairs: Pairs) -> float:
        """The cross-entropy of a target token, without dropout."""
        lesson = Lesson(pairs, np.ones(len(pairs.lengths)), plain=True)
        parts = list(map(_Part, self._cut(lesson, self._lanes)))

        @torch.no_grad()
        def work(lane: int) -> float:
            return sum(float(self._pass(part, 0)[2]) for part in parts[lane :: self._lanes])

        return sum(self._in_lanes(work)) / self._tokens(lesson)
