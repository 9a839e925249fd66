"""Matrix products, most with prepacked weights. Every call into oneDNN is here."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor

from unisono.models.cpu import kernels, vnni
from unisono.models.cpu.allocator import Arena
from unisono.models.cpu.simd import LANES, aligned
from unisono.native import Array

NEVER = -1e30  # the logit of a column that only pads
_USUAL_ROWS = 128  # oneDNN lays weights out for this; they then serve any number
_NO_ZERO_POINT = torch.zeros(1, dtype=torch.long)


@cache
def available() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"))


def has_bfloat16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


def has_native_bfloat16() -> bool:
    """Other CPUs with AVX-512 only emulate it, more slowly than float32."""
    return available() and has_bfloat16() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def as_array(tensor: Tensor) -> Array:
    """For the kernels. NumPy has no bfloat16, so uint16 holds it."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def multiply(left: Tensor, right: Tensor) -> Tensor:
    """`left @ right`. PyTorch gives float32 to MKL, which has less than half of oneDNN's speed on AMD's CPUs."""
    if left.dtype == torch.float32 and left.is_cpu and available():
        return _multiply_floats(left, right.T)
    return left @ right


def _multiply_floats(values: Tensor, weight: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise.default(values, weight, None, "none", [], "")
    return product


def _pack_int8(weight: Tensor) -> Tensor:
    packed: Tensor = torch.ops.onednn.qlinear_prepack(weight, [_USUAL_ROWS, weight.shape[1]])
    return packed


def _multiply_int8(values: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    product: Tensor = torch.ops.onednn.qlinear_pointwise.default(
        values, 1.0, 0, packed, scales, _NO_ZERO_POINT, None, 1.0, 0, torch.float32, "none", [], ""
    )
    return product


@cache
def int8_limit() -> int:
    """The largest weight that is safe. Without VNNI, pairs of products are summed in 16 bits and can overflow.

    Trying it is surer than the CPU's flags, which ONEDNN_MAX_CPU_ISA overrides.
    """
    weight, values = torch.full((64, 64), 127, dtype=torch.int8), torch.full((8, 64), 255, dtype=torch.uint8)
    return 127 if (_multiply_int8(values, _pack_int8(weight), torch.ones(64)) == 64 * 127 * 255).all() else 63


@cache
def has_own_int8() -> bool:
    """A cap on oneDNN's instructions holds for our kernel too."""
    return int8_limit() == 127 and vnni.usable()


class Linear:
    """`columns` [2, outputs] holds what `kernels.read` needs. Outputs are padded to whole vectors."""

    def __init__(self, weight: Tensor, bias: Tensor | None, precision: str, arena: Arena) -> None:
        outputs, inputs = weight.shape
        padded = -(-outputs // LANES) * LANES
        self.columns = aligned(2 * padded, np.float32).reshape(2, padded)
        self.columns[0], self.columns[1, outputs:] = 0, NEVER
        self.columns[1, :outputs] = 0 if bias is None else bias.numpy()
        self.multiply: Callable[[Array], Array]
        if precision == "int8":
            quantized, scales = np.zeros((padded, inputs), np.int8), np.ones(padded, np.float32)
            kernels.quantize(weight.contiguous().numpy(), int8_limit(), quantized, scales, self.columns[0])
            self.multiply = _int8_product(quantized, scales, arena)
        else:
            dtype = getattr(torch, precision)
            weight = torch.nn.functional.pad(weight.to(dtype), (0, 0, 0, padded - outputs))
            packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)
            self.multiply = lambda values: as_array(_multiply_floats(torch.from_numpy(values).view(dtype), packed))


def _int8_product(weight: Array, scales: Array, arena: Arena) -> Callable[[Array], Array]:
    if has_own_int8():
        panels = arena.copy(vnni.pack(weight))
        return lambda values: vnni.multiply(values, panels, scales)
    packed, factors = _pack_int8(torch.from_numpy(weight)), torch.from_numpy(scales)
    return lambda values: _multiply_int8(torch.from_numpy(values), packed, factors).numpy()
