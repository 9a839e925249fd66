"""The Transformer's operations for training: with dropout, and with nothing overwritten that a gradient needs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from unisono.models.cpu.products import NEVER
from unisono.models.operations import Distances
from unisono.models.spec import Spec, Stack
from unisono.models.torch_operations import Affine, TorchOperations
from unisono.native import Array
from unisono.training.precision import arithmetic
from unisono.training.settings import Settings


class TrainingOperations(TorchOperations):
    """For one pass. Weights stay in float32, and products cast them to `dtype` as they go."""

    def __init__(self, device: torch.device, dtype: torch.dtype, settings: Settings, seed: int) -> None:
        stored, self._product = arithmetic(dtype)
        super().__init__(device, stored)
        self._settings, self._attention_dropout = settings, settings.attention_dropout
        self._seed(seed)

    def _seed(self, seed: int) -> None:
        torch.manual_seed(seed)

    def _drop(self, values: Tensor, rate: float) -> Tensor:
        return functional.dropout(values, rate)

    def table(self, weight: Tensor) -> Tensor:
        return weight.to(self.device)

    def distance_bias(self, weight: Tensor) -> Tensor:
        return weight.to(self._dtype)

    def distance_keys(self, weight: Tensor, heads: int) -> Tensor:
        return weight.to(self._dtype)

    def linear(self, weight: Tensor, bias: Tensor | None) -> Affine:
        return weight.to(self._dtype), None if bias is None else bias.to(self.device, self._dtype)

    def norm(self, gain: Tensor, bias: Tensor | None) -> Affine:
        return gain, bias

    def embed(self, words: Tensor, tokens: Array, scale: float, places: Tensor | None, positions: Array) -> Tensor:
        return self._drop(super().embed(words, tokens, scale, places, positions), self._settings.dropout)

    def add_norm(
        self, states: Tensor, update: Tensor | None, norm: Affine | None, replace: bool, spec: Spec
    ) -> tuple[Tensor, Tensor]:
        update = None if update is None else self._drop(update, self._settings.dropout)
        return super().add_norm(states, update, norm, replace, spec)

    def activate(self, product: Tensor, spec: Spec) -> Tensor:
        return self._drop(super().activate(product, spec), self._settings.activation_dropout)

    def memory(self, rows: int, stack: Stack) -> Any:
        """Holds the product itself, as all tokens come at once."""
        return []

    def remember(self, product: Tensor, memory: Any, first_row: int) -> None:
        memory[:] = [product]

    def attend(
        self, product: Tensor, memory: Any, view: Any, stack: Stack, scale: float, distances: Distances
    ) -> Tensor:
        return super().attend(
            product, memory[0][:, -2 * stack.heads * stack.head_size :], view, stack, scale, distances
        )

    def logits(self, product: Tensor) -> Tensor:
        return product

    def _words(self, logits: Tensor) -> Tensor:
        """How many columns are tokens, and not padding."""
        return (logits[0] > NEVER / 2).sum()

    def loss(self, logits: Tensor, gold: Array, weights: Array) -> tuple[Tensor, Tensor]:
        """The gradient of the rows' weighted, smoothed cross-entropy, and [rows] the plain cross-entropy."""
        smoothing, places = self._settings.label_smoothing, self._send(gold)[:, None]
        scores = logits.detach().log_softmax(-1, dtype=torch.float32)
        losses = -scores.gather(1, places)
        gradient = scores.exp_().sub_(smoothing / self._words(logits))
        gradient.scatter_add_(1, places, torch.full_like(losses, smoothing - 1))
        return gradient.mul_(torch.from_numpy(weights).to(self.device)[:, None]).to(logits.dtype), losses[:, 0]
