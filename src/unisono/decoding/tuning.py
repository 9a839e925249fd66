"""Choose an ensemble's members, weights, fusion rule and length penalty on a tuning set.

Each member decodes the set once, and scores every member's candidates once. Mixtures are then compared on
those cached scores, which costs no decoding. Only the finalists are decoded for real, and that decides.
"""

import logging
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, get_args

import numpy as np

from unisono.combining.inputs import Row
from unisono.combining.trials import judge
from unisono.combining.tuning_set import TuningSet
from unisono.decoding.ensemble import Ensemble
from unisono.decoding.fusion import Fusion
from unisono.decoding.profile import EnsembleProfile, Outcome, short_names
from unisono.decoding.settings import Search, penalty
from unisono.errors import UnisonoError
from unisono.metrics.ngrams import bounds_of
from unisono.metrics.scoring import References, references_by_segment
from unisono.native import Array
from unisono.text.languages import scoring_language

_log = logging.getLogger("unisono")
_ALPHAS = (1.0, 0.6, 1.4, 0.2, 1.8, 2.4)  # ties prefer the first
_SLOPES = (0.0, -0.2, 0.2, -0.4, 0.4)
_STEPS = (0.1, 0.25, 1 / 3, 0.5)  # shares that a member may take from the mixture so far
_LEAST_GAIN = 0.02


class _Setting(NamedTuple):
    weights: tuple[float, ...]
    fusion: Fusion = "arithmetic"
    alpha: float = 1.0
    slope: float = 0.0


def tune_ensemble(
    ensemble: Ensemble,
    source: Sequence[str],
    references: References,
    *,
    to: str | None = None,
    beam: int = 4,
    metric: str = "both",
    budget: float | None = None,
) -> EnsembleProfile:
    """Tune among the ensemble's members. `budget` caps decoding time, as a multiple of the best member's."""
    by_segment = references_by_segment(references, {"the source": source})
    if budget is not None and not budget >= 1:
        raise UnisonoError("The budget is a multiple of the best member's time, so it must be at least 1.")
    data = TuningSet(
        [Row((), line, {}) for line in source],
        by_segment,
        to or scoring_language(own[0] for own in by_segment),
        metric,
    )
    members, names = ensemble.members, short_names([member.name for member in ensemble.members])
    decoded: dict[_Setting, tuple[float, Array]] = {}  # seconds, and statistics [segments, statistics]
    pools: list[dict[str, None]] = [{} for _ in source]

    def decode(setting: _Setting, label: str) -> None:
        if setting not in decoded:
            _log.info("Decoding with %s.", label)
            tried, began = ensemble.reweighted(setting.weights, setting.fusion), time.perf_counter()
            found = tried.search(
                source, beam=beam, nbest=beam, length_penalty=setting.alpha, length_slope=setting.slope
            )
            seconds = time.perf_counter() - began
            decoded[setting] = (
                seconds,
                np.concatenate([data.statistics(i, [own[0].text]) for i, own in enumerate(found)]),
            )
            for pool, candidates in zip(pools, found, strict=True):
                pool.update(dict.fromkeys(own.text for own in candidates))

    def quality(setting: _Setting) -> float:
        return float(data.quality(decoded[setting][1].sum(0)))

    alone = [_Setting(tuple(row)) for row in np.eye(len(members)).tolist()]
    translators = [place for place, member in enumerate(members) if member.reads_source]
    ensemble.translate(source[:2], beam)  # so that no member's time includes compiling
    for place in translators:
        decode(alone[place], names[place])
    best = max(translators, key=lambda place: quality(alone[place]))
    costs = np.array([decoded.get(setting, decoded[alone[best]])[0] for setting in alone]) / decoded[alone[best]][0]

    _log.info("Scoring every candidate with every member.")
    cache = _ScoreCache(ensemble, source, [list(pool) for pool in pools], data)
    mixtures = [
        cache.grow(alone[best]._replace(fusion=rule), costs, budget or np.inf) for rule in ("arithmetic", "geometric")
    ]
    mixtures.append(mixtures[0]._replace(fusion="vote"))  # votes cannot be replayed from the cache
    if costs.sum() <= (budget or np.inf):  # the cache lacks what only a mixture would write
        mixtures.append(_Setting((1 / len(members),) * len(members)))
    finalists = {"best member": alone[best]}
    for label, setting in zip((*get_args(Fusion), "equal weights"), mixtures, strict=False):
        if np.count_nonzero(setting.weights) == 1:
            label, setting = "best member, tuned", setting._replace(fusion="arithmetic")
        if setting not in finalists.values():
            finalists[label] = setting
            decode(setting, label)

    def compare(settings: dict[str, _Setting]) -> tuple[str, Any]:
        return judge({label: decoded[own][1] for label, own in settings.items()}, data.scorers, data.quality)

    winner = compare(finalists)[0]
    sloped = max((finalists[winner]._replace(slope=slope) for slope in _SLOPES), key=cache.quality)
    if sloped.slope:
        label = f"{winner}, penalty by length"
        finalists[label] = sloped
        decode(sloped, label)
        winner = compare({winner: finalists[winner], label: sloped})[0]
    chosen, trials = finalists[winner], compare(finalists)[1]
    return EnsembleProfile(
        weights={name: round(weight, 4) for name, weight in zip(names, chosen.weights, strict=True)},
        fusion=chosen.fusion,
        length_penalty=chosen.alpha,
        length_slope=chosen.slope,
        best_member=names[best],
        chosen=winner,
        outcomes={label: Outcome(seconds=decoded[own][0], scores=trials[label]) for label, own in finalists.items()},
    )


class _ScoreCache:
    """Every member's log-probability for every token of every candidate."""

    def __init__(self, ensemble: Ensemble, source: Sequence[str], pools: list[list[str]], data: TuningSet) -> None:
        self._data, self._source, self._firsts = data, source, bounds_of(map(len, pools))[:-1]
        self._segments = np.repeat(np.arange(len(pools)), list(map(len, pools)))
        self._statistics = np.concatenate([data.statistics(i, pool) for i, pool in enumerate(pools)])
        sources, texts = [source[i] for i in self._segments.tolist()], [text for pool in pools for text in pool]
        # Members that spell every candidate alike can be mixed token by token: their places, and their scores.
        self._groups: dict[bytes, tuple[list[int], list[Array]]] = {}
        for place, weights in enumerate(np.eye(len(ensemble.members)).tolist()):
            scores = [
                own[0] for own in ensemble.reweighted(weights, "arithmetic").token_scores(sources, texts, cut=True)
            ]
            places, columns = self._groups.setdefault(bounds_of(map(len, scores)).tobytes(), ([], []))
            places.append(place)
            columns.append(np.concatenate(scores).astype(float))

    def quality(self, setting: _Setting) -> float:
        """Of the candidates that the setting ranks first. The geometric mean goes without its normaliser."""
        totals = lengths = np.zeros(len(self._segments))
        for key, (places, columns) in self._groups.items():
            weights, bounds = np.array(setting.weights)[places], np.frombuffer(key, np.int64)
            if share := weights.sum():
                used = [(weight / share, column) for weight, column in zip(weights, columns, strict=True) if weight]
                if setting.fusion == "geometric":
                    fused = sum(weight * column for weight, column in used)
                else:
                    fused = np.log(sum(weight * np.exp(column) for weight, column in used))
                totals, lengths = (
                    totals + share * np.add.reduceat(fused, bounds[:-1]),
                    lengths + share * np.diff(bounds),
                )
        alphas = Search(length_penalty=setting.alpha, length_slope=setting.slope).alphas(self._source)
        picks = np.lexsort((-totals / penalty(lengths, alphas[self._segments]), self._segments))[self._firsts]
        return float(self._data.quality(self._statistics[picks].sum(0)))

    def grow(self, setting: _Setting, costs: Array, budget: float) -> _Setting:
        """Greedily give more weight to whichever member helps most (after Caruana et al. 2004)."""
        reached = self.quality(setting)
        while True:
            options = [setting._replace(alpha=alpha) for alpha in _ALPHAS]
            for member in np.eye(len(costs)):
                for step in _STEPS:
                    weights = (1 - step) * np.array(setting.weights) + step * member
                    if costs[weights > 0].sum() <= budget:
                        options.append(setting._replace(weights=tuple(weights.tolist())))
            qualities = list(map(self.quality, options))
            if max(qualities) < reached + _LEAST_GAIN:
                return setting
            setting, reached = options[int(np.argmax(qualities))], max(qualities)
