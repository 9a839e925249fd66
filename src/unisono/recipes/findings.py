"""Comparisons of results, such as `mixed > seeds` or `eight.seconds > four.seconds`. They are read, never run."""

from typing import NamedTuple

from unisono.errors import UnisonoError

MEASURES = ("bleu", "chrf", "gain", "diversity", "seconds")


class Term(NamedTuple):
    sign: int
    name: str  # of a system, or of a sweep, which stands for its mean
    measure: str


def parse_comparison(text: str) -> list[Term]:
    """Terms whose sum is above zero if the comparison is true."""
    words = ["+", *text.split()]
    signs, names = words[::2], words[1::2]
    if len(signs) != len(names) or signs.count(">") != 1 or not {*signs} <= {"+", "-", ">"}:
        raise UnisonoError(f"Write a finding as 'a > b' or 'a - b > c - d', with spaces, not as {text!r}.")
    terms = []
    for place, (sign, word) in enumerate(zip(signs, names, strict=True)):
        name, _, measure = word.partition(".")
        if measure and measure not in MEASURES:
            raise UnisonoError(f"In {text!r}, the measure must be one of {', '.join(MEASURES)}.")
        terms.append(
            Term((-1 if sign == "-" else 1) * (1 if place < signs.index(">") else -1), name, measure or "bleu")
        )
    return terms
