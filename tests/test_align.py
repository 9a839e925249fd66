import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_filter import toy_corpus

from unisono.corpus import aligner as ibm
from unisono.corpus.dictionary import build_dictionary
from unisono.corpus.evidence import lexical_signals
from unisono.corpus.scanning import scan, spellings
from unisono.corpus.spool import block_of
from unisono.corpus.tally import Tally


def tokens(pairs):
    return [scan(text).tokens for text in block_of(pairs)]


def lines(side):
    return [line.tolist() for line in np.split(side.stems, side.bounds[1:-1])]


def plain_training(source, target, rounds):
    """The same model from its definition, with dicts."""
    seen = [Counter(stem for line in side for stem in line) for side in (source, target)]
    links = Counter()
    for done in range(rounds):
        linked, expected = [Counter(), Counter()], Counter()
        for pair, count in links.items():
            for side in (0, 1):
                linked[side][pair[side]] += count
        for left, right in zip(source, target, strict=True):
            n, m = len(left), len(right)
            prior = np.exp(-ibm.TENSION * np.abs((np.arange(n)[:, None] + 0.5) / n - (np.arange(m) + 0.5) / m))
            agreed = np.ones((n, m))
            for side in (0, 1):
                joint, null = np.zeros((n, m)), np.zeros((n, m))
                for i, j in np.ndindex(n, m):
                    pair = left[i], right[j]
                    frequency = (seen[side][pair[side]] + 1) / (seen[side].total() + 1)
                    count = links[pair] + ibm.SAME_STEM * (pair[0] == pair[1]) + ibm.SMOOTHING * frequency
                    joint[i, j] = count / (linked[1 - side][pair[1 - side]] + ibm.SMOOTHING)
                    null[i, j] = frequency
                joint *= (1 - ibm.NULL) * prior / prior.sum(1 - side, keepdims=True)
                agreed *= joint / (joint.sum(1 - side, keepdims=True) + ibm.NULL * null)
            for i, j in np.argwhere(agreed >= min(ibm.LEAST_LINK, (ibm.CLEAR_LINK if done else 1) / (n * m))):
                expected[left[i], right[j]] += agreed[i, j] if done else agreed[i, j] ** 0.5
        links = expected
    return links


@pytest.mark.parametrize("rounds", [1, 3])
def test_expected_links_equal_those_of_the_plain_definition(rounds):
    source, target = tokens(toy_corpus(40)[0])
    cells = ibm.train_aligner(source, target, rounds).lexicon.cells
    found = {(key >> 32, key & 0x7FFFFFFF): count for key, count in cells.tolist() if key}
    assert found == pytest.approx(dict(plain_training(lines(source), lines(target), rounds)), rel=1e-3)


@pytest.mark.parametrize("lengths", [(4, 12), (90, 120)])
def test_both_directions_find_the_true_links(lengths):
    pairs, meanings = toy_corpus(600, lengths=lengths)
    source, target = tokens(pairs)
    of_source, of_target = ibm.align(ibm.train_aligner(source, target).lexicon, source, target)
    left, right = (" ".join(side).split() for side in zip(*pairs, strict=True))
    assert np.mean([j >= 0 and meanings[left[i]] == right[j] for i, j in enumerate(of_source)]) > 0.95
    assert np.mean([i >= 0 and meanings[left[i]] == right[j] for j, i in enumerate(of_target)]) > 0.95


def test_the_diagonal_decides_between_equal_words():
    source, target = tokens([("ja nein ja", "yes no yes"), ("ja", "yes"), ("nein", "no"), ("", "no")] * 5)
    of_source, of_target = ibm.align(ibm.train_aligner(source, target).lexicon, source, target)
    assert of_source[:3].tolist() == of_target[:3].tolist() == [0, 1, 2] and of_target[5] == -1


def test_the_dictionary_and_its_coverage():
    pairs, meanings = toy_corpus(1000)
    dictionary, words = build_dictionary(ibm.train_aligner(*tokens(pairs))), {}
    for text in block_of(pairs):
        words |= spellings(text, scan(text), np.arange(len(pairs)))
    entries = {tuple(row.split("\t")[:2]) for row in list(dictionary.rows(words))[1:]}
    assert len(entries & set(meanings.items())) > 0.95 * max(len(entries), len(meanings))
    probes = [(pairs[place][0], pairs[place + place % 2][1]) for place in range(200)]
    expected = []
    for left, right in ([side.split() for side in probe] for probe in probes):
        covered = sum(any((word, other) in entries for other in right) for word in left)
        covered += sum(any((word, other) in entries for word in left) for other in right)
        expected.append(covered / (len(left) + len(right)))
    assert dictionary.coverage(*tokens(probes)) == pytest.approx(expected)


def test_a_pair_cannot_vouch_for_itself():
    pairs = [*toy_corpus(300)[0], ("qqa qqb qqc", "zza zzb zzc")]
    trained, unseen = ibm.train_aligner(*tokens(pairs)), tokens([("qqx qqy qqz", "zzx zzy zzz")])
    left_in, left_out = (lexical_signals(trained, *tokens(pairs[-1:]), np.array([[place]])) for place in (-1, 300))
    assert left_in[0, 0] > 1
    assert left_out == pytest.approx(lexical_signals(trained, *unseen, np.array([[-1]])), abs=1e-4)


def test_a_huge_pair_is_judged_by_its_beginning():
    pairs, meanings = toy_corpus(300)
    words = random.Random(0).choices(list(meanings), k=50_000)
    source, target = tokens([(" ".join(words), " ".join(map(meanings.get, words))), *pairs])
    of_source, _ = ibm.align(ibm.train_aligner(source, target).lexicon, source, target)
    assert np.mean(of_source[: ibm.MAX_TOKENS] == np.arange(ibm.MAX_TOKENS)) > 0.8
    assert (of_source[ibm.MAX_TOKENS : len(words)] == -1).all()


@given(st.lists(st.lists((st.integers(-(2**63), 2**63 - 1) | st.integers(1, 9)).filter(bool), max_size=40)))
def test_a_tally_is_a_counter(batches):
    tally, counter = Tally(), Counter()
    for batch in batches:
        for key, new in zip(batch, tally.add(np.array(batch, np.int64)), strict=True):
            assert new == (key not in counter)
            counter[key] += 1
    assert dict(zip(*tally.items(), strict=True)) == counter
