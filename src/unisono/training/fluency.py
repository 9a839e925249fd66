"""The language models whose scores reward dual learning."""

import math
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from unisono.decoding.ensemble import Ensemble
from unisono.lm.arpa import read_arpa
from unisono.lm.kneser_ney import estimate
from unisono.models.folders import find_folder, model_digest
from unisono.native import Array
from unisono.text.files import PathLike, digest
from unisono.text.tokens import words_of
from unisono.training.corpora import Corpus
from unisono.training.team import Team

Fluency = Callable[[Sequence[str]], Array]  # natural log-probabilities
_MOST_LINES = 1_000_000


def fluency_digest(model: PathLike) -> str:
    return digest(model) if Path(model).is_file() else model_digest(find_folder(model))


def load_fluency(model: PathLike | None, text: Corpus, lines: int, team: Team) -> Fluency:
    """An ARPA file, a decoder-only model, or else a 4-gram model of the `text`, which has about that many `lines`."""
    if model and not Path(model).is_file():
        neural = Ensemble(model, threads=team.threads, device=str(team.device))
        return lambda texts: np.array([own[0].sum() for own in neural.token_scores([""] * len(texts), texts, cut=True)])
    sample = islice(text.pairs(), 0, None, -(-lines // _MOST_LINES))
    ngrams = read_arpa(model) if model else estimate(words_of(line) for line, _ in sample)
    return lambda texts: math.log(10) * ngrams.score(list(map(words_of, texts)))
