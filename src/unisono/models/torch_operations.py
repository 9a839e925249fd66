"""The Transformer's operations in plain PyTorch, for GPUs and for what the fast CPU path cannot take."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unisono.models.operations import Distances, View
from unisono.models.spec import Spec, Stack
from unisono.native import Array

_ACTIVATIONS = {
    "relu": functional.relu,
    "gelu": functional.gelu,
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "silu": functional.silu,
}
Affine = tuple[Tensor, Tensor | None]


class _PaddedView(NamedTuple):
    query_rows: Tensor  # [groups, queries]
    key_rows: Tensor  # [groups, keys]
    visible: Tensor  # [groups, 1, queries, keys]
    distances: Tensor  # [groups, queries, keys]
    unpadded: Tensor  # [rows] places in the flattened [groups, queries]


def distance_terms(queries: Tensor, distances: Distances, scale: float) -> Tensor | None:
    """What each distance adds to a score: [..., heads, queries, distances] from [..., heads, queries, head size]."""
    terms: Tensor | None = None
    if distances.keys is not None:
        terms = queries @ (distances.keys.T * scale)
    elif distances.bias is not None:
        terms = distances.bias.T[:, None].expand(*queries.shape[:-1], -1)
    return terms


class TorchOperations:
    """Products are in `dtype`. States stay in float32, since T5's outgrow the precision of anything less."""

    _attention_dropout = 0.0

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self._dtype = device, dtype

    def _send(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device, torch.long, non_blocking=True)

    def table(self, weight: Tensor) -> Tensor:
        return weight.to(self.device, self._dtype, copy=True)

    distance_bias = table

    def distance_keys(self, weight: Tensor, heads: int) -> Tensor:
        return self.table(weight)

    def linear(self, weight: Tensor, bias: Tensor | None) -> Affine:
        return self.table(weight), None if bias is None else self.table(bias)

    def norm(self, gain: Tensor, bias: Tensor | None) -> Affine:
        return gain.to(self.device, copy=True), None if bias is None else bias.to(self.device, copy=True)

    def embed(self, words: Tensor, tokens: Array, scale: float, places: Tensor | None, positions: Array) -> Tensor:
        states = functional.embedding(self._send(tokens), words).float() * scale
        return states if places is None else states + places[self._send(positions)]

    def add_norm(
        self, states: Tensor, update: Tensor | None, norm: Affine | None, replace: bool, spec: Spec
    ) -> tuple[Tensor, Tensor]:
        normed = states = states if update is None else states + update
        if norm and spec.centred_norm:
            normed = functional.layer_norm(states, [spec.width], *norm, spec.epsilon)
        elif norm:
            normed = functional.rms_norm(states, [spec.width], norm[0], spec.epsilon)
        return normed if replace else states, normed.to(self._dtype)

    def multiply(self, operand: Tensor, linear: Affine) -> Tensor:
        return functional.linear(operand.to(self.device), *linear)

    def activate(self, product: Tensor, spec: Spec) -> Tensor:
        parts = product.chunk(1 + spec.gated, dim=-1)
        activated: Tensor = _ACTIVATIONS[spec.activation](parts[0])  # type: ignore[operator]
        return activated * parts[1] if spec.gated else activated

    def memory(self, rows: int, stack: Stack) -> Tensor:
        return torch.empty(rows, 2 * stack.heads * stack.head_size, dtype=self._dtype, device=self.device)

    def remember(self, product: Tensor, memory: Tensor, first_row: int) -> None:
        memory[first_row : first_row + len(product)] = product[:, -memory.shape[1] :]

    def prepare_view(self, view: View) -> _PaddedView:
        sizes = np.diff(view.bounds)[:, None]
        steps = np.arange(sizes.max())
        query_rows = self._send(view.bounds[:-1, None] + np.minimum(steps, sizes - 1))  # padding repeats the last
        keys = torch.arange(view.key_rows.shape[1], device=self.device)
        visible = keys < self._send(view.key_counts)[query_rows, None]
        distances = keys - self._send(view.positions)[query_rows, None]
        unpadded = self._send(np.flatnonzero(steps < sizes))
        return _PaddedView(query_rows, self._send(view.key_rows), visible[:, None], distances, unpadded)

    def attend(
        self, product: Tensor, memory: Tensor, view: _PaddedView, stack: Stack, scale: float, distances: Distances
    ) -> Tensor:
        parts = product[:, : memory.shape[1] // 2][view.query_rows], *memory[view.key_rows].chunk(2, dim=-1)
        # Each is [groups, heads, queries or keys, head size].
        queries, keys, values = (part.unflatten(-1, (stack.heads, -1)).transpose(1, 2) for part in parts)
        mask = view.visible
        if (terms := distance_terms(queries, distances, scale)) is not None:
            reach = terms.shape[-1] // 2
            places = (view.distances.clamp(-reach, reach) + reach)[:, None].expand(-1, stack.heads, -1, -1)
            mask = terms.gather(3, places).masked_fill(~mask, -torch.inf)
        mixed = functional.scaled_dot_product_attention(
            queries, keys, values, mask.contiguous(), self._attention_dropout, scale=scale
        )
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1)[view.unpadded]

    def logits(self, product: Tensor) -> Tensor:
        return product.float()
