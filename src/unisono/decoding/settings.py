"""How to search, and what a search returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from unisono.errors import UnisonoError
from unisono.native import Array

MAX_BEAM = 10_000
Number = TypeVar("Number", float, Array)


class Translation(NamedTuple):
    text: str
    score: float  # the log-probability over the length penalty
    flags: Sequence[str] = ()


@dataclass(frozen=True)
class Search:
    """Lengths count output tokens without the end token."""

    beam: int = 4
    nbest: int = 1
    min_length: int | None = None
    max_length: int | None = None
    length_penalty: float = 1.0
    length_slope: float = 0.0  # added to the penalty for each doubling of the source's length past 100 bytes
    mixing: Literal["pool", "surface"] = "pool"  # for members with different target vocabularies
    sample: bool = False
    temperature: float = 1.0
    top_k: int | None = None
    epsilon: float = 0.0
    seed: int = 0

    def __post_init__(self) -> None:
        rules = {
            f"beam and nbest must be from 1 to {MAX_BEAM:,}": 1 <= self.beam <= MAX_BEAM
            and 1 <= self.nbest <= MAX_BEAM,
            "max_length must be at least 1, and at least min_length": self.max_length is None
            or self.max_length >= max(1, self.min_length or 0),
            "the length penalty must be from 0 to 10": 0 <= self.length_penalty <= 10,
            "mixing must be pool or surface": self.mixing in ("pool", "surface"),
            "the temperature must be above 0": self.temperature > 0,
            "top_k must be at least 1": self.top_k is None or self.top_k >= 1,
            "epsilon must be from 0 to 1": 0 <= self.epsilon <= 1,
            "the seed must not be negative": self.seed >= 0,
            "temperature, top_k and epsilon need sampling (--sample)": self.sample
            or (self.temperature, self.top_k, self.epsilon) == (1, None, 0),
        }
        for rule, holds in rules.items():
            if not holds:
                raise UnisonoError(f"Bad search settings: {rule}.")

    @property
    def width(self) -> int:
        """Rows a sentence."""
        return self.nbest if self.sample else max(self.beam, self.nbest)

    def limits(self, source_lengths: Array, max_positions: int) -> Array:
        """[sentences] the most tokens that each output may have."""
        usual = np.maximum(3 * source_lengths + 10, self.min_length or 0)
        limits: Array = np.minimum(np.full_like(usual, self.max_length) if self.max_length else usual, max_positions)
        return limits

    def alphas(self, texts: Sequence[str]) -> Array:
        sizes = np.array([len(text.encode()) or 1 for text in texts])
        alphas: Array = np.maximum(0, self.length_penalty + self.length_slope * np.log2(sizes / 100))
        return alphas


def penalty(length: Number, alpha: Number) -> Number:
    """Of Wu et al. 2016. `length` counts the end token."""
    return ((5 + length) / 6) ** alpha  # type: ignore[no-any-return]


class Job(NamedTuple):
    """One batch. Sources are by group, then by sentence."""

    texts: Sequence[str]
    sources: Sequence[Sequence[Sequence[Sequence[int]]]]
    limits: Array  # [sentences]
    alphas: Array  # [sentences]
