"""A cheaper output layer for training. In a joint vocabulary many tokens are never a target, so an update scores
only a sample of those, and each stands for the ones left out (after Jean et al. 2015)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from unisono.models.cpu.simd import LANES
from unisono.models.importers.checkpoint import Weights
from unisono.native import Array


class Shortlist(NamedTuple):
    tokens: Array  # [columns] in rising order
    boosts: Array  # [columns] the logarithm of how many tokens each stands for

    @classmethod
    def draw(cls, targets: Array, vocabulary_size: int, share: float, seed: Sequence[int]) -> "Shortlist | None":
        """All the distinct `targets`, and a `share` of the other tokens. None if that leaves none out."""
        others = np.setdiff1d(np.arange(vocabulary_size), targets, assume_unique=True)
        count = 1 + int(share * len(others))
        count += -(len(targets) + count) % LANES  # so that the kernels need no padding
        if count >= len(others):
            return None
        drawn = np.random.default_rng(seed).choice(others, count, replace=False)
        tokens = np.sort(np.concatenate([targets, drawn]))
        return cls(tokens, (np.isin(tokens, drawn) * np.log(len(others) / count)).astype(np.float32))

    def cut(self, weights: Weights) -> Weights:
        """A Transformer's weights, with only these rows in its output layer."""
        whole = weights["output.weight"]
        rows, bias = (torch.from_numpy(own).to(whole.device) for own in self)
        if "output.bias" in weights:
            bias = bias + weights["output.bias"].to(whole.device)[rows]
        return weights | {"output.weight": whole.index_select(0, rows), "output.bias": bias}

    def columns_of(self, tokens: Array) -> Array:
        return self.tokens.searchsorted(tokens).astype(tokens.dtype)
