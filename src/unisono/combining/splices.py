"""Turn a path of words back into text, as a few runs copied from the hypotheses with their own spacing."""

import numpy as np

from unisono.combining.segment import Words
from unisono.metrics.ngrams import Sequences
from unisono.native import Array, kernel


def render(path: Array, words: Words, spaced: bool) -> list[str]:
    """The runs of text that spell `path`, which holds word numbers between a start and an end symbol."""
    runs: list[str] = []
    for hypothesis, start, stop, shares_context in _longest_runs(path, words.evidence.sequences).tolist():
        text = "".join(words.tokens[hypothesis][start:stop])
        if not shares_context:  # two words that no input has side by side, which only the paper's model allows
            apart = runs and (spaced or (runs[-1][-1].isascii() and text.lstrip()[:1].isascii()))
            text = " " * bool(apart) + text.lstrip()
        runs.append(text)
    return runs


@kernel
def _longest_runs(path: Array, hypotheses: Sequences) -> Array:
    """[runs, 4] hypothesis, first token, last token + 1, and whether the word before it is the same too."""
    symbols, bounds = hypotheses
    runs, count, done = np.empty((len(path), 4), np.int64), 0, 1
    while done < len(path) - 1:
        best = (-1, 0)
        for hypothesis in range(len(bounds) - 1):
            for start in range(bounds[hypothesis] + 1, bounds[hypothesis + 1]):
                if symbols[start] != path[done]:
                    continue
                # Two words of context tell an opening straight quote from a closing one.
                context = int(symbols[start - 1] == path[done - 1])
                context += context and (done == 1 or symbols[start - 2] == path[done - 2])
                length = 1
                while done + length < len(path) - 1 and symbols[start + length] == path[done + length]:
                    length += 1
                if (context, length) > best:
                    best, first = (context, length), start - bounds[hypothesis] - 1
                    runs[count, 0], runs[count, 1], runs[count, 2] = hypothesis, first, first + length
        runs[count, 3], count, done = best[0], count + 1, done + best[1]
    return runs[:count]
