"""A tuning set: screened rows, their references, and the scores that candidates earn against them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from unisono.combining.inputs import Row
from unisono.combining.trials import assign_folds
from unisono.errors import UnisonoError
from unisono.metrics.definitions import Bleu, Chrf
from unisono.metrics.significance import Scorer
from unisono.native import Array

_BLEU_COLUMNS = 10


class TuningSet:
    def __init__(self, rows: Sequence[Row], references: Sequence[Sequence[str]], language: str, metric: str) -> None:
        if metric not in ("bleu", "chrf", "both"):
            raise UnisonoError(f"Unknown metric {metric!r}. Choose bleu, chrf or both.")
        self.rows, self.references, self.folds = rows, references, assign_folds(len(rows))
        self._bleu, self._chrf, self._metric = Bleu(language), Chrf(language), metric
        self.scorers: dict[str, Scorer] = {
            "bleu": lambda totals: self._bleu.score(totals[..., :_BLEU_COLUMNS]),
            "chrf": lambda totals: self._chrf.score(totals[..., _BLEU_COLUMNS:]),
        }

    @cached_property
    def systems(self) -> Array:
        """[segments, systems, statistics]"""
        return np.stack([self.statistics(i, [own[0] for own in row.candidates]) for i, row in enumerate(self.rows)])

    def statistics(self, segment: int, texts: Sequence[str]) -> Array:
        """[texts, statistics] BLEU's, then chrF's."""
        references = self.references[segment]
        return np.column_stack([self._bleu.statistics(texts, references), self._chrf.statistics(texts, references)])

    def quality(self, totals: Array) -> Array:
        """The score to raise."""
        if self._metric != "both":
            return self.scorers[self._metric](totals)
        result: Array = self.scorers["bleu"](totals) + self.scorers["chrf"](totals)
        return result

    def best_system(self, among: Array) -> int:
        return int(self.quality(self.systems[among].sum(0)).argmax())

    def objective(self, among: Array) -> Scorer:
        """The quality on the segments `among`. A gain in one of two metrics does not excuse a loss in the other."""
        best = self.systems[among, self.best_system(among)].sum(0)
        floors = [(scorer, scorer(best)) for scorer in self.scorers.values() if self._metric == "both"]

        def value(totals: Array) -> Array:
            losses = sum(np.logaddexp(0, 5 * (floor - scorer(totals))) / 5 for scorer, floor in floors)
            result: Array = self.quality(totals) - 3 * losses
            return result

        return value
