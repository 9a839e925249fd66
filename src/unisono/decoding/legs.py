"""Which model translates which leg of the way from a source language, through pivots, to a target."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from unisono.decoding.loading import read_checkpoint
from unisono.decoding.settings import Translation
from unisono.errors import UnisonoError
from unisono.models.direction import Direction, UnknownLanguageError
from unisono.text.files import PathLike, as_paths
from unisono.text.languages import language_code

Leg = tuple[str, str]
Model = PathLike | tuple[str, str, PathLike]  # perhaps after the languages of its leg
Models = Sequence[Model] | PathLike
_SHARPNESS = 3  # undoes a usual sentence's default length penalty, so that scores are about log-probabilities again


class Given(NamedTuple):
    source: str | None
    target: str | None
    model: str  # a hub name, or a folder's absolute path


def read_models(models: Models) -> list[Given]:
    """A leg may also be written before its model, as in `et:en=MODEL`."""
    found = []
    for model in as_paths(models):
        source = target = None
        if not isinstance(model, str | os.PathLike):
            source, target, model = model
        elif isinstance(model, str) and (match := re.fullmatch(r"([\w-]{2,}):([\w-]{2,})=(.+)", model)):
            source, target, model = match.groups()
        found.append(Given(source, target, os.path.realpath(model) if os.path.isdir(model) else os.fspath(model)))  # noqa: PTH112
    if not found:
        raise UnisonoError("Give at least one model.")
    return found


def legs_of(given: Given, usual: Sequence[Leg], others: Sequence[Leg] = (), prompt: str | None = None) -> list[Leg]:
    """The leg that was named, or else the `usual` ones that the model can translate, or else one of the `others`."""
    if given.source and given.target:
        named = language_code(given.source), language_code(given.target)
        found = [leg for leg in (*usual, *others) if tuple(map(language_code, leg)) == named][:1]
    else:
        found = [leg for leg in usual if serves(given.model, leg, prompt)]
        found = found or [leg for leg in others if serves(given.model, leg, prompt)][:1]
    if not found:
        legs = ", ".join(map(":".join, dict.fromkeys([*usual, *others])))
        raise UnisonoError(f"{given.model} is for none of the legs {legs}. Check --from, --via and --to.")
    return found


def serves(model: str, leg: Leg, prompt: str | None = None) -> bool:
    try:
        checkpoint = read_checkpoint(model, Direction(*leg, prompt))
    except UnknownLanguageError:
        return False
    known = checkpoint.languages if checkpoint else (None, None)
    return all(own in (None, language_code(tag)) for own, tag in zip(known, leg, strict=True))


def require_distinct(*languages: str) -> None:
    if len(set(map(language_code, languages))) < len(languages):
        raise UnisonoError("--from, --via and --to must be different languages.")


def place_models(
    given: Sequence[Given], weights: Sequence[float] | None, direction: Direction, via: Sequence[str]
) -> dict[Given, float]:
    """The weight of each model on each of its legs. One that is named twice has the sum."""
    weights, shares = checked_weights(weights, len(given)), defaultdict[Given, float](float)
    for place, use in _uses(given, direction, via):
        shares[use] += weights[place]
    return shares


def checked_weights(weights: Sequence[float] | None, count: int) -> Sequence[float]:
    if weights is not None and (len(weights) != count or not all(0 <= weight < math.inf for weight in weights)):
        raise UnisonoError(f"Give {count} weights, one for each model, and none negative.")
    return [1.0] * count if weights is None else weights


def _uses(given: Sequence[Given], direction: Direction, via: Sequence[str]) -> list[tuple[int, Given]]:
    """Legs run forwards through the pivots `via`."""
    if not via and not any(own.source for own in given):
        return [(place, Given(direction.source, direction.target, own.model)) for place, own in enumerate(given)]
    if not (direction.source and direction.target):
        raise UnisonoError("Pivots and legs need --from and --to.")
    require_distinct(*(way := (direction.source, *via, direction.target)))
    usual = [leg for pivot in via for leg in ((way[0], pivot), (pivot, way[-1]))]
    uses = [
        (place, Given(*leg, own.model))
        for place, own in enumerate(given)
        for leg in legs_of(own, usual, list(combinations(way, 2)), direction.prompt)
    ]
    for pivot in via:
        for side, word in (1, "into"), (0, "from"):
            if all(use[side] != pivot for _, use in uses):
                raise UnisonoError(f"No model translates {word} {pivot}. Add one with -m.")
    return uses


def leading_to(language: str, uses: Collection[Given]) -> set[str]:
    """The language, and all from which it can be reached."""
    return {language}.union(*(leading_to(use.source, uses) for use in uses if use.target == language and use.source))


def deal_seats(candidates: Sequence[Translation], seats: int) -> list[str]:
    """A text for each seat, in proportion to the candidates' probabilities, by Sainte-Laguë's rule."""
    scores = np.array([own.score for own in candidates])
    claims = _SHARPNESS * scores[:, None] - np.log(2 * np.arange(seats) + 1)  # [candidates, seats]
    return [candidates[place // seats].text for place in np.argsort(-claims, axis=None, kind="stable")[:seats]]
