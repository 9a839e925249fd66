"""The type in which training multiplies matrices. Weights stay in float32."""

from collections.abc import Callable

import torch
from torch import Tensor

from unisono.errors import UnisonoError
from unisono.models.cpu import products
from unisono.training.cpu import int16

Multiply = Callable[[Tensor, Tensor], Tensor]


def choose_type(precision: str, device: torch.device, only_muon: bool) -> torch.dtype:
    """bfloat16 has float32's range, and int16 is scaled by row, so the loss needs no scaling.

    int16 loses a row's small values beside huge ones. Adam can grow those, as in T5, so it is the default only for a
    model that is trained with `only_muon`.
    """
    if precision not in ("auto", "float32", "bfloat16", "int16"):
        raise UnisonoError(f"Training cannot use the precision {precision!r}. Choose auto, float32, bfloat16 or int16.")
    has_avx2 = device.type == "cpu" and products.available()
    if precision == "int16" and not has_avx2:
        raise UnisonoError("The precision int16 needs a CPU with AVX2.")
    if precision != "auto":
        return getattr(torch, precision)  # type: ignore[no-any-return]
    if torch.cuda.is_bf16_supported(False) if device.type == "cuda" else products.has_native_bfloat16():
        return torch.bfloat16
    # AVX-512 multiplies float32 as fast as AVX2 does int16.
    return (
        torch.int16 if only_muon and has_avx2 and torch.backends.cpu.get_cpu_capability() == "AVX2" else torch.float32
    )


def arithmetic(dtype: torch.dtype) -> tuple[torch.dtype, Multiply]:
    """The type in which operands are kept, and their product."""
    return (torch.float32, int16.multiply) if dtype == torch.int16 else (dtype, products.multiply)
