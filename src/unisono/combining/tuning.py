"""Learn how to combine a set of systems from a tuning set, and measure what that gains."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, cast

import numpy as np

from unisono.combining import consensus
from unisono.combining import features as f
from unisono.combining.candidates import Proposer, whole_features
from unisono.combining.combiner import RERANKED, Combiner, Reranker, Resources
from unisono.combining.glossary import Glossary
from unisono.combining.guards import Guard
from unisono.combining.inputs import BLOCK_SEGMENTS, Output, screened_blocks
from unisono.combining.optimizer import optimize, slopes
from unisono.combining.profile import METHOD_TITLES, Consensus, Method, Profile, RankWeights, Unit
from unisono.combining.ratings import tune_to_ratings
from unisono.combining.segment import Segment
from unisono.combining.trials import FOLDS, judge
from unisono.combining.tuning_set import TuningSet
from unisono.errors import UnisonoError
from unisono.lm.model import LanguageModel
from unisono.metrics.ngrams import characters, find
from unisono.metrics.scoring import References, references_by_segment
from unisono.native import Array
from unisono.parallel import batched, forked_map
from unisono.text.conventions import usual_styles
from unisono.text.files import PathLike
from unisono.text.languages import CHINESE, language_code

_log = logging.getLogger("unisono")
MAX_SEGMENTS = 50_000
_EXAMPLES = 400_000  # n-grams that each consensus model learns from
_VARIATIONS = 4  # searches under disturbed weights, which show the optimiser what else is within reach
_FLUENT_SHARE = 0.85  # of the best system's score
_GIVEN_FLUENCY = 0.08  # where the weight of the user's language model starts
_FLUENCY_PER_EXCESS, _MAX_FLUENCY = 6.0, 0.16


def tune(
    systems: Mapping[str, Output],
    references: References | None,
    *,
    to: str,
    source: Iterable[str] | None = None,
    method: str = "auto",
    metric: str = "both",
    human_scores: Mapping[str, Sequence[float]] | None = None,
    rank_weights: RankWeights = "reciprocal",
    glossary: Glossary | Mapping[str, str] | PathLike | None = None,
    lm: LanguageModel | PathLike | None = None,
    thesaurus: PathLike | None = None,
    rerank: Reranker | None = None,
) -> Profile:
    """Tune to `references`, or to `human_scores` (higher is better), and return a profile for `combine`.

    The profile's `trials` hold the cross-validated scores. With `method="auto"` its method is their winner,
    which may be the best system alone.
    """
    language, resources = language_code(to), Resources.load(glossary, lm, thesaurus, rerank)
    if method not in ("auto", "select", *(("network", "paper") if human_scores is None else ())):
        raise UnisonoError(f"Cannot tune {method!r}. Choose auto or select; with references, also network or paper.")
    rows = []
    for block in screened_blocks(systems, source):
        rows += block
        if len(rows) > MAX_SEGMENTS:
            raise UnisonoError(f"Tuning takes at most {MAX_SEGMENTS:,} segments. A few hundred are enough.")
    needs = [need for need in ("lm", "rerank", "thesaurus") if getattr(resources, need) is not None]
    untuned = Profile.untuned(sorted(systems), language)
    start = Profile.model_validate(untuned.model_dump() | {"needs": needs, "rank_weights": rank_weights})
    if human_scores is not None:
        profile = tune_to_ratings(rows, human_scores, start, resources)
    elif references is None:
        raise UnisonoError("Tuning needs references (--ref) or human scores (--human-scores).")
    else:
        by_segment = references_by_segment(references, dict.fromkeys(systems, rows))
        data = TuningSet(rows, by_segment, language, metric)
        if len(rows) < 2 * FOLDS:
            _log.info("%d segments are too few to learn from. A few hundred are best.", len(rows))
            return _best_alone(data, start, "single" if method == "auto" else cast(Method, method))
        styles = start.styles | usual_styles(chain.from_iterable(by_segment), language)
        start = start.model_copy(update={"styles": styles, "affinities": {}})
        methods: list[Method] = ["select"] if method == "select" else ["select", "network"]
        methods += ["paper"] if method == "paper" else []
        units: list[Unit] = ["token", "chinese-word"] if language in CHINESE and method != "select" else ["token"]
        attempts = [_Tuner(data, start.model_copy(update={"unit": unit}), resources).run(methods) for unit in units]
        profile = max(attempts, key=lambda attempt: attempt[1])[0]
    return profile if method == "auto" else profile.model_copy(update={"method": cast(Method, method)})


def _best_alone(data: TuningSet, start: Profile, method: Method) -> Profile:
    best = data.best_system(np.arange(len(data.rows)))
    trials = judge({"single": data.systems[:, best]}, data.scorers, data.quality)[1]
    weights = {method: f.DEFAULT_WEIGHTS[method]}
    return start.model_copy(
        update={"method": method, "best_system": sorted(start.priors)[best], "trials": trials, "weights": weights}
    )


class _Pool(NamedTuple):
    """For each segment, candidates' features [candidates, FEATURES] and statistics [candidates, statistics]."""

    texts: list[list[str]]
    features: list[Array]
    statistics: list[Array]

    def picks(self, weights: Array, segments: Iterable[int]) -> list[int]:
        return [int((self.features[segment] @ weights).argmax()) for segment in segments]


class _Tuner:
    def __init__(self, data: TuningSet, start: Profile, resources: Resources) -> None:
        self._data, self._profile, self._resources = data, start, resources
        self._names, self._all = sorted(start.priors), np.arange(len(data.rows))
        self._fold_models: list[tuple[Array, Array]] = []

    def _learned(self, **update: Any) -> None:
        self._profile = self._profile.model_copy(update=update)

    def _combiner(self, method: Method) -> Combiner:
        return Combiner(self._names, self._profile, method, self._resources)

    def run(self, methods: Sequence[Method]) -> tuple[Profile, float]:
        """The profile, and its cross-validated quality."""
        data = self._data
        scores, best = data.quality(data.systems.sum(0)), data.best_system(self._all)
        fluent = [
            name for name, score in zip(self._names, scores, strict=True) if score >= _FLUENT_SHARE * scores[best]
        ]
        self._learned(best_system=self._names[best], fluent_systems=fluent)
        _log.info("Learning whom to trust, by %s.", self._profile.unit.replace("-", " "))
        self._learn_consensus()
        held_out: dict[Method, Array] = {"single": np.empty_like(data.systems[:, 0])}
        for fold in range(FOLDS):
            test = data.folds == fold
            held_out["single"][test] = data.systems[test, data.best_system(~test)]
        weights: dict[Method, Array] = {}
        for method in methods:
            _log.info("Tuning the %s.", METHOD_TITLES[method])
            if method == "select":
                start = self._first_guess()
                pool = self._pool(method, start[None])
            else:
                start, pool = self._explore(method, weights["select"])
            weights[method], held_out[method] = self._cross_validate(pool, method, start)
        winner, trials = judge(held_out, data.scorers, data.objective(self._all))
        named = {
            method: {name: value for name, value in zip(f.FEATURES, own.round(6).tolist(), strict=True) if value}
            for method, own in weights.items()
        }
        self._learned(method=winner, trials=trials, weights=named)
        return self._profile, max(float(data.quality(held_out[method].sum(0))) for method in methods)

    def _learn_consensus(self) -> None:
        """Fit the consensus models on all segments for the profile, and without each fold for honest tuning."""
        data, electorate, random = self._data, self._combiner("select").electorate, np.random.default_rng(0)
        examples: tuple[list[Array], list[Array]] = (
            [],
            [],
        )  # for words and characters: [items, clues + label + fold]
        size = sum(len(row.candidates[0][0]) + 1 for row in data.rows) * len(self._names) ** 0.7
        for row, references, fold in zip(data.rows, data.references, data.folds, strict=True):
            segment = Segment(row, electorate)
            words, tokens = segment.words, [electorate.tokenize(own.strip()) for own in references]
            for store, evidence, truth, density in (
                (examples[0], words.evidence, words.encode(tokens), 0.7),
                (examples[1], segment.characters, characters(references), 3.0),
            ):
                labels = np.zeros(len(evidence.ngrams.keys) + 1, np.float32)  # the last cell takes the misses
                labels[find(evidence.ngrams, truth, evidence.hits.shape[1])] = 1
                kept = 1 + np.flatnonzero(random.random(len(labels) - 2) < _EXAMPLES / (density * size))
                store.append(
                    np.column_stack([evidence.clues.T[kept], labels[kept], np.full(len(kept), fold, np.float32)])
                )
        tables = [np.concatenate(store) for store in examples]
        if any((table[:, -1] == fold).all() for table in tables for fold in range(FOLDS)):
            raise UnisonoError("The systems' lines are nearly all blank, so there is nothing to learn from.")

        def fit(fold: int) -> tuple[Array, Array]:
            words, letters = (consensus.fit(t[:, :-2], t[:, -2], np.flatnonzero(t[:, -1] != fold)) for t in tables)
            return words, letters

        (word_model, character_model), *self._fold_models = forked_map(fit, range(-1, FOLDS))
        priors = consensus.influence(word_model, tables[0][:: 1 + len(tables[0]) // 10_000, :-2], len(self._names))
        self._learned(
            priors=dict(zip(self._names, priors.round(5).tolist(), strict=True)),
            word_consensus=Consensus.from_matrix(word_model, self._names),
            character_consensus=Consensus.from_matrix(character_model, self._names),
        )

    def _first_guess(self) -> Array:
        """What one more match or word is worth to the metric itself. Tuning has little left to do from here."""
        data = self._data
        totals = data.systems[:, data.best_system(self._all)].sum(0) + 1
        worth, weights = slopes(data.quality, totals), np.zeros(f.COUNT)
        weights[f.MATCH : f.MATCH + 4] = worth[2:6]
        weights[f.WORDS] = 0.75 * worth[6:10].sum()  # the brevity penalty gives back a part
        weights[f.CHARACTER_MATCH], weights[f.CHARACTERS] = worth[22:].sum(), worth[10:16].sum()
        per_word = weights[f.MATCH : f.MATCH + 4].sum() + weights[f.CHARACTER_MATCH] * totals[10] / totals[0]
        return weights * 2 / max(per_word, 1e-12)

    def _explore(self, method: Method, selection: Array) -> tuple[Array, _Pool]:
        """Weights to start from, and a pool of the spliced candidates that lie around them."""
        if method == "paper":
            start = f.weight_vector(f.DEFAULT_WEIGHTS[method])
            pool = self._pool(method, _varied(start, 0.6))
            for _ in range(2):  # there is no theory to start near the optimum with
                start = self._optimize(pool, method, start, self._all)
                more = self._pool(method, _varied(start, 0.3))
                pool = _Pool(
                    [],
                    *(
                        [np.concatenate(pair) for pair in zip(*both, strict=True)]
                        for both in zip(pool[1:], more[1:], strict=True)
                    ),
                )
            return start, pool
        start = selection.copy()
        start[f.RESTYLED], start[f.LANGUAGE_MODEL] = 0, _GIVEN_FLUENCY if self._resources.lm else 0
        pool = self._pool(method, _varied(start, 0.2))
        if not self._resources.lm and (fluency := self._fluency_needed(pool, start)) > 0.01:
            start[f.LANGUAGE_MODEL] = fluency
            pool = self._pool(method, _varied(start, 0.2))
        return start, pool

    def _fluency_needed(self, pool: _Pool, start: Array) -> float:
        """A language-model weight in proportion to how much less predictable than the best system the output is.

        Scores never ask for this: a faithful translation has rare words. Readers notice its absence.
        """
        combiner, data, best = (
            self._combiner("network"),
            self._data,
            self._names.index(self._profile.best_system),
        )
        picks = pool.picks(self._optimize(pool, "network", start, self._all), self._all)
        totals = np.zeros((2, 2))  # [the best system, the output] by [log-probability, words]
        for row, texts, pick, lm in zip(data.rows, pool.texts, picks, self._language_models(combiner), strict=True):
            if lm and best not in row.faults:
                pair = [
                    [t.strip() for t in combiner.electorate.tokenize(text)]
                    for text in (row.candidates[best][0], texts[pick])
                ]
                totals += np.column_stack([lm.score(pair), [len(words) + 1 for words in pair]])
        theirs, ours = totals[:, 0] / np.maximum(totals[:, 1], 1)
        return float(min(_FLUENCY_PER_EXCESS * (theirs - ours), _MAX_FLUENCY))

    def _language_models(self, combiner: Combiner) -> list[LanguageModel | None]:
        rows = self._data.rows
        blocks = (rows[first : first + BLOCK_SEGMENTS] for first in range(0, len(rows), BLOCK_SEGMENTS))
        return [lm for block in blocks for lm in combiner.language_models(block)]

    def _pool(self, method: Method, weightings: Array) -> _Pool:
        data, combiner = self._data, self._combiner(method)
        wanted = weightings[0, f.LANGUAGE_MODEL] or self._resources.lm
        models = self._language_models(combiner) if wanted else [None] * len(data.rows)
        judges = [replace(combiner.judges, word_consensus=w, character_consensus=c) for w, c in self._fold_models]

        def propose(place: int) -> tuple[list[str], Array, Array]:
            segment = Segment(data.rows[place], combiner.electorate)
            guard, count = Guard(segment, self._resources.glossary), len(segment.texts)
            proposer = Proposer(segment, guard, judges[data.folds[place]], models[place])
            if method == "select" or count == 1:
                allowed = guard.shortlist(range(count), count)
                texts, features = (
                    [segment.originals[h] for h in allowed],
                    whole_features(segment, proposer)[allowed],
                )
            else:
                candidates = proposer.splice(method, weightings)
                texts, features = (
                    ["".join(runs) for runs, _ in candidates],
                    np.array([row for _, row in candidates]),
                )
            if self._resources.rerank:
                kept = np.argsort(-(features @ weightings[0]), kind="stable")[:RERANKED].tolist()
                texts, features = [texts[i] for i in kept], features[kept]
            return texts, features, data.statistics(place, texts)

        parts = forked_map(lambda places: list(map(propose, places)), batched(range(len(data.rows)), 25))
        pool = _Pool(*map(list, zip(*chain.from_iterable(parts), strict=True)))
        if self._resources.rerank:
            for features, scores in zip(pool.features, combiner.rerank(data.rows, pool.texts), strict=True):
                features[:, f.RERANKER] = scores
        return pool

    def _optimize(self, pool: _Pool, method: Method, start: Array, among: Array) -> Array:
        stiffness = np.full(f.COUNT, np.inf)
        if method == "paper":
            stiffness[[f.CONFIDENCE, f.NULLS, f.LANGUAGE_MODEL, f.WORDS]] = 0.3
        else:
            # The first guess is right about matches, so only length and the user's aids move easily.
            stiffness[: f.LANGUAGE_MODEL] = 30
            stiffness[[f.WORDS, f.CHARACTERS, f.RESTYLED]] = 1
            stiffness[f.LANGUAGE_MODEL] = 1 if self._resources.lm else np.inf
        stiffness[f.RERANKER] = 0.3
        features, statistics = ([column[i] for i in among] for column in (pool.features, pool.statistics))
        return optimize(features, statistics, self._data.objective(among), start, stiffness * 600 / len(among))

    def _cross_validate(self, pool: _Pool, method: Method, start: Array) -> tuple[Array, Array]:
        """Weights from all segments, and [segments, statistics] under weights that never saw the segment."""
        folds, held_out = self._data.folds, np.empty_like(self._data.systems[:, 0])
        for fold in range(FOLDS):
            test = np.flatnonzero(folds == fold)
            weights = self._optimize(pool, method, start, np.flatnonzero(folds != fold))
            held_out[test] = [pool.statistics[i][pick] for i, pick in zip(test, pool.picks(weights, test), strict=True)]
        return self._optimize(pool, method, start, self._all), held_out


def _varied(weights: Array, spread: float) -> Array:
    """[1 + _VARIATIONS, FEATURES] the weights, then disturbed in pairs of opposite directions."""
    noise = np.random.default_rng(0).normal(0, spread, (_VARIATIONS // 2, len(weights)))
    noise[0, [f.WORDS, f.CHARACTERS]] = 1.5 * spread  # length matters most, so one pair is sure to span it
    result: Array = weights * np.exp(np.concatenate([np.zeros((1, len(weights))), noise, -noise]))
    return result
