"""How well each token of a pair is explained by the other side.

An aligner explains any pair that it was trained on, even a wrong one, by tying its rare words together. So what
a pair gave the lexicon is taken out before the pair is judged.
"""

import numpy as np

from unisono.corpus.aligner import NULL, PRIORS, TOTAL, Aligner, look_up, stems_of, weigh, working_space
from unisono.corpus.scanning import NAME, NUMBER, PUNCTUATION, STEM_BITS, Tokens
from unisono.native import Array, kernel

# Each is summed over the two sides, and signed so that more is better.
LEXICAL_SIGNALS = ("odds", "mean odds", "translated", "missed", "names", "numbers", "signs", "copied")
_COUNT = len(LEXICAL_SIGNALS)


def lexical_signals(aligner: Aligner, source: Tokens, target: Tokens, left_out: Array) -> Array:
    """[pairs, signals]. `left_out` [pairs, any] names the training pairs whose text each one holds, or -1."""
    signals = np.zeros((len(left_out), _COUNT), np.float32)
    _judge(aligner, source, target, left_out, signals)
    return signals


@kernel
def _leave_out(aligner: Aligner, pair: int, left: Array, right: Array, counts: Array, words: Array) -> None:
    keys, weights, bounds = aligner.links
    for link in range(bounds[pair], bounds[pair + 1]):
        stem, other_stem, weight = keys[link] >> 32, keys[link] & (1 << STEM_BITS) - 1, weights[link]
        for j in range(len(right)):
            words[1, 0, j] -= weight * (right[j] == other_stem)
        for i in range(len(left)):
            if left[i] == stem:
                words[0, 0, i] -= weight
                for j in range(len(right)):
                    counts[i, j] = max(counts[i, j] - weight * (right[j] == other_stem), 0)
    trained = stems_of(aligner.source, aligner.target, pair)
    for side, stems in enumerate((left, right)):
        for place in range(len(stems)):
            for stem in trained[side]:
                words[side, 1, place] -= stem == stems[place]


@kernel
def _add_side(stems: Array, kinds: Array, others: Array, words: Array, sums: Array, signals: Array) -> None:
    total = translated = missed = names = numbers = signs = copied = word_count = 0.0
    for place in range(len(stems)):
        odds = sums[TOTAL, place] * (1 - NULL) / sums[PRIORS, place]
        # A token tells as much as it is usually linked: an article or an unseen word is not missed.
        telling = min(max(words[0, place], 0) / (words[1, place] + 1), 1)
        evidence = np.log(np.float32(odds * telling + 1 - telling))
        total += evidence
        matches = 0
        for other in range(len(others)):
            matches += others[other] == stems[place]
        if kinds[place] == NUMBER:
            numbers += not matches
        elif kinds[place] == PUNCTUATION:
            signs += not matches
        else:
            word_count, missed = word_count + 1, missed + min(evidence, 0)
            if matches:
                copied += 1
            else:
                translated += min(max(evidence, 0), 4)
                names += kinds[place] == NAME and odds < np.e
    tokens, word_count = len(stems) + 1, word_count + 1
    values = (
        total / np.sqrt(tokens),
        total / tokens,
        translated / word_count,
        missed / word_count,
        -names / word_count,
        -np.log(1 + numbers),
        -signs / np.sqrt(tokens),
        -copied / word_count,
    )
    for index in range(_COUNT):
        signals[index] += values[index]


@kernel
def _judge(aligner: Aligner, source: Tokens, target: Tokens, left_out: Array, signals: Array) -> None:
    counts, words, passed, odds, sums = working_space()
    for pair in range(len(left_out)):
        left, right = stems_of(source, target, pair)
        if len(left) == 0 or len(right) == 0:
            continue
        look_up(aligner.lexicon, left, right, counts, words, passed)
        for trained in left_out[pair]:
            if trained >= 0:
                _leave_out(aligner, trained, left, right, counts, words)
        weigh(aligner.lexicon.totals, left, right, counts, words, odds, sums)
        _add_side(left, source.kinds[source.bounds[pair] :], right, words[0], sums[0], signals[pair])
        _add_side(right, target.kinds[target.bounds[pair] :], left, words[1], sums[1], signals[pair])
