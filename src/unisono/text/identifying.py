"""Language identification: py3langid's naive Bayes model, run by a compiled loop."""

from functools import cache
from typing import NamedTuple

import numpy as np

from unisono.native import Array, kernel, vector_kernel
from unisono.text.languages import CHINESE, language_code

_STEPS = 16  # weights are bytes, in sixteenths of a nat, so that the model fits the cache
ENOUGH_BYTES = 400  # of a line; the rest is not read
_LANES = 16
_LONGEST_NGRAM = 16  # bytes, with room to spare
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
    padding = -len(found.nb_classes) % 32  # whole vectors
    priors = np.pad(found.nb_pc, (0, padding))
    costs = np.full((len(found.nb_ptc), len(priors)), 255, np.uint8)
    for rows in (slice(first, first + 1000) for first in range(0, len(costs), 1000)):  # all at once takes 80 MB more
        costs[rows, : len(found.nb_pc)] = (found.nb_ptc[rows].astype(np.float32) * -_STEPS + 0.5).clip(0, 255)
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
    data = np.frombuffer(text.lower().encode(), np.uint8)
    ends = np.flatnonzero(data == 10)
    leads, rivals = np.zeros(len(ends), np.float32), np.zeros(len(ends), np.int32)
    _identify(model, _features(model, data), ends, _accepted(language), leads, rivals)
    return leads, np.array(names)[rivals]


@kernel
def _features(model: _Model, text: Array) -> Array:
    """[bytes] the n-gram that ends at each byte, or -1.

    Every step of the automaton waits for memory, so it walks many stretches of the text at once.
    """
    moves, states, _, _ = model
    features, rows = np.empty(len(text), np.int32), np.full(_LANES, states[0, 0])
    stretch = len(text) // _LANES + 1
    for step in range(-_LONGEST_NGRAM, stretch):  # a state depends on the last few bytes alone
        for lane in range(_LANES):
            place = lane * stretch + step
            if 0 <= place < len(text):
                state = 0 if text[place] == 10 else np.int64(moves[rows[lane] + text[place]])
                rows[lane], features[place] = states[state, 0], states[state, 1]
    return features


@vector_kernel
def _identify(model: _Model, features: Array, ends: Array, accepted: Array, leads: Array, rivals: Array) -> None:
    _, _, costs, priors = model
    gains = np.empty(ENOUGH_BYTES, np.float32)  # the model counts a feature as log(1 + occurrences)
    for count in range(ENOUGH_BYTES):
        gains[count] = np.log((count + 2) / (count + 1))
    counts, scores = np.zeros(len(costs), np.int16), np.empty(len(priors), np.float32)
    found, weights = np.empty(ENOUGH_BYTES + 4, np.uint32), np.empty(ENOUGH_BYTES + 4, np.float32)
    for line in range(len(ends)):
        start = ends[line - 1] + 1 if line else 0
        size, used = min(ends[line] - start, ENOUGH_BYTES), 0
        for place in range(start, start + size):
            found[used] = features[place]
            used += features[place] >= 0
        for index in range(used):
            weights[index] = gains[counts[found[index]]]
            counts[found[index]] += 1
        for index in range(used):
            counts[found[index]] = 0
        for index in range(used, used + 4):
            found[index], weights[index] = 0, 0
        for language in range(len(scores)):
            scores[language] = priors[language]
        for index in range(0, used, 4):  # four rows at once, again to wait for them together
            a, b, c, d = found[index], found[index + 1], found[index + 2], found[index + 3]
            p, q, r, s = weights[index], weights[index + 1], weights[index + 2], weights[index + 3]
            for language in range(len(scores)):
                scores[language] -= (
                    p * costs[a, language] + q * costs[b, language] + r * costs[c, language] + s * costs[d, language]
                )
        own = other = -np.inf
        for language in range(len(scores)):
            if accepted[language]:
                own = max(own, scores[language])
            elif scores[language] > other:
                other, rivals[line] = scores[language], language
        leads[line] = (own - other) / _STEPS / np.sqrt(size) if used else 0
