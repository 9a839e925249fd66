"""The language model behind the fluency feature."""

from collections.abc import Callable, Sequence

import numpy as np

from unisono.combining.inputs import Row
from unisono.lm.kneser_ney import estimate
from unisono.lm.model import LanguageModel

ORDER = 3
MIN_SEGMENTS = 40  # with fewer, the other segments say nothing about the language


def models_for(
    rows: Sequence[Row],
    teachers: Sequence[int],
    tokenize: Callable[[str], list[str]],
    given: LanguageModel | None,
    held_out: bool,
) -> list[LanguageModel | None]:
    """A model for each row: the `given` one, or else one trained on the lines of the systems in `teachers`.

    With `held_out`, even rows get a model of the odd rows and the reverse. A model that had seen a segment
    would only repeat its vote.
    """
    sentences = [
        [[token.strip() for token in tokenize(row.candidates[s][0])] for s in teachers if s not in row.faults]
        for row in rows
    ]
    halves = [[words for row in sentences[parity::2] for words in row] or [[]] for parity in (0, 1)]
    if given or not held_out:
        everything = halves[0] + halves[1]
        return [_centred(given or estimate(everything, ORDER), everything)] * len(rows)
    if len(rows) < MIN_SEGMENTS:
        return [None] * len(rows)
    models = [_centred(estimate(halves[1 - parity], ORDER), halves[parity]) for parity in (0, 1)]
    return [models[place % 2] for place in range(len(rows))]


def _centred(model: LanguageModel, sentences: list[list[str]]) -> LanguageModel:
    """The model with an average word scoring 0, so that its weight does not also shorten the output."""
    mean = model.score(sentences).sum() / sum(len(words) + 1 for words in sentences)
    tables = model.tables._replace(log_probability=model.tables.log_probability - np.float32(mean))
    return LanguageModel(model.vocabulary, tables)
