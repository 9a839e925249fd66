"""The few operations that the Transformer is written in. `torch_operations` and `cpu` each implement them.

Activations are matrices with a row for each token and no padding. An implementation chooses its own forms:
*states* are the residual stream, an *operand* is ready to be multiplied, and a *product* is the result.
"""

from typing import Any, NamedTuple, Protocol

from torch import Tensor

from unisono.models.spec import Spec, Stack
from unisono.native import Array


class View(NamedTuple):
    """Which rows of a memory each query row attends to. Queries come in groups that share a list of keys."""

    key_rows: Array  # [groups, keys] int32
    bounds: Array  # [groups + 1] int64; group g has the queries from bounds[g] up to bounds[g + 1]
    key_counts: Array  # [queries] int32; a query sees this many keys from the start of its group's list
    positions: Array  # [queries] int32, counted as its keys are


class Distances(NamedTuple):
    """A block's prepared tables of relative positions."""

    bias: Any = None
    keys: Any = None


class Operations(Protocol):
    # Preparing weights, once.
    def table(self, weight: Tensor) -> Any: ...
    def distance_bias(self, weight: Tensor) -> Any: ...
    def distance_keys(self, weight: Tensor, heads: int) -> Any: ...
    def linear(self, weight: Tensor, bias: Tensor | None) -> Any: ...
    def norm(self, gain: Tensor, bias: Tensor | None) -> Any: ...

    def embed(self, words: Any, tokens: Array, scale: float, places: Any | None, positions: Array) -> Any:
        """States: each token's scaled row of the table `words`, plus its position's row of `places`."""

    def add_norm(self, states: Any, update: Any | None, norm: Any | None, replace: bool, spec: Spec) -> tuple[Any, Any]:
        """Add a product to the states and normalise them. Returns the states, normalised too if `replace`, and
        an operand. The states may be changed in place."""

    def multiply(self, operand: Any, linear: Any) -> Any: ...

    def activate(self, product: Any, spec: Spec) -> Any:
        """An operand."""

    def memory(self, rows: int, stack: Stack) -> Any:
        """An array [rows, keys and values]."""

    def remember(self, product: Any, memory: Any, first_row: int) -> None:
        """Store the keys and values, which are a product's last columns."""

    def prepare_view(self, view: View) -> Any: ...

    def attend(self, product: Any, memory: Any, view: Any, stack: Stack, scale: float, distances: Distances) -> Any:
        """An operand. The queries are the product's first columns."""

    def logits(self, product: Any) -> Tensor:
        """[rows, columns] float32."""
