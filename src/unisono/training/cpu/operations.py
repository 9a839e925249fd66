"""The training operations on the CPU kernels."""

# mypy: disable-error-code="no-untyped-call"
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unisono.models.cpu.products import NEVER, as_array
from unisono.models.cpu.simd import LANES
from unisono.models.operations import Distances, View
from unisono.models.spec import Spec, Stack
from unisono.models.torch_operations import Affine, distance_terms
from unisono.native import Array
from unisono.training.cpu import kernels
from unisono.training.cpu.functions import AddNorm, Attend, Dropout, Product
from unisono.training.operations import TrainingOperations

_OFFSETS = 1 << 15  # places where a row's mask may begin
_WIDEST = 1 << 16
_ROW_GRAIN = 32  # oneDNN generates code for each new number of rows, so only some numbers are used


@cache
def _noise(rate: float) -> Array:
    """Drawing a random number for every value would cost as much as the products do."""
    kept = np.random.default_rng(0).random(_OFFSETS + _WIDEST) >= rate
    return np.asarray(kept / kept[:_OFFSETS].mean(), np.float32)


class CpuTrainingOperations(TrainingOperations):
    """Has a random generator of its own, so that passes can run on several threads."""

    def _seed(self, seed: int) -> None:
        self._random = np.random.default_rng(seed)

    def _dropout(self, rate: float, *shape: int) -> Dropout:
        return Dropout(_noise(rate), self._random.integers(_OFFSETS, size=shape) if rate else np.zeros(shape, np.int64))

    def _drop(self, values: Tensor, rate: float) -> Tensor:
        if not rate:
            return values
        noise, offsets = map(torch.from_numpy, self._dropout(rate, len(values)))
        return values * noise.to(values.dtype).unfold(0, values.shape[1], 1).index_select(0, offsets)

    def linear(self, weight: Tensor, bias: Tensor | None) -> Affine:
        weight, bias = super().linear(weight, bias)
        if spare := -len(weight) % LANES:
            bias = functional.pad(weight.new_zeros(len(weight)) if bias is None else bias, (0, spare), value=NEVER)
            weight = functional.pad(weight, (0, 0, 0, spare))
        return weight, bias

    def norm(self, gain: Tensor, bias: Tensor | None) -> Affine:
        return gain, torch.zeros_like(gain) if bias is None else bias

    def embed(self, words: Tensor, tokens: Array, scale: float, places: Tensor | None, positions: Array) -> Tensor:
        spare = 0, -len(tokens) % _ROW_GRAIN  # no gradient reaches these rows
        return super().embed(words, np.pad(tokens, spare), scale, places, np.pad(positions, spare))

    def add_norm(
        self, states: Tensor, update: Tensor | None, norm: Affine | None, replace: bool, spec: Spec
    ) -> tuple[Tensor, Tensor]:
        if norm is None:  # only before a post-norm model's first block
            return states, states.to(self._dtype, copy=True)
        update = torch.empty(0, spec.width, dtype=self._dtype) if update is None else update
        dropout = self._dropout(self._settings.dropout, len(update))
        both: tuple[Tensor, Tensor] = AddNorm.apply(states, update, *norm, dropout, replace, spec)
        return both

    def multiply(self, operand: Tensor, linear: Affine) -> Tensor:
        weight, bias = linear
        if self._dtype == torch.bfloat16:
            return super().multiply(operand, linear)
        product: Tensor = Product.apply(operand, weight, self._product)
        return product if bias is None else product.add_(bias)

    def prepare_view(self, view: View) -> Any:
        return view

    def attend(
        self, product: Tensor, memory: Any, view: Any, stack: Stack, scale: float, distances: Distances
    ) -> Tensor:
        queries = product[:, : stack.heads * stack.head_size].unflatten(1, (stack.heads, -1)).transpose(0, 1)
        terms = distance_terms(queries, distances, scale)
        mixed: Tensor = Attend.apply(
            product,
            None if memory[0] is product else memory[0],
            None if terms is None else terms.float().contiguous(),
            view,
            stack,
            scale,
            self._dropout(self._attention_dropout, stack.heads, len(product)),
        )
        return mixed

    def loss(self, logits: Tensor, gold: Array, weights: Array) -> tuple[Tensor, Tensor]:
        smoothing, words = self._settings.label_smoothing, int(self._words(logits))
        losses = kernels.cross_entropy(as_array(logits), gold, weights, smoothing, words)
        return logits.detach(), torch.from_numpy(losses)
