"""The interface that the searches see, and our Transformer behind it."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from unisono.metrics.ngrams import bounds_of
from unisono.models.importers.checkpoint import Checkpoint
from unisono.models.operations import View
from unisono.models.transformer import Context, Tokens, Transformer
from unisono.models.vocabulary import Vocabulary
from unisono.native import Array

WAIT = -1  # in place of a token: the row stays as its parent was
Sentences = Sequence[Sequence[int]]


class Session(Protocol):
    """One member decoding one batch. It begins with a row for each sentence, and rows stay in sentence order."""

    output: Any  # what follows each row: a CPU `Product`, or a tensor of logits

    def step(self, parents: Array, tokens: Array) -> None:
        """Make the new rows: each is the old row `parents[i]`, followed by `tokens[i]`."""


class Member(Protocol):
    name: str
    vocabulary: Vocabulary  # of the target
    end: int
    max_positions: int
    reads_source: bool  # a plain language model does not, so it can judge but not propose

    def encode_source(self, text: str) -> list[int]: ...

    def encode_target(self, text: str) -> list[int]: ...

    def begin(self, sources: Sentences) -> Session: ...

    def logits(self, output: Any) -> Tensor:
        """[rows, vocabulary] from a session's output."""

    def force(self, sources: Sentences, targets: Sentences) -> Tensor:
        """[tokens, vocabulary] the logits for each token of each target and for its end."""


class TransformerMember:
    reads_source = True

    def __init__(self, name: str, checkpoint: Checkpoint, model: Transformer) -> None:
        self.name, self.model, self.start = name, model, checkpoint.start
        self.vocabulary, self.end = checkpoint.target, checkpoint.end
        self.max_positions = checkpoint.spec.max_positions - len(self.start)
        self._encode_source = checkpoint.encode_source

    def reading(self, checkpoint: Checkpoint) -> "TransformerMember":
        """The same weights, in the direction of another checkpoint of this model."""
        return TransformerMember(self.name, checkpoint, self.model)

    def encode_source(self, text: str) -> list[int]:
        return self._encode_source(text)

    def encode_target(self, text: str) -> list[int]:
        return self.vocabulary.encode(text)

    def begin(self, sources: Sentences) -> Session:
        return _TransformerSession(self.model, Tokens.pack(sources), self.start)

    def logits(self, output: Any) -> Tensor:
        return self.model.output_operations.logits(output)

    def force(self, sources: Sentences, targets: Sentences) -> Tensor:
        distinct: dict[tuple[int, ...], int] = {}  # a source with many candidates is encoded once
        source_of = np.array([distinct.setdefault(tuple(source), len(distinct)) for source in sources])
        target = Tokens.pack([[*self.start, *ids] for ids in targets])
        logits = self.model.force(Tokens.pack(list(distinct)), target, source_of)
        return logits if len(self.start) == 1 else logits[torch.from_numpy(target.positions >= len(self.start) - 1)]


class _TransformerSession:
    """Keys and values are appended and never moved. Each row has a table of where its ancestors' lie."""

    def __init__(self, model: Transformer, source: Tokens, start: Sequence[int]) -> None:
        self._model, self._source, self._encoded = model, source, model.encode(source)
        count = len(source.bounds) - 1
        self._memories = [model.operations.memory(0, model.spec.decoder)] * model.spec.decoder.layers
        self._used = self._room = 0
        self._sentences, self._ancestors = np.arange(count), np.zeros((count, 0), np.int32)
        self._positions, self._tokens = np.full(count, -1, np.int32), np.zeros(count, np.int32)
        self._source_view: View | None = None
        for token in start:
            self.step(np.arange(count), np.full(count, token, np.int32))

    def step(self, parents: Array, tokens: Array) -> None:
        rows, moving, sentences = len(parents), tokens != WAIT, self._sentences[parents]
        # A waiting row repeats its last token at the same position.
        self._tokens = np.where(moving, tokens, self._tokens[parents]).astype(np.int32)
        self._positions = positions = self._positions[parents] + moving
        ancestors = np.zeros((rows, self._ancestors.shape[1] + 1), np.int32)
        ancestors[:, :-1] = self._ancestors[parents]
        ancestors[np.arange(rows), positions] = np.arange(self._used, self._used + rows)
        if self._source_view is None or not np.array_equal(sentences, self._sentences):
            present, counts = np.unique(sentences, return_counts=True)
            self._source_view = self._source.view(present, bounds_of(counts), positions)
        self._sentences, self._ancestors = sentences, ancestors
        self._make_room(rows)
        self.output = None  # frees the last logits before the next are made
        own = Context(
            self._memories,
            View(ancestors, np.arange(rows + 1), positions + np.int32(1), positions),
            self._used,
        )
        self.output = self._model.decode(self._tokens, own, Context(self._encoded, self._source_view))
        self._used += rows

    def _make_room(self, rows: int) -> None:
        if self._used + rows <= self._room:
            return
        # Outputs are about as long as their sources. The first rows have yet to fan out into beams.
        to_come = np.diff(self._source.bounds).mean() - self._positions.max() if self._used else 1
        self._room = max(self._used + rows * int(max(to_come, 1) + 1), self._room * 3 // 2)
        for layer, old in enumerate(self._memories):
            self._memories[layer] = self._model.operations.memory(self._room, self._model.spec.decoder)
            self._memories[layer][: self._used] = old[: self._used]
