"""The Transformer, for every model family and every device."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from unisono.metrics.ngrams import bounds_of
from unisono.models.operations import Distances, Operations, View
from unisono.models.spec import Spec, Stack
from unisono.native import Array


class Tokens(NamedTuple):
    """Sentences end to end."""

    ids: Array  # [tokens]
    positions: Array  # [tokens]
    bounds: Array  # [sentences + 1]

    @classmethod
    def pack(cls, sentences: Sequence[Sequence[int]]) -> "Tokens":
        bounds = bounds_of(map(len, sentences))
        positions = np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))
        return cls(np.concatenate(sentences).astype(np.int32), positions.astype(np.int32), bounds)

    def view(self, sentences: Array, bounds: Array, positions: Array) -> View:
        """These tokens as keys. The queries from `bounds[g]` up to `bounds[g + 1]` see all of `sentences[g]`."""
        lengths = np.diff(self.bounds)[sentences]
        key_rows = self.bounds[sentences, None] + np.minimum(np.arange(lengths.max()), lengths[:, None] - 1)
        return View(key_rows.astype(np.int32), bounds, np.repeat(lengths, np.diff(bounds)).astype(np.int32), positions)

    def own_view(self, causal: bool) -> View:
        view = self.view(np.arange(len(self.bounds) - 1), self.bounds, self.positions)
        return view._replace(key_counts=self.positions + np.int32(1)) if causal else view


class Context(NamedTuple):
    """What the attention blocks of one kind look at."""

    memories: Sequence[Any]  # by layer
    view: View
    first_row: int = 0  # where new keys and values are stored


class _Block(NamedTuple):
    kind: str
    layer: int
    inward: Any
    outward: Any
    norm_after: Any  # its own norm in a post-norm model, else the next block's
    distances: Distances


class _Side:
    """The encoder or the decoder."""

    def __init__(
        self, spec: Spec, stack: Stack, side: str, weights: Mapping[str, Tensor], operations: Operations
    ) -> None:
        self._spec, self._stack, self._operations = spec, stack, operations

        def optional(prepare: Any, name: str) -> Any:
            return prepare(weights[f"{side}.{name}"]) if f"{side}.{name}" in weights else None

        def norm(name: str) -> Any:
            return optional(lambda gain: operations.norm(gain, weights.get(f"{side}.{name}.bias")), f"{name}.weight")

        def linear(name: str) -> Any:
            return operations.linear(weights[f"{side}.{name}.weight"], weights.get(f"{side}.{name}.bias"))

        self._places = optional(operations.table, "positions")
        distance_bias = optional(operations.distance_bias, "distance_bias")
        self._embedding_norm = norm("embedding_norm")
        maps = {"self": ("qkv", "out"), "cross": ("q", "out"), "ffn": ("up", "down")}
        blocks = [(kind, n) for n in range(stack.layers) for kind in maps if kind != "cross" or side == "decoder"]
        norms = [norm(f"{n}.{kind}.norm") for kind, n in blocks]
        self._first_norm, *later = [*norms, norm("final_norm")] if spec.pre_norm else [None, *norms]
        self._blocks = [
            _Block(
                kind,
                n,
                linear(f"{n}.{kind}.{maps[kind][0]}"),
                linear(f"{n}.{kind}.{maps[kind][1]}"),
                norm_after,
                Distances(
                    distance_bias if kind == "self" else None,
                    optional(lambda keys: operations.distance_keys(keys, stack.heads), f"{n}.{kind}.distance_keys"),
                ),
            )
            for (kind, n), norm_after in zip(blocks, later, strict=True)
        ]
        self.cross_maps = [linear(f"{n}.cross.kv") for kind, n in blocks if kind == "cross"]

    def run(self, words: Any, tokens: Array, own: Context, source: Context | None = None) -> Any:
        """The last layer's output, as an operand."""
        spec, stack, operations = self._spec, self._stack, self._operations
        scale = stack.head_size**-0.5 if spec.scaled_attention else 1.0
        own_view, source_view = operations.prepare_view(own.view), source and operations.prepare_view(source.view)
        states = operations.embed(words, tokens, spec.embedding_scale, self._places, own.view.positions)
        if self._embedding_norm is not None:
            states, _ = operations.add_norm(states, None, self._embedding_norm, True, spec)
        states, operand = operations.add_norm(states, None, self._first_norm, False, spec)
        for kind, layer, inward, outward, norm_after, distances in self._blocks:
            product = operations.multiply(operand, inward)
            if kind == "self":
                operations.remember(product, own.memories[layer], own.first_row)
                operand = operations.attend(product, own.memories[layer], own_view, stack, scale, distances)
            elif kind == "cross" and source:
                operand = operations.attend(product, source.memories[layer], source_view, stack, scale, distances)
            else:
                operand = operations.activate(product, spec)
            update = operations.multiply(operand, outward)
            states, operand = operations.add_norm(states, update, norm_after, not spec.pre_norm, spec)
        return operand


class Transformer:
    def __init__(
        self, spec: Spec, weights: Mapping[str, Tensor], operations: Operations, output_operations: Operations
    ) -> None:
        """The output layer has operations of its own, so that it can sit on the device where members are fused."""
        self.spec, self.operations, self.output_operations = spec, operations, output_operations
        self._encoder = _Side(spec, spec.encoder, "encoder", weights, operations)
        self._decoder = _Side(spec, spec.decoder, "decoder", weights, operations)
        self._source_words = self._target_words = operations.table(weights["encoder.embedding"])
        if weights["decoder.embedding"] is not weights["encoder.embedding"]:
            self._target_words = operations.table(weights["decoder.embedding"])
        self._output = output_operations.linear(weights["output.weight"], weights.get("output.bias"))

    def encode(self, source: Tokens) -> list[Any]:
        """For each decoder layer, a memory of the source's keys and values."""
        operations, rows = self.operations, len(source.ids)
        own = Context(self._scratch(rows, self.spec.encoder), source.own_view(causal=False))
        encoded = self._encoder.run(self._source_words, source.ids, own)
        memories = [operations.memory(rows, self.spec.decoder) for _ in self._decoder.cross_maps]
        for memory, linear in zip(memories, self._decoder.cross_maps, strict=True):
            operations.remember(operations.multiply(encoded, linear), memory, 0)
        return memories

    def decode(self, tokens: Array, own: Context, source: Context) -> Any:
        """The logits of what follows each of `tokens`, as a product."""
        return self.output_operations.multiply(self._decoder.run(self._target_words, tokens, own, source), self._output)

    def force(self, source: Tokens, target: Tokens, source_of: Array) -> Tensor:
        """[target tokens, vocabulary] logits for whole targets at once. Target i translates `source_of[i]`."""
        own = Context(self._scratch(len(target.ids), self.spec.decoder), target.own_view(causal=True))
        context = Context(self.encode(source), source.view(source_of, target.bounds, target.positions))
        return self.output_operations.logits(self.decode(target.ids, own, context))

    def _scratch(self, rows: int, stack: Stack) -> list[Any]:
        """When all tokens are known at once, no layer needs its keys again, so they share one memory."""
        return [self.operations.memory(rows, stack)] * stack.layers
