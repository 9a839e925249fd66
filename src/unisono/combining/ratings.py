"""Tune selection to human ratings of each system's segments.

Only whole segments have ratings, so nothing is spliced. A rating is noisy but exists for every candidate, so
weights come from a regression on each segment's ranking, which uses them all.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from unisono.combining import features as f
from unisono.combining.candidates import affinities, whole_features
from unisono.combining.combiner import Combiner, Resources
from unisono.combining.guards import Guard
from unisono.combining.inputs import Row
from unisono.combining.profile import Method, Profile
from unisono.combining.segment import Segment
from unisono.combining.trials import FOLDS, assign_folds, judge
from unisono.errors import UnisonoError
from unisono.native import Array

_RIDGE = 8.0
_LENGTH_SCALE = 1.7  # against similarities from 0 to 1, as the ridge sees them


def tune_to_ratings(
    rows: Sequence[Row], ratings: Mapping[str, Sequence[float]], start: Profile, resources: Resources
) -> Profile:
    names = sorted(start.priors)
    table = _rating_table(ratings, names, len(rows))
    rated = np.flatnonzero(np.isfinite(table).all(1))
    if len(rated) < 2 * FOLDS:
        raise UnisonoError(f"Tuning needs {2 * FOLDS} segments that are rated for every system, not {len(rated)}.")
    table, rows = table[rated], [rows[place] for place in rated.tolist()]
    combiner = Combiner(names, start, "select", resources)
    features, eligible = map(np.array, zip(*(_describe(row, combiner) for row in rows), strict=True))
    scales = np.array([_LENGTH_SCALE, 1.0])
    if resources.rerank:
        features[..., 1] = combiner.rerank(rows, [[own[0] for own in row.candidates] for row in rows])
        scales[1] = 0.3 / max(features[..., 1].std(1).mean(), 1e-12)
    features[..., :2] *= scales
    ranks = np.sign(table[:, :, None] - table[:, None]).mean(2)  # [segments, systems] from -1 to 1

    folds, held_out = (
        assign_folds(len(rows)),
        dict[Method, Array](single=np.ones((len(rows), 2)), select=np.ones((len(rows), 2))),
    )
    for fold in range(FOLDS):
        train, test = folds != fold, np.flatnonzero(folds == fold)
        scores = features[test] @ _regress(features[train], ranks[train], eligible[train])
        held_out["select"][test, 0] = table[test, np.where(eligible[test], scores, -np.inf).argmax(1)]
        held_out["single"][test, 0] = table[test, table[train].mean(0).argmax()]
    winner, trials = judge(held_out, {"human": _mean}, _mean)
    weights = _regress(features, ranks, eligible)
    length, reranker = (weights[:2] * scales).tolist()
    return start.model_copy(
        update={
            "method": winner,
            "best_system": names[table.mean(0).argmax()],
            "weights": {"select": {"log_length": length, "reranker": reranker}},
            "affinities": dict(zip(names, map(tuple, weights[2:].reshape(-1, 2).tolist()), strict=True)),
            "trials": trials,
        }
    )


def _mean(totals: Array) -> Array:
    result: Array = totals[..., 0] / totals[..., 1]
    return result


def _rating_table(ratings: Mapping[str, Sequence[float]], names: Sequence[str], segments: int) -> Array:
    for name in names:
        if name not in ratings:
            raise UnisonoError(f"{name} has no human scores. Rate it, or leave it out.")
        if len(ratings[name]) != segments:
            raise UnisonoError(f"{name} has {segments} segments, but {len(ratings[name])} human scores.")
    return np.array([ratings[name] for name in names], float).T


def _describe(row: Row, combiner: Combiner) -> tuple[Array, Array]:
    """[systems, features] of each system's first candidate, and [systems] whether it may win."""
    segment = Segment(row, combiner.electorate)
    guard, count = Guard(segment, combiner.resources.glossary), len(segment.texts)
    whole = whole_features(segment, None)[:, [f.LOG_LENGTH, f.RERANKER]]
    features = np.column_stack([whole, affinities(segment, with_bleu=True).reshape(count, -1)])
    own = segment.ballots.argmax(0)
    return features[own], np.isin(own, guard.shortlist(range(count), count)) & segment.ballots.any(0)


def _regress(features: Array, ranks: Array, eligible: Array) -> Array:
    """Ridge regression on differences within a segment."""
    shares = eligible / np.maximum(eligible.sum(1, keepdims=True), 1)
    inputs = (features - (features * shares[..., None]).sum(1, keepdims=True))[eligible]
    return np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(inputs.shape[1]), inputs.T @ ranks[eligible])
