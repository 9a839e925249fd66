"""The rules of the filter, and the settings that steer them."""

from collections.abc import Mapping
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator

from unisono.errors import UnisonoError
from unisono.text.languages import CHINESE
from unisono.text.stored import Record

# A rejected pair is put down to the first of these that it breaks.
RULES = {
    "malformed": "a header, or a row that lacks a column",
    "empty": "a side has no letters",
    "garbage": "control characters or a broken encoding",
    "length": "a side is too long",
    "copy": "the sides are the same text",
    "script": "a side is in another script",
    "language": "a side is in another language",
    "ratio": "one side is far longer than the other",
    "numbers": "the sides hold different numbers",
    "overlap": "a side is in an excluded file",
    "duplicate": "the same as an earlier pair",
    "near-duplicate": "an earlier pair, but for case, accents, punctuation or numbers",
    "coverage": "the dictionary explains too few of the words",
    "score": "the sides do not seem to translate each other",
}
KEPT = len(RULES)  # verdicts are places in RULES, or this
VERDICTS = {name: place for place, name in enumerate(RULES)}

Normalization = Literal["width", "cedillas", "nfc", "spaces"]
_PAPER: dict[str, Any] = {
    "skip": ("copy", "script", "language", "numbers", "near-duplicate", "score"),
    "max_words": 100,
    "ratio": (0.4, 3.0),
    "min_coverage": 0.3,
    "chinese": "words",
}


class FilterSettings(Record):
    """A limit that is None is fitted to the corpus."""

    skip: tuple[str, ...] = ()
    max_words: int | None = Field(None, ge=1)
    ratio: tuple[float, float] | None = None  # source words over target words
    min_coverage: float = Field(0, ge=0, le=1)
    min_score: float | None = Field(None, ge=0, le=1)
    chinese: Literal["characters", "words"] = "characters"
    normalize_source: tuple[Normalization, ...] = ()
    normalize_target: tuple[Normalization, ...] = ()
    embeddings: str | None = None
    rules_only: bool = False

    @field_validator("skip")
    @classmethod
    def _known_rules(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in RULES or name == "malformed"]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(list(RULES)[1:])}")
        return names

    @field_validator("ratio")
    @classmethod
    def _rising(cls, ratio: tuple[float, float] | None) -> tuple[float, float] | None:
        if ratio and not 0 <= ratio[0] < ratio[1]:
            raise ValueError("give the lowest ratio and then the highest, as in 0.4 3.0")
        return ratio

    @classmethod
    def from_preset(cls, preset: str, source_language: str, changes: Mapping[str, Any]) -> Self:
        if preset not in ("adaptive", "paper"):
            raise UnisonoError(f"Unknown preset {preset!r}. Choose adaptive or paper.")
        values: dict[str, Any] = {}
        if preset == "paper":
            values = _PAPER | {"normalize_source": ("width",) if source_language in CHINESE else ()}
            if "min_score" in changes:
                values["skip"] = tuple(name for name in values["skip"] if name != "score")
        try:
            settings = cls(**values | dict(changes))
        except ValidationError as error:
            problem = error.errors()[0]
            reason = problem["msg"].removeprefix("Value error, ")
            raise UnisonoError(f"--{str(problem['loc'][0]).replace('_', '-')}: {reason}.") from None
        if settings.rules_only and (settings.min_coverage or settings.min_score or settings.embeddings):
            raise UnisonoError("--rules-only learns nothing, so it cannot go with coverage, a score or embeddings.")
        return settings.model_copy(update={"skip": (*values.get("skip", ()), *settings.skip)})
