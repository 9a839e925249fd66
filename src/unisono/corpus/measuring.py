"""Measure pairs on their surface: tokens, lengths, scripts, digits and languages."""

from typing import NamedTuple

import numpy as np
import regex

from unisono.corpus.scanning import Scan, scan
from unisono.corpus.spool import Block
from unisono.native import Array
from unisono.text.identifying import is_known, language_leads

_HAN = regex.compile(r"\p{Han}{2,}")


class Side(NamedTuple):
    tag: str  # as the user wrote it
    language: str
    segmented: bool  # Chinese in words, not characters
    identified: bool  # whether its language is checked

    def prepare(self, text: str) -> str:
        if not self.segmented:
            return text
        import rjieba  # loads its dictionary on import

        return _HAN.sub(lambda run: " ".join(rjieba.cut(run[0])), text)

    def scan(self, text: str) -> Scan:
        return scan(self.prepare(text), self.segmented)

    def leads(self, text: str) -> Array:
        if self.identified and is_known(self.language):
            return language_leads(text, self.language)[0]
        return np.zeros(text.count("\n"), np.float32)


class Measures(NamedTuple):
    source: Scan
    target: Scan
    leads: Array  # [sides, pairs] see `language_leads`

    @property
    def scans(self) -> tuple[Scan, Scan]:
        return self.source, self.target

    @property
    def words(self) -> Array:
        """[sides, pairs]"""
        return np.stack([side.words.sum(1) for side in self.scans])

    @property
    def foreign(self) -> Array:
        """[sides, pairs] whether another language is likelier beyond doubt. A few names can mislead a short line."""
        return self.leads < -1.5 - 6 / np.maximum(self.words, 0.1)

    @property
    def exact_keys(self) -> Array:
        return _pair_keys(self.source.exact, self.target.exact)

    @property
    def near_keys(self) -> Array:
        return _pair_keys(self.source.near, self.target.near)

    def stray_digits(self) -> tuple[Array, Array]:
        """[pairs] twice: whether each side has a digit that the other lacks, and the share of such digits.

        Zeros and order are ignored, so that 3万 is 30,000 and a date may be written either way round.
        """
        source, target = self.source.digits[:, 1:], self.target.digits[:, 1:]
        extra, lacking = np.maximum(source - target, 0).sum(1), np.maximum(target - source, 0).sum(1)
        return (extra > 0) & (lacking > 0), (extra + lacking) / ((source + target).sum(1) + 1)


def measure(block: Block, sides: tuple[Side, Side], leads: Array | None = None) -> Measures:
    """`leads` are the costly part, and may be given if they are known."""
    if leads is None:
        leads = np.stack([side.leads(text) for side, text in zip(sides, block, strict=True)])
    return Measures(sides[0].scan(block[0]), sides[1].scan(block[1]), leads)


def _pair_keys(source: Array, target: Array) -> Array:
    keys: Array = (source * 0x2545F4914F6CDD1D + target) | 1
    return keys
