"""The Transformer's operations on the CPU kernels, in int8, bfloat16 or float32."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from unisono.errors import UnisonoError
from unisono.models.cpu import kernels
from unisono.models.cpu.allocator import Arena
from unisono.models.cpu.products import Linear, has_own_int8
from unisono.models.cpu.simd import LANES, aligned
from unisono.models.operations import Distances, View
from unisono.models.spec import Spec, Stack
from unisono.native import Array

_NOTHING = np.empty((0, 0), np.float32)
_OPERAND_TYPES = {"int8": np.uint8, "bfloat16": np.uint16, "float32": np.float32}


class Operand(NamedTuple):
    values: Array  # [rows and some padding, width]
    ranges: Array  # [rows, 2] see `kernels`


class Product(NamedTuple):
    raw: Array  # [rows and some padding, outputs]
    ranges: Array  # [rows, 2] the operand's
    columns: Array  # [2, outputs] the linear map's


def supports(spec: Spec) -> bool:
    """Whether every size is a whole number of vectors, as in every published model."""
    sizes = [size for stack in (spec.encoder, spec.decoder) for size in (stack.head_size, stack.feed_forward)]
    return not any(size % LANES for size in (spec.width, *sizes))


class CpuOperations:
    def __init__(self, precision: str) -> None:
        self._precision, self._operand_type = precision, _OPERAND_TYPES[precision]
        self._arena, self._any_rows = Arena(), precision == "int8" and has_own_int8()
        # Attention waits on memory, so beside int8 products its keys and values are bfloat16.
        self._stored_type = np.float32 if precision == "float32" else np.uint16
        self._no_product = Product(
            np.empty((0, 0), np.uint16) if precision == "bfloat16" else _NOTHING, _NOTHING, _NOTHING
        )

    def table(self, weight: Tensor) -> Array:
        table = np.empty(weight.shape, self._stored_type)
        kernels.convert(weight.contiguous().numpy(), table)
        return table

    def distance_bias(self, weight: Tensor) -> Array:
        return np.pad(weight.numpy(), ((0, 0), (0, -weight.shape[1] % LANES)))

    def distance_keys(self, weight: Tensor, heads: int) -> Array:
        return weight.repeat(1, heads).numpy()

    def linear(self, weight: Tensor, bias: Tensor | None) -> Linear:
        return Linear(weight, bias, self._precision, self._arena)

    def norm(self, gain: Tensor, bias: Tensor | None) -> Array:
        return torch.stack([gain, torch.zeros_like(gain) if bias is None else bias]).numpy()

    def _operand(self, rows: int, width: int) -> Operand:
        # oneDNN generates code for each new number of rows, so it gets only some numbers.
        grain = 1 if self._any_rows else 1 << max(0, rows.bit_length() - 4)
        values = np.empty((-(-rows // grain) * grain, width), self._operand_type)
        if len(values) > rows:
            values[rows:] = 0
        return Operand(values, np.empty((rows, 2), np.float32))

    def embed(self, words: Array, tokens: Array, scale: float, places: Array | None, positions: Array) -> Array:
        if tokens.max() >= len(words):  # the kernels check no bounds
            raise UnisonoError("A model's tokenizer has more tokens than its weights. They do not belong together.")
        states = np.zeros((len(tokens), words.shape[1]), np.float32)
        kernels.look_up(words, tokens, scale, states)
        if places is not None:
            kernels.look_up(places, positions, 1.0, states)
        return states

    def add_norm(
        self, states: Array, update: Product | None, norm: Array | None, replace: bool, spec: Spec
    ) -> tuple[Array, Operand]:
        operand, norm = self._operand(*states.shape), _NOTHING if norm is None else norm
        kernels.add_norm(
            states, *(update or self._no_product), norm, spec.centred_norm, spec.epsilon, replace, *operand
        )
        return states, operand

    def multiply(self, operand: Operand, linear: Linear) -> Product:
        return Product(linear.multiply(operand.values), operand.ranges, linear.columns)

    def activate(self, product: Product, spec: Spec) -> Operand:
        operand = self._operand(len(product.ranges), product.raw.shape[1] >> spec.gated)
        kernels.activate(*product, kernels.ACTIVATIONS.index(spec.activation), *operand)
        return operand

    def memory(self, rows: int, stack: Stack) -> Array:
        width = 2 * stack.heads * stack.head_size
        memory: Array = aligned(rows * width, self._stored_type).reshape(rows, width)
        return memory

    def remember(self, product: Product, memory: Array, first_row: int) -> None:
        kernels.finish(*product, product.raw.shape[1] - memory.shape[1], memory, first_row)

    def prepare_view(self, view: View) -> View:
        return view

    def attend(
        self, product: Product, memory: Array, view: View, stack: Stack, scale: float, distances: Distances
    ) -> Operand:
        operand = self._operand(len(product.ranges), memory.shape[1] // 2)
        bias, keys = (_NOTHING if table is None else table for table in distances)
        kernels.attend(*product, memory, *view, stack.heads, scale, bias, keys, *operand)
        return operand

    def logits(self, product: Product) -> Tensor:
        logits = np.empty((len(product.ranges), product.raw.shape[1]), np.float32)
        kernels.finish(*product, 0, logits, 0)
        return torch.from_numpy(logits)
