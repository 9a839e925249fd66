"""The rules that look at one pair at a time, with limits fitted to a sample of the corpus."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import langcodes
import numpy as np

from unisono.corpus.characters import SCRIPTS
from unisono.corpus.measuring import Measures, Side
from unisono.corpus.scanning import Scan
from unisono.corpus.settings import KEPT, VERDICTS, FilterSettings
from unisono.corpus.spool import Block
from unisono.errors import UnisonoError
from unisono.native import Array
from unisono.text.identifying import language_leads

_MIXED_SCRIPTS = {"Hans": ["Hani"], "Hant": ["Hani"], "Jpan": ["Hani", "Hira", "Kana"], "Kore": ["Hang", "Hani"]}
_ENOUGH_PAIRS = 30  # to trust a spread, or to say that a whole file is in another language


class Balance(NamedTuple):
    """How the lengths of the two sides usually compare, in characters."""

    padding: tuple[float, float]  # added to each, since the ratios of short lines swing widely
    centre: float
    limit: float

    def skew(self, measures: Measures) -> Array:
        """[pairs] the log of the ratio of lengths, less the usual one."""
        source, target = (side.characters + pad for side, pad in zip(measures.scans, self.padding, strict=True))
        skew: Array = np.log(source / target) - self.centre
        return skew


@dataclass(frozen=True)
class Rules:
    settings: FilterSettings
    max_words: int
    balance: Balance
    scripts: Array  # [sides, scripts] bool
    excluded: Array  # sorted near hashes of lines

    def verdicts(self, measures: Measures) -> Array:
        """[pairs] the first rule that each breaks, or KEPT."""
        source, target, words = measures.source, measures.target, measures.words
        native = np.stack([side.words[:, ours].sum(1) for side, ours in zip(measures.scans, self.scripts, strict=True)])
        if self.settings.ratio:
            low, high = self.settings.ratio
            lopsided = (words[0] < np.float32(low) * words[1]) | (words[0] > np.float32(high) * words[1])
        else:
            lopsided = np.abs(self.balance.skew(measures)) > self.balance.limit
        conflict, stray_share = measures.stray_digits()
        broken = {
            "empty": (words == 0).any(0),
            "garbage": source.garbage | target.garbage,
            "length": (words > self.max_words).any(0),
            "copy": source.near == target.near,
            "script": (native < 0.2 * words).any(0),
            "language": measures.foreign.any(0),
            "ratio": lopsided,
            "numbers": conflict & (stray_share > 0.1),
            "overlap": (places_in(self.excluded, np.stack([source.near, target.near])) >= 0).any(0),
        }
        return overrule(np.full(len(source.near), KEPT, np.uint8), broken, self.settings.skip)


def overrule(verdicts: Array, broken: Mapping[str, Array], skip: Iterable[str]) -> Array:
    """Give each pair the earliest of its verdict and the rules that it has `broken`."""
    for name in broken.keys() - set(skip):
        verdicts[broken[name] & (verdicts > VERDICTS[name])] = VERDICTS[name]
    return verdicts


def places_in(ordered: Array, values: Array) -> Array:
    """Where each of `values` is in a sorted array, or -1."""
    if not len(ordered):
        return np.full(values.shape, -1)
    places = np.searchsorted(ordered, values) % len(ordered)
    return np.where(ordered[places] == values, places, -1)


def fit_rules(sample: Measures, sides: tuple[Side, Side], settings: FilterSettings, excluded: Array) -> Rules:
    words = sample.words
    # Copies and foreign lines would pull the usual ratio towards 1.
    sound = (words > 0).all(0) & (sample.source.near != sample.target.near) & ~sample.foreign.any(0)
    balance, usual_words = Balance((10, 10), 0, np.log(3)), 0.0
    if sound.any():
        source, target = (0.2 * float(np.median(side.characters[sound])) for side in sample.scans)
        skews = Balance((source, target), 0, 0).skew(sample)[sound]
        centre, usual_words = float(np.median(skews)), float(np.median(words.max(0)[sound]))
        spread = 1.48 * float(np.median(np.abs(skews - centre)))
        least = np.log(2 if len(skews) >= _ENOUGH_PAIRS else 3)
        balance = Balance((source, target), centre, max(least, min(4.5 * spread, np.log(4))))
    scripts = np.stack([_scripts(side, found) for side, found in zip(sides, sample.scans, strict=True)])
    return Rules(settings, settings.max_words or max(150, round(6 * usual_words)), balance, scripts, excluded)


def _scripts(side: Side, sample: Scan) -> Array:
    """The language's usual scripts, and any that a quarter of the lines are in: Serbian has two."""
    usual = langcodes.Language.get(side.tag.strip()).maximize().script or ""
    lines = np.bincount(sample.words.argmax(1)[sample.words.any(1)], minlength=len(SCRIPTS))
    scripts: Array = np.isin(SCRIPTS, _MIXED_SCRIPTS.get(usual, [usual])) | (lines > lines.sum() / 4)
    return scripts


def check_languages(block: Block, sample: Measures, sides: tuple[Side, Side]) -> None:
    """Stop early if nearly a whole side would be rejected, as when the files are swapped."""
    for name, text, side, foreign, words in zip(
        ("source", "target"), block, sides, sample.foreign, sample.words, strict=True
    ):
        telling = words >= 3
        if telling.sum() >= _ENOUGH_PAIRS and foreign[telling].mean() > 0.8:
            [(found, _)] = Counter(language_leads(text, side.language)[1][telling].tolist()).most_common(1)
            raise UnisonoError(
                f"The {name} side looks like {found}, not {side.language}. "
                "Check --from, --to and the order of the sides, or pass --skip language."
            )
