"""The kernels as functions that PyTorch can differentiate."""

# mypy: disable-error-code="arg-type, call-arg"
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.autograd import Function

from unisono.models.cpu.products import as_array
from unisono.models.cpu.simd import LANES
from unisono.models.operations import View
from unisono.models.spec import Spec, Stack
from unisono.native import Array
from unisono.training.cpu import attention, kernels
from unisono.training.precision import Multiply

_NO_TERMS = np.empty((0, 0, 0), np.float32)


class Dropout(NamedTuple):
    noise: Array
    offsets: Array


class Product(Function):
    """`operand @ weight.T`"""

    @staticmethod
    def forward(context: Any, operand: Tensor, weight: Tensor, multiply: Multiply) -> Tensor:
        context.save_for_backward(operand, weight)
        context.multiply = multiply
        return multiply(operand, weight.T)

    @staticmethod
    def backward(context: Any, d_product: Tensor) -> tuple[Tensor, Tensor, None]:
        operand, weight = context.saved_tensors
        return context.multiply(d_product, weight), context.multiply(d_product.T, operand), None


class AddNorm(Function):
    """The states, and their gradient, are changed in place. Nothing else holds either, and they stay in the cache."""

    @staticmethod
    def forward(
        context: Any,
        states: Tensor,
        update: Tensor,
        gain: Tensor,
        bias: Tensor,
        dropout: Dropout,
        replace: bool,
        spec: Spec,
    ) -> tuple[Tensor, Tensor]:
        operand, units = (torch.empty_like(states, dtype=update.dtype) for _ in range(2))
        inverses = kernels.add_norm(
            *map(as_array, (states, update)),
            *dropout,
            *map(as_array, (gain, bias)),
            spec.centred_norm,
            spec.epsilon,
            replace,
            *map(as_array, (operand, units)),
        )
        context.mark_dirty(states)
        context.kept = as_array(units), inverses, *dropout, as_array(gain), spec.centred_norm, replace
        context.update_shape = update.shape
        return states, operand

    @staticmethod
    def backward(context: Any, d_states: Tensor, d_operand: Tensor) -> tuple[Tensor | None, ...]:
        d_states, d_update = d_states.contiguous(), d_operand.new_empty(context.update_shape)
        d_norm = kernels.add_norm_backward(as_array(d_states), as_array(d_operand), *context.kept, as_array(d_update))
        return d_states, d_update, *torch.from_numpy(d_norm), None, None, None


class Attend(Function):
    """Without a `memory`, the product holds its own keys and values."""

    @staticmethod
    def forward(
        context: Any,
        product: Tensor,
        memory: Tensor | None,
        terms: Tensor | None,
        view: View,
        stack: Stack,
        scale: float,
        dropout: Dropout,
    ) -> Tensor:
        mixed = product.new_zeros(len(product), stack.heads * stack.head_size)
        chances = np.empty((stack.heads, len(product), -(-view.key_rows.shape[1] // LANES) * LANES), np.float32)
        inputs = as_array(product), as_array(product if memory is None else memory), *view, scale
        attention.attend(*inputs, _NO_TERMS if terms is None else as_array(terms), *dropout, chances, as_array(mixed))
        context.save_for_backward(product, memory, terms)
        context.kept = *inputs, *dropout, chances
        return mixed

    @staticmethod
    def backward(context: Any, d_mixed: Tensor) -> tuple[Tensor | None, ...]:
        d_product, d_memory, d_terms = (None if own is None else torch.zeros_like(own) for own in context.saved_tensors)
        assert d_product is not None
        attention.attend_backward(
            *context.kept,
            *map(as_array, (d_mixed, d_product, d_product if d_memory is None else d_memory)),
            _NO_TERMS if d_terms is None else as_array(d_terms),
        )
        return d_product, d_memory, d_terms, None, None, None, None
