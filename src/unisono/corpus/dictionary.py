"""A bilingual dictionary of whole words, read off the aligner's links, and the share of a pair that it covers."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from unisono.corpus.aligner import Aligner, align
from unisono.corpus.scanning import NAME, Tokens
from unisono.corpus.tally import Tally, count_of
from unisono.native import Array, kernel

_LEAST_COUNT = 2  # one link may be a misaligned pair vouching for itself
_LEAST_SHARE = 0.05
_REACH = 256  # tokens on either side of the diagonal, so that a huge line costs no more than its length


class Dictionary(NamedTuple):
    source: Array  # [entries] word forms
    target: Array
    counts: Array
    shares: Array  # [2, entries] of the source word's links, and of the target word's
    cells: Array  # a tally of the entries

    def rows(self, spellings: Mapping[int, str]) -> Iterator[str]:
        """As TSV, commonest first. Words hold only letters, so no cell can be read as a formula."""
        yield "source\ttarget\tlinks\tp(target|source)\tp(source|target)\n"
        order = np.lexsort((self.target, self.source, -self.counts))
        columns = (values[order].tolist() for values in (self.source, self.target, self.counts, *self.shares))
        for source, target, count, forward, backward in zip(*columns, strict=True):
            yield f"{spellings[source]}\t{spellings[target]}\t{count}\t{forward:.3f}\t{backward:.3f}\n".lower()

    def coverage(self, source: Tokens, target: Tokens) -> Array:
        """[pairs] the share of both sides' words that stand on the other side too, translated or as they are."""
        shares = np.zeros(len(source.bounds) - 1, np.float32)
        _cover(self.cells, source, target, shares)
        return shares


def build_dictionary(aligner: Aligner) -> Dictionary:
    """From the links on which both directions agree."""
    source, target = aligner.source, aligner.target
    of_source, of_target = align(aligner.lexicon, source, target)
    places = np.flatnonzero((of_source >= 0) & (source.kinds <= NAME))
    places = places[(of_target[of_source[places]] == places) & (target.kinds[of_source[places]] <= NAME)]
    links = source.forms[places].astype(np.int64) << 32 | target.forms[of_source[places]]
    keys, counts = np.unique(links, return_counts=True)
    forms = keys >> 32, keys & 0xFFFFFFFF
    words = [np.unique(side, return_inverse=True)[1] for side in forms]
    shares = np.stack([counts / np.bincount(side, counts)[side] for side in words])
    sound = (counts >= _LEAST_COUNT) & (shares.max(0) >= _LEAST_SHARE)
    entries = Tally(4 * int(sound.sum()))  # roomy, because most look-ups miss
    entries.add(keys[sound])
    return Dictionary(forms[0][sound], forms[1][sound], counts[sound], shares[:, sound], entries.cells)


@kernel
def _cover(cells: Array, source: Tokens, target: Tokens, shares: Array) -> None:
    covered, other_covered = np.zeros(len(source.forms), np.bool_), np.zeros(len(target.forms), np.bool_)
    for pair in range(len(shares)):
        start, end = source.bounds[pair], source.bounds[pair + 1]
        other_start, other_end = target.bounds[pair], target.bounds[pair + 1]
        words = found = 0
        for i in range(start, end):
            if source.kinds[i] <= NAME:
                middle = other_start + (i - start) * (other_end - other_start) // (end - start)
                for j in range(max(other_start, middle - _REACH), min(other_end, middle + _REACH)):
                    form, other = np.int64(source.forms[i]), target.forms[j]
                    if form == other or count_of(cells, form << 32 | other):
                        covered[i] = other_covered[j] = True
                words, found = words + 1, found + covered[i]
        for j in range(other_start, other_end):
            words, found = words + (target.kinds[j] <= NAME), found + other_covered[j]
        shares[pair] = found / max(words, 1)
