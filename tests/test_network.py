"""Alignment, search and affinities against brute force and sacreBLEU."""

from itertools import product

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from unisono import combine
from unisono.combining.candidates import affinities
from unisono.combining.combiner import Resources, make_combiner
from unisono.combining.features import DEFAULT_WEIGHTS
from unisono.combining.inputs import Row
from unisono.combining.lexicon import Lexicon
from unisono.combining.network import NULL, build_network
from unisono.combining.profile import Profile
from unisono.combining.segment import Segment

lines = st.lists(st.sampled_from(["aa", "bb", "cc", "dd", "ee"]), min_size=1, max_size=5).map(" ".join)


def segment_of(texts):
    electorate = make_combiner(map(str, range(len(texts))), "en", None, "auto", Resources()).electorate
    return Segment(Row(tuple([text] for text in texts), None, {}), electorate)


def slots_of(texts, lexicon=None, skeleton=0):
    words = segment_of(texts).words
    order = np.array(sorted(range(len(texts)), key=lambda place: place != skeleton), np.int32)
    network = build_network(words.evidence.sequences, (lexicon or Lexicon("en")).related(words.spellings), order)
    return [tuple("" if word == NULL else words.spellings[word] for word in slot) for slot in network.T[1:-1]]


def test_a_moved_phrase_is_shifted_into_place():
    slots = slots_of(["last week we sold the old house", "we sold the old house last week"])
    assert all(ours == theirs for ours, theirs in slots)


@pytest.mark.parametrize(("ours", "theirs"), [("walks", "walking"), ("child", "children"), ("Dog", "dog")])
def test_stems_and_plurals_share_a_slot(ours, theirs):
    assert (ours, theirs) in slots_of([f"x {ours} y", f"x p {theirs} q y"])


def test_synonyms_share_a_slot(write, tmp_path):
    (tmp_path / "wordnet").mkdir()
    write("wordnet/data.noun", ["  1 licence text", "02958343 06 n 02 car 0 automobile 0 001 @ | a vehicle"])
    for path in tmp_path / "wordnet", write("th.dat", ["UTF-8", "car|1", "(noun)|automobile|motor car"]):
        assert ("car", "automobile") in slots_of(["x car y", "x p automobile q y"], Lexicon("en", path))


@given(st.lists(lines, min_size=2, max_size=4, unique=True))
def test_a_network_holds_every_word_once_and_the_skeleton_in_order(texts):
    rows = [[word for word in row if word] for row in zip(*slots_of(texts), strict=True)]
    assert rows[0] == texts[0].split()
    assert list(map(sorted, rows)) == [sorted(text.split()) for text in texts]


@given(st.lists(lines, min_size=3, max_size=3, unique=True))
def test_the_plain_network_decodes_the_best_path_of_any_skeleton(texts):
    # Long shared ends keep the rules on a splice's length and on its first and last words out of play.
    texts = [f"{'x' * 50} {text} {'y' * 50}" for text in texts]
    weights = DEFAULT_WEIGHTS["paper"] | {"language_model": 0.0}
    best = {}
    for skeleton in range(3):
        slots = slots_of(texts, skeleton=skeleton)
        for path in product(*map(set, slots)):
            confidence = sum(np.log(slot.count(word) / 3) for slot, word in zip(slots, path, strict=True))
            nulls, text = path.count(""), " ".join(filter(None, path))
            value = (
                weights["confidence"] * confidence + weights["nulls"] * nulls + weights["words"] * (len(path) - nulls)
            )
            best[text] = max(best.get(text, -np.inf), value)
    profile = Profile.untuned("012", "en").model_copy(update={"weights": {"paper": weights}})
    (result,) = combine({str(n): [text] for n, text in enumerate(texts)}, "en", profile=profile, method="paper")
    # A better path may be barred only for repeating a word.
    rivals = [value for text, value in best.items() if len(set(text.split())) == len(text.split())]
    assert best[result] >= max(rivals, default=-np.inf) - 1e-6


@given(st.lists(lines, min_size=2, max_size=4, unique=True))
def test_affinity_is_sentence_chrf(texts):
    expected = [[sacrebleu.sentence_chrf(ours, [theirs]).score / 100 for theirs in texts] for ours in texts]
    assert affinities(segment_of(texts), with_bleu=False)[..., 0] == pytest.approx(np.array(expected), abs=1e-5)
