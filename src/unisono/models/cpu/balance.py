"""Prepare a model for int8 without changing what it computes."""

import torch
from torch import Tensor

from unisono.models.spec import Spec


def balance_output(spec: Spec, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Give every input of the output layer weights of one size, and move the difference into the norm before it.

    In T5, a few large states meet tiny weights there. They would use up the 256 levels, and be most of the error.
    """
    norm = "decoder.final_norm" if spec.pre_norm else f"decoder.{spec.decoder.layers - 1}.ffn.norm"
    output = weights["output.weight"]
    sizes = torch.linalg.vector_norm(output[:: 1 + len(output) // 4096], dim=0)
    sizes = (sizes / sizes.mean()).nan_to_num(1).clamp(min=1e-3)
    scaled = {name: weights[name] * sizes for name in (f"{norm}.weight", f"{norm}.bias") if name in weights}
    return weights | scaled | {"output.weight": output / sizes}
