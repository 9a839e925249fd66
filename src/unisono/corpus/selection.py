"""Select text by language model: by perplexity, or by cross-entropy difference (Moore and Lewis 2010).

For pairs, the scores of the two sides add up (Axelrod et al. 2011).
"""

import logging
import re
import zlib
from collections import Counter
from collections.abc import Container, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unisono.corpus.reading import read_aligned
from unisono.corpus.spool import Progress, Spool, lines_of, no_progress, row_keys, spooled
from unisono.errors import UnisonoError
from unisono.lm.arpa import read_arpa
from unisono.lm.kneser_ney import estimate
from unisono.lm.model import LanguageModel
from unisono.native import Array
from unisono.parallel import forked_map
from unisono.text.claims import refuse_overwriting
from unisono.text.files import PathLike, is_regular, write_whole
from unisono.text.tokens import words_of

MODEL_BYTES = 20_000_000  # of text; a model of more is estimated from a random sample
BLANK = -99.0  # the score of a blank line
_RARE = "rare word"  # no token holds a space
_AMOUNT = re.compile(r"(?P<count>[1-9][0-9]{0,17})|(?P<share>[0-9]*\.?[0-9]+) ?%")
_log = logging.getLogger("unisono")

Sentences = list[list[str]]


class Selection(NamedTuple):
    rows: Array  # the selected lines, from 0, rising
    scores: Array  # [lines] base-10 log-probability for each word, less the general model's for Moore-Lewis


class _Judge(NamedTuple):
    """The models for one side."""

    domain: LanguageModel
    general: Sequence[LanguageModel] = ()  # each has seen only the lines of one `_half`, and scores the others

    def score(self, lines: list[str]) -> Array:
        sentences = list(map(words_of, lines))
        if self.general:
            sentences = _within(sentences, self.domain.vocabulary)
        totals, halves = self.domain.score(sentences), np.array(list(map(_half, lines)))
        for half, model in enumerate(self.general):
            rows = np.flatnonzero(halves != half)
            totals[rows] -= model.score([sentences[row] for row in rows])
        scores: Array = totals / [len(words) + 1 for words in sentences]
        return scores


def select_text(
    files: Sequence[PathLike],
    outputs: Sequence[PathLike],
    *,
    keep: int | str,
    like: PathLike | None = None,
    like_target: PathLike | None = None,
    method: str = "moore-lewis",
    order: int = 3,
    scores: PathLike | None = None,
    encoding: str = "utf-8",
    progress: Progress = no_progress,
) -> Selection:
    """Write the best lines of one file, or pairs of two, to as many `outputs`, in their order.

    `keep` is a count or a share such as "10%". Blank and repeated lines are never selected.
    """
    amount = _AMOUNT.fullmatch(str(keep).strip())
    if not amount or not 0 < float(amount["share"] or 1) <= 100:
        raise UnisonoError(f"--keep takes a number of lines, such as 5000, or a share up to 100%, not {keep!r}.")
    if method not in ("moore-lewis", "perplexity"):
        raise UnisonoError(f"Unknown method {method!r}. Choose moore-lewis or perplexity.")
    if len(files) not in (1, 2) or len(outputs) != len(files):
        raise UnisonoError("Give one file, or the two sides of a corpus, and -o once for each.")
    if not (like or like_target) or (like_target and len(files) == 1):
        raise UnisonoError("Name the text to resemble: --like for the first file, --like-target for a second.")
    if sum(str(path) == "-" for path in (*outputs, scores)) > 1:
        raise UnisonoError("Only one output can go to standard output.")
    refuse_overwriting([*files, like, like_target], [*outputs, scores])
    near = Path(outputs[0]) if str(outputs[0]) != "-" and is_regular(outputs[0]) else None
    contrast = method == "moore-lewis"
    domains = {
        side: _domain(path, order, contrast, encoding, near) for side, path in enumerate([like, like_target]) if path
    }
    with spooled(read_aligned(files, encoding), near, progress) as pool, ExitStack() as stack:
        judges = {
            side: _Judge(model, _general(pool, side, model, size) if contrast else ())
            for side, (model, size) in domains.items()
        }
        values, keys = _score(pool, judges, progress)
        wanted = int(amount["count"]) if amount["count"] else max(1, round(float(amount["share"]) * pool.lines / 100))
        rows = np.sort(np.unique(keys, return_index=True)[1])
        rows = rows[values[rows] != BLANK]
        rows = np.sort(rows[np.argsort(-values[rows], kind="stable")[:wanted]])
        if len(rows) < wanted:
            _log.info(f"Only {len(rows):,} lines are distinct and not blank.")
        drafts = [stack.enter_context(write_whole(path)) for path in outputs]
        for block in pool.take(rows):
            for draft, text in zip(drafts, block, strict=True):
                draft.write(text)
        if scores:
            draft = stack.enter_context(write_whole(scores))
            draft.writelines(f"{value:.6f}\n" for some in pool.rows for value in values[some].tolist())
    return Selection(rows, values)


def _domain(path: PathLike, order: int, contrast: bool, encoding: str, near: Path | None) -> tuple[LanguageModel, int]:
    """The model of the wanted text, and about how many bytes it has learned from."""
    if ".arpa" in Path(str(path).lower()).suffixes:
        model = read_arpa(path, encoding)
        return model, min(MODEL_BYTES, 2 * len(model.tables.keys))  # text has some two bytes for each n-gram
    with spooled(read_aligned([path], encoding), near) as spool:
        [text] = spool.sample(spool.lines, MODEL_BYTES)
    sentences = list(filter(None, map(words_of, lines_of(text))))
    if not sentences:
        raise UnisonoError(f"{path} holds no text.")
    if contrast:  # words seen once stand for all unseen ones, so that both models know how likely those are
        sentences = _within(sentences, {word for word, count in Counter(chain(*sentences)).items() if count > 1})
    return estimate(sentences, order), min(spool.bytes, MODEL_BYTES)


def _general(pool: Spool, side: int, domain: LanguageModel, size: int) -> list[LanguageModel]:
    """Two models of the pool, each of as much text as the domain's. A model would favour lines that it has seen."""
    sample = pool.sample(pool.lines, 2 * size * len(pool[0]))
    halves: tuple[Sentences, Sentences] = [[]], [[]]
    for line in lines_of(sample[side]):
        halves[_half(line)].append(words_of(line))
    return [estimate(_within(half, domain.vocabulary), domain.tables.order) for half in halves]


def _half(line: str) -> int:
    return zlib.crc32(line.encode()) & 1


def _within(sentences: Sentences, vocabulary: Container[str]) -> Sentences:
    return [[word if word in vocabulary else _RARE for word in words] for words in sentences]


def _score(pool: Spool, judges: dict[int, _Judge], progress: Progress) -> tuple[Array, Array]:
    """[lines] twice: scores, and hashes by which to find repeats."""

    def score_block(index: int) -> tuple[Array, Array]:
        sides = list(map(lines_of, pool[index]))
        scores = np.sum([judge.score(sides[side]) for side, judge in judges.items()], 0)
        keys, whole = row_keys(sides)
        return np.where(whole, scores, BLANK), keys

    scores, keys = np.empty(pool.lines), np.empty(pool.lines, np.int64)
    for rows, found in zip(pool.rows, forked_map(score_block, range(len(pool))), strict=True):
        scores[rows], keys[rows] = found
        progress("Scoring", rows.stop)
    return scores, keys
