"""Spoil pairs in the ways that crawled corpora are spoiled, to show the scorer what noise looks like."""

import random
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

Pair = tuple[str, str]
_NUMBER = re.compile(r"\d{1,9}")


class Spoiled(NamedTuple):
    source: str
    target: str
    origin: int  # the pair that it was made from
    donor: int  # the pair that gave it other text, or -1


def corrupt(pairs: Sequence[Pair]) -> Iterator[Spoiled]:
    """Several spoiled versions of each of at least two pairs."""
    chance = random.Random(0)
    # Pairs that begin alike often share a template, and those are the ones that sentence aligners confuse.
    order = sorted(range(len(pairs)), key=lambda place: pairs[place][0].lower())
    for rank, origin in enumerate(order):
        pair, donor = pairs[origin], (origin + chance.randrange(1, len(pairs))) % len(pairs)
        side = chance.randrange(2)
        text, unrelated = pair[side], pairs[donor][side]
        changes = [
            (unrelated, donor),
            (pairs[order[rank - 1]][side], order[rank - 1]),
            (pairs[donor][1 - side], donor),  # in the wrong language
            (pair[1 - side], -1),  # untranslated
            (_splice(text, unrelated, chance.random), donor),
            (_splice(text, "", chance.random), -1),
            (_NUMBER.sub(lambda number: str(chance.randrange(10 ** len(number[0]))), text), -1),
        ]
        for changed, giver in changes:
            if changed != text:
                source, target = (pair[0], changed) if side else (changed, pair[1])
                yield Spoiled(source, target, origin, giver)


def _splice(text: str, other: str, chance: Callable[[], float]) -> str:
    """The start of one text and the end of the other."""
    share = 0.3 + 0.4 * chance()
    parts: list[str] = []
    for line in (text, other) if chance() < 0.5 else (other, text):
        cut = int(len(line) * share)
        if (space := line.find(" ", cut)) >= 0:
            cut = space
        parts.append(line[cut:] if parts else line[:cut])
    return "".join(parts)
