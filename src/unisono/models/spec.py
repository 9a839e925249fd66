"""What tells one Transformer from another, and how its weights are named.

Under `encoder.` and `decoder.`, where a name in brackets is optional and a linear map or a norm has a
`.weight` and maybe a `.bias`:

    embedding  [positions]  [distance_bias]  [embedding_norm]  [final_norm]
    N.self.{norm,qkv,out,[distance_keys]}   N.ffn.{norm,up,down}   and in the decoder N.cross.{norm,q,kv,out}

`output` maps the decoder's states to logits. A gated `up` holds the gate's rows first. The two tables by
distance have a row for each key position less query position, from -reach to reach. T5's is added to the scores,
and Shaw's (2018) to every head's keys.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from unisono.errors import UnisonoError

Activation = Literal["relu", "gelu", "gelu_tanh", "silu"]


_LARGEST = {
    "width": 16_384,
    "max_positions": 16_384,
    "layers": 256,
    "heads": 512,
    "head_size": 8192,
    "feed_forward": 1 << 17,
}


@dataclass(frozen=True)
class Stack:
    layers: int
    heads: int
    head_size: int
    feed_forward: int


@dataclass(frozen=True)
class Spec:
    width: int
    encoder: Stack
    decoder: Stack
    max_positions: int
    activation: Activation = "relu"
    gated: bool = False
    pre_norm: bool = False
    centred_norm: bool = True  # layer norm; else root-mean-square norm
    epsilon: float = 1e-5
    embedding_scale: float = 1.0
    scaled_attention: bool = True

    def __post_init__(self) -> None:
        sizes = [("width", self.width), ("max_positions", self.max_positions)]
        for name, size in [*sizes, *vars(self.encoder).items(), *vars(self.decoder).items()]:
            least = 8 if name == "max_positions" else 1  # room for tags, a word and the end
            if type(size) is not int or not least <= size <= _LARGEST[name]:
                raise UnisonoError(
                    f"its {name} must be a whole number from {least} to {_LARGEST[name]:,}, not {size!r}"
                )
        for name, most in ("epsilon", 1), ("embedding_scale", _LARGEST["width"]):
            if not 0 < getattr(self, name) <= most:
                raise UnisonoError(f"its {name} must be above 0 and at most {most:,}, not {getattr(self, name)!r}")


def check_shapes(spec: Spec, weights: Mapping[str, Tensor]) -> None:
    """The CPU kernels trust the spec's sizes, so weights that differ from them must not get that far."""
    for name, tensor in weights.items():
        stack, width = spec.encoder if name.startswith("encoder") else spec.decoder, spec.width
        inner, hidden = stack.heads * stack.head_size, stack.feed_forward
        shapes = {
            "q": (inner, width),
            "kv": (2 * inner, width),
            "qkv": (3 * inner, width),
            "out": (width, inner),
            "up": (hidden << spec.gated, width),
            "down": (width, hidden),
            "embedding": (len(tensor), width),
            "output": (len(weights["decoder.embedding"]), width),
            "positions": (spec.max_positions, width),
            "distance_bias": (len(tensor) | 1, stack.heads),
            "distance_keys": (len(tensor) | 1, stack.head_size),
        }
        expected = shapes.get(name.removesuffix(".weight").removesuffix(".bias").split(".")[-1], (width,))
        if tensor.shape != (expected[:1] if name.endswith(".bias") else expected):
            raise UnisonoError(f"its config.json does not fit its weights: {name} has shape {list(tensor.shape)}")
