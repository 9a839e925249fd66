"""What tuning has learned about a set of systems, bound to their names."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from unisono.combining.consensus import CLUES, TRAITS, UNITS
from unisono.combining.features import DEFAULT_WEIGHTS, FEATURES
from unisono.errors import UnisonoError
from unisono.native import Array
from unisono.text.conventions import native_styles
from unisono.text.stored import Record, Stored

Method = Literal["single", "select", "network", "paper"]
METHOD_TITLES = {
    "single": "best system alone",
    "select": "selection",
    "network": "network",
    "paper": "plain network",
}
Unit = Literal["token", "chinese-word"]
RankWeights = Literal["reciprocal", "uniform"]
Weight = Annotated[float, Field(ge=-1e6, le=1e6)]  # larger ones could overflow float32
Units = Annotated[list[Weight], Field(min_length=UNITS, max_length=UNITS)]


class Consensus(Record):
    """The weights of a model in `consensus.py`: a row for each system's vote and each other clue."""

    votes: dict[str, Units]
    clues: dict[str, Units]

    @classmethod
    def from_matrix(cls, matrix: Array, names: Sequence[str]) -> Self:
        rows = matrix.astype(float).round(5).tolist()
        return cls(
            votes=dict(zip(names, rows, strict=False)),
            clues=dict(zip(CLUES, rows[len(names) :], strict=False)),
        )

    def matrix(self, names: Sequence[str]) -> Array:
        clues = [self.clues[clue] for clue in CLUES if clue in self.clues]
        return np.array([self.votes[name] for name in names] + clues, np.float32)


class Trial(Record):
    """A way of combining, cross-validated on the tuning set, against the best single system."""

    score: float
    gain: float
    gain_interval: tuple[float, float]


class Profile(Stored):
    kind: Literal["combine"] = "combine"
    language: str
    method: Method
    best_system: str
    priors: dict[str, Annotated[Weight, Field(gt=0)]]  # each system's share of the vote
    weights: dict[Method, dict[str, Weight]]  # of the features, for each method that was tuned
    # For selection: what a candidate earns for its chrF and its BLEU against each system.
    affinities: dict[str, tuple[Weight, Weight]] = Field(default_factory=dict)
    fluent_systems: list[str] = Field(default_factory=list)  # the language model learns from these
    unit: Unit = "token"
    rank_weights: RankWeights = "reciprocal"
    styles: dict[str, str] = Field(default_factory=dict)  # the reference's, as in `text.conventions`
    needs: list[Literal["lm", "rerank", "thesaurus"]] = Field(default_factory=list)
    trials: dict[Method, dict[str, Trial]] = Field(default_factory=dict)  # by method, then by metric
    word_consensus: Consensus | None = None
    character_consensus: Consensus | None = None

    @classmethod
    def untuned(cls, names: Sequence[str], language: str) -> Self:
        """Every system has an equal vote, and the whole segment that is closest to the rest wins."""
        return cls(
            language=language,
            method="select",
            best_system=min(names),
            priors=dict.fromkeys(names, 1 / len(names)),
            weights={"select": DEFAULT_WEIGHTS["select"]},
            affinities=dict.fromkeys(names, (1 / len(names), 0.0)),
            fluent_systems=list(names),
            styles=native_styles(language),
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if unknown := {name for weights in self.weights.values() for name in weights} - set(FEATURES):
            raise ValueError(f"unknown features {sorted(unknown)}")
        if not {self.best_system, *self.affinities, *self.fluent_systems} <= self.priors.keys():
            raise ValueError("every system that is named must have a prior")
        for model, clues in (self.word_consensus, CLUES), (self.character_consensus, CLUES[: -len(TRAITS)]):
            if model and (model.votes.keys() != self.priors.keys() or model.clues.keys() != set(clues)):
                raise ValueError("a consensus model must have a row for every system and every clue")
        return self

    def check_fits(self, names: Collection[str], language: str) -> None:
        if language != self.language:
            raise UnisonoError(f"The profile was tuned for {self.language}, not {language}. Tune again.")
        if set(names) != self.priors.keys():
            missing, extra = sorted(self.priors.keys() - names), sorted(set(names) - self.priors.keys())
            problems = [
                f"{label}: {', '.join(found)}."
                for label, found in (("Missing", missing), ("Not in it", extra))
                if found
            ]
            raise UnisonoError(
                f"The profile was tuned on other systems. {' '.join(problems)} Name files as NAME=PATH, or tune again."
            )
