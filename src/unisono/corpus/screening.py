"""The first pass over a corpus: the rules, duplicates, and the pairs to learn from."""

from typing import NamedTuple

import numpy as np

from unisono.corpus.lessons import Lesson, Lessons, draw_lesson
from unisono.corpus.measuring import Side, measure
from unisono.corpus.rules import Rules, overrule
from unisono.corpus.settings import KEPT, VERDICTS
from unisono.corpus.spool import Progress, Spool
from unisono.corpus.tally import Tally
from unisono.native import Array
from unisono.parallel import Mapper


class Screened(NamedTuple):
    """All that stays in memory for each pair."""

    verdicts: Array  # [pairs] uint8
    leads: Array  # [sides, pairs]
    words: Array  # [pairs] of the longer side
    ratios: Array  # [pairs] source over target, as the ratio rule measures it


def screen(
    corpus: Spool,
    sides: tuple[Side, Side],
    rules: Rules,
    malformed: Array,
    lessons: Lessons | None,
    progress: Progress,
    mapper: Mapper,
) -> Screened:
    size, skip = corpus.lines, rules.settings.skip
    whole = Screened(np.full(size, KEPT, np.uint8), np.empty((2, size), np.float32), *np.empty((2, size), np.float16))
    whole.verdicts[malformed] = VERDICTS["malformed"]

    def screen_block(index: int) -> tuple[Screened, dict[str, Array], Lesson | None]:
        block = corpus[index]
        measures = measure(block, sides)
        verdicts, words = np.minimum(rules.verdicts(measures), whole.verdicts[corpus.rows[index]]), measures.words
        ratios = (
            words[0] / np.maximum(words[1], 0.25)
            if rules.settings.ratio
            else np.exp(rules.balance.skew(measures) + rules.balance.centre)
        )
        found = Screened(verdicts, measures.leads, words.max(0).clip(0, 1000), ratios.clip(0, 1000))
        keys = {"duplicate": measures.exact_keys, "near-duplicate": measures.near_keys}
        return found, keys, draw_lesson(corpus, block, measures, sides, verdicts == KEPT) if lessons else None

    seen = {name: Tally(size) for name in ("duplicate", "near-duplicate") if name not in skip}
    for rows, (found, keys, lesson) in zip(corpus.rows, mapper(screen_block, range(len(corpus))), strict=True):
        # Only pairs that pass the other rules count as seen, so that a broken pair cannot oust its sound twin.
        sound = found.verdicts == KEPT
        repeated = {name: sound.copy() for name in seen}
        for name, tally in seen.items():
            repeated[name][sound] = ~tally.add(keys[name][sound])
        overrule(found.verdicts, repeated, skip)
        for values, part in zip(whole, found, strict=True):
            values[..., rows] = part
        if lessons and lesson:
            lessons.add(lesson)
        progress("Screening", rows.stop)
    return whole
