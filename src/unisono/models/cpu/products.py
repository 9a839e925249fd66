"""Matrix products with prepacked weights. Every call into oneDNN is here."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from unisono.models.cpu import kernels
from unisono.models.cpu.simd import LANES, aligned
from unisono.native import Array

NEVER = -1e30  # the logit of a column that only pads
_USUAL_ROWS = 128  # oneDNN lays weights out for this; they then serve any number
_NO_ZERO_POINT = torch.zeros(1, dtype=torch.long)


def available() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.cpu.get_capabilities().get("avx2"))


def has_bfloat16() -> bool:
    return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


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


class Linear:
    """`columns` [2, outputs] holds what `kernels.read` needs. Outputs are padded to whole vectors."""

    def __init__(self, weight: Tensor, bias: Tensor | None, precision: str) -> None:
        self.outputs, inputs = weight.shape
        padded = -(-self.outputs // LANES) * LANES
        self.columns = aligned(2 * padded, np.float32).reshape(2, padded)
        self.columns[0] = 0
        self.columns[1, : self.outputs], self.columns[1, self.outputs :] = (
            0 if bias is None else bias.numpy(),
            NEVER,
        )
        self._scales = None
        if precision == "int8":
            quantized, scales = np.zeros((padded, inputs), np.int8), np.ones(padded, np.float32)
            kernels.quantize(weight.contiguous().numpy(), int8_limit(), quantized, scales, self.columns[0])
            self._packed, self._scales = _pack_int8(torch.from_numpy(quantized)), torch.from_numpy(scales)
        else:
            weight = torch.nn.functional.pad(weight.to(getattr(torch, precision)), (0, 0, 0, padded - self.outputs))
            self._packed = torch.ops.mkldnn._reorder_linear_weight(weight, _USUAL_ROWS)

    def __call__(self, values: Array) -> Array:
        operand = torch.from_numpy(values)
        if self._scales is not None:
            return _multiply_int8(operand, self._packed, self._scales).numpy()
        halved = values.dtype == np.uint16  # NumPy has no bfloat16
        operand = operand.view(torch.bfloat16) if halved else operand
        product: Tensor = torch.ops.mkldnn._linear_pointwise.default(operand, self._packed, None, "none", [], "")
        return (product.view(torch.uint16) if halved else product).numpy()
