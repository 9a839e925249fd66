"""What an importer returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from unisono.errors import UnisonoError
from unisono.models.spec import Activation, Spec, check_shapes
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

    def check(self, weights: Weights) -> None:
        """Of our names. The kernels trust token numbers as they do sizes."""
        check_shapes(self.spec, weights)
        sides = {"encoder": (self.source or self.target, []), "decoder": (self.target, [*self.start, self.end])}
        for side, (vocabulary, more) in sides.items():
            tokens = [*vocabulary.numbers.values(), *more]
            if {*map(type, tokens)} != {int} or not 0 <= min(tokens) <= max(tokens) < len(weights[f"{side}.embedding"]):
                raise UnisonoError("its vocabulary or its special tokens do not fit its weights")
        if self.end not in self.target.numbers.values():
            raise UnisonoError("its end token is not in its vocabulary")


def activation(name: str) -> Activation:
    if name not in _ACTIVATIONS:
        raise UnisonoError(f"its activation {name!r} is none of {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]


def end_token(config: Config) -> int:
    ends = config["eos_token_id"]
    return int(ends[0] if isinstance(ends, list) else ends)
