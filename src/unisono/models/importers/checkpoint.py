"""What an importer returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from unisono.errors import UnisonoError
from unisono.models.spec import Activation, Spec
from unisono.models.vocabulary import Vocabulary

Config = dict[str, Any]
Weights = dict[str, Tensor]
_ACTIVATIONS: dict[str, Activation] = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


@dataclass(frozen=True)
class Checkpoint:
    spec: Spec
    rename: Callable[[Weights], Weights]  # from the checkpoint's tensors to ours
    encode_source: Callable[[str], list[int]]  # with the prompt, language tokens and end token
    target: Vocabulary
    start: Sequence[int]  # fed to the decoder before it may choose
    end: int
    languages: tuple[str | None, str | None] = (None, None)  # of a model that knows only one direction
    source: Vocabulary | None = None  # where it differs from the target's


def activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise UnisonoError(f"its activation {name!r} is none of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]


def end_token(config: Config) -> int:
    ends = config["eos_token_id"]
    return int(ends[0] if isinstance(ends, list) else ends)
