"""Language identification: py3langid's naive Bayes model, run by a compiled loop."""

from functools import cache
from typing import NamedTuple

import numpy as np

from unisono.native import Array, vector_kernel
from unisono.text.languages import CHINESE, language_code

_STEPS = 16  # weights are bytes, in sixteenths of a nat, so that the model fits the cache
_ENOUGH_BYTES = 400
# Corpora of one of these languages hold much text that the model cannot tell from the others.
_ALIKE = [CHINESE, *(set(group.split()) for group in ("bs hr sr sh", "id ms", "no nb nn", "ar ary arz", "lv ltg"))]


class _Model(NamedTuple):
    moves: Array  # [rows * 256] an automaton over bytes, whose states stand for n-grams
    states: Array  # [states, 2] each state's row in `moves`, and its feature or -1
    costs: Array  # [features, languages] uint8
    priors: Array  # [languages]


@cache
def _load() -> tuple[_Model, list[str]]:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    found = LanguageIdentifier.from_model_file(MODEL_FILE)
    states = np.stack([np.array(found.tk_row, np.int32) << 8, np.array(found.tk_output, np.int32)], 1)
    padding = -len(found.nb_classes) % 16  # whole vectors
    costs = (found.nb_ptc.astype(np.float32) * -_STEPS + 0.5).clip(0, 255).astype(np.uint8)
    costs, priors = np.pad(costs, [(0, 0), (0, padding)], constant_values=255), np.pad(found.nb_pc, (0, padding))
    model = _Model(np.asarray(found.tk_nextmove), states, costs, priors.astype(np.float32) * _STEPS)
    return model, list(map(language_code, found.nb_classes))


def is_known(language: str) -> bool:
    return bool(_accepted(language).any())


def _accepted(language: str) -> Array:
    model, names = _load()
    alike = next((group for group in _ALIKE if language in group), {language})
    return np.isin(np.arange(len(model.priors)), [place for place, name in enumerate(names) if name in alike])


def language_leads(text: str, language: str) -> tuple[Array, Array]:
    """For lines that each end in LF: by how much `language` is likelier than any other, and that other's name.

    A lead is in nats over the root of the line's size, which makes long and short lines comparable.
    """
    model, names = _load()
    leads, rivals = np.zeros(text.count("\n"), np.float32), np.zeros(text.count("\n"), np.int32)
    _identify(model, np.frombuffer(text.lower().encode(), np.uint8), _accepted(language), leads, rivals)
    return leads, np.array(names)[rivals]


@vector_kernel
def _identify(model: _Model, text: Array, accepted: Array, leads: Array, rivals: Array) -> None:
    moves, states, costs, priors = model
    gains = np.empty(_ENOUGH_BYTES, np.float32)  # the model counts a feature as log(1 + occurrences)
    for count in range(_ENOUGH_BYTES):
        gains[count] = np.log((count + 2) / (count + 1))
    counts, weights = np.zeros(len(costs), np.int16), np.empty(_ENOUGH_BYTES, np.float32)
    features, scores = np.empty(_ENOUGH_BYTES, np.int32), np.empty(len(priors), np.float32)
    line, state, size, used = 0, 0, 0, 0
    for byte in text:
        if byte != 10:
            if size < _ENOUGH_BYTES:
                state, size = np.int64(moves[states[state, 0] + byte]), size + 1
                features[used] = states[state, 1]
                used += features[used] >= 0
            continue
        for index in range(used):
            weights[index] = gains[counts[features[index]]]
            counts[features[index]] += 1
        for language in range(len(scores)):
            scores[language] = priors[language]
        for index in range(used):
            feature, weight = features[index], weights[index]
            counts[feature] = 0
            for language in range(len(scores)):
                scores[language] -= weight * np.float32(costs[feature, language])
        own = other = -np.inf
        for language in range(len(scores)):
            if accepted[language]:
                own = max(own, scores[language])
            elif scores[language] > other:
                other, rivals[line] = scores[language], language
        leads[line] = (own - other) / _STEPS / np.sqrt(size) if used else 0
        line, state, size, used = line + 1, 0, 0, 0
