"""The features that rank a segment's candidates. A candidate's score is their weighted sum."""

from collections.abc import Mapping

import numpy as np

from unisono.native import Array

FEATURES = (
    # Expected matches with the reference: of word n-grams by order, and of character n-grams.
    *("match1", "match2", "match3", "match4", "character_match"),
    *("words", "characters"),
    # The paper's: the log of each slot's vote, null arcs, and a language model's log-probability.
    *("confidence", "nulls", "language_model"),
    # Of whole candidates, so the search through a network does not see them.
    *("restyled", "log_length", "reranker"),
)
COUNT, MATCH = len(FEATURES), FEATURES.index("match1")
CHARACTER_MATCH, WORDS, CHARACTERS = range(MATCH + 4, MATCH + 7)
CONFIDENCE, NULLS, LANGUAGE_MODEL, RESTYLED, LOG_LENGTH, RERANKER = range(CHARACTERS + 1, COUNT)

DEFAULT_WEIGHTS = {
    "single": {},
    "select": {"restyled": -0.04},
    "network": {
        "match1": 0.12,
        "match2": 0.2,
        "match3": 0.28,
        "match4": 0.4,
        "character_match": 0.2,
        "words": -0.4,
        "characters": -0.04,
    },
    "paper": {"confidence": 0.2, "nulls": -0.02, "language_model": 0.2, "words": 0.02},
}


def weight_vector(weights: Mapping[str, float]) -> Array:
    return np.array([weights.get(name, 0.0) for name in FEATURES])
