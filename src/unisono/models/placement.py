"""Choose the operations for a device and a precision."""

import logging

import torch

from unisono.errors import UnisonoError
from unisono.models.cpu import products
from unisono.models.cpu.operations import CpuOperations, supports
from unisono.models.operations import Operations
from unisono.models.spec import Spec
from unisono.models.torch_operations import TorchOperations

PRECISIONS = ("auto", "float32", "bfloat16", "int8")


def parse_devices(names: str) -> list[torch.device]:
    """`auto` is every GPU, or else the CPU."""
    gpus = torch.cuda.device_count() if names != "cpu" else 0
    if names == "auto":
        return [torch.device("cuda", number) for number in range(gpus)] or [torch.device("cpu")]
    try:
        devices = [torch.device(name.strip().lower()) for name in names.split(",")]
    except RuntimeError:
        raise UnisonoError(f"Unknown device {names!r}. Try cpu, cuda, or a list such as cuda:0,cuda:1.") from None
    for device in devices:
        if device.type != "cpu" and not (device.type == "cuda" and (device.index or 0) < gpus):
            raise UnisonoError(f"There is no device {device} here: PyTorch sees {gpus} GPUs. Try --device cpu.")
    if len({device.type for device in devices}) > 1:
        raise UnisonoError("Give either the CPU or GPUs as devices, not both.")
    return devices


def choose_precision(precision: str, device: torch.device) -> str:
    if precision not in PRECISIONS:
        raise UnisonoError(f"Unknown precision {precision!r}. Choose from {', '.join(PRECISIONS)}.")
    fast_cpu = device.type == "cpu" and products.available()
    if precision == "int8" and not fast_cpu:
        raise UnisonoError("int8 needs an x86 CPU with AVX2. Use --precision auto.")
    if precision != "auto":
        return precision
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "int8" if fast_cpu else "float32"


def float_type(precision: str) -> torch.dtype:
    return torch.bfloat16 if precision == "bfloat16" else torch.float32


def operations_for(spec: Spec, device: torch.device, precision: str) -> Operations:
    if device.type == "cpu" and products.available() and (precision != "bfloat16" or products.has_bfloat16()):
        if supports(spec):
            return CpuOperations(precision)
        logging.getLogger("unisono").info("A model's sizes are not multiples of 16, so it runs in plain PyTorch.")
    return TorchOperations(device, float_type(precision))
