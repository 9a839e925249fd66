"""Vocabularies, the store on disk, and the order of batches."""

from collections import Counter
from itertools import islice, pairwise, takewhile

import numpy as np
import pytest
import toys
from hypothesis import example, given
from hypothesis import strategies as st

from unisono import UnisonoError
from unisono.models.direction import Direction
from unisono.models.importers import import_checkpoint
from unisono.training import store
from unisono.training.batches import Cursor, batches, permuted
from unisono.training.corpora import make_corpus
from unisono.training.settings import Settings
from unisono.training.vocabulary import learn_vocabulary

LANGUAGES = {"source_language": "en", "target_language": "de"}


@pytest.fixture(scope="module")
def checkpoint(trained):
    return import_checkpoint(trained, Direction())


@given(st.text().map(str.strip))
@example("10² 你好，世界！ می\u200cخواهم ŋ a▁b ▁ ▁▁c  two spaces\t</s> <tag0> <0x41> <unk>")
def test_the_vocabulary_is_lossless(checkpoint, text):
    ids = checkpoint.target.encode(text)
    assert checkpoint.target.decode(ids) == text and not checkpoint.target.special & set(ids)


def test_decomposed_accents_read_as_composed_ones(checkpoint, write):
    composed, decomposed = "z\u00e9ro d\u00e9j\u00e0", "ze\u0301ro de\u0301ja\u0300"
    assert checkpoint.encode_source(decomposed) == checkpoint.encode_source(composed)
    assert list(make_corpus(*[write("text", [decomposed])] * 2, **LANGUAGES).pairs()) == [(composed, composed)]


def test_members_share_a_vocabulary_whatever_their_direction_or_further_data(corpus, tmp_path):
    main = make_corpus(*corpus[0], **LANGUAGES)
    backwards = make_corpus(*corpus[0][::-1], source_language="de", target_language="en")
    more = main.but(*toys.write_corpus(tmp_path, 300, languages=("fr", "en")), tag="bt")
    assert learn_vocabulary([main], None) == learn_vocabulary([backwards], None) == learn_vocabulary([main, more], None)


def test_a_small_corpus_gets_a_smaller_vocabulary_and_a_note(tmp_path, caplog):
    caplog.set_level("INFO", "unisono")
    learn_vocabulary([make_corpus(*toys.write_corpus(tmp_path, 50), **LANGUAGES)], 8000)
    assert "too small for 8000" in caplog.text


@given(st.integers(1, 3000), st.integers(0, 99))
def test_a_permutation_is_one(size, key):
    assert sorted(permuted(np.arange(size), size, key)) == list(range(size))


@pytest.fixture
def stores(checkpoint, tmp_path, write, monkeypatch):
    """Two corpora of numbered pairs, the first in several shards."""
    monkeypatch.setattr(store, "_SHARD_PAIRS", 5000)
    for name, numbers in ("a", range(12_000)), ("b", range(20_000, 20_100)):
        text = make_corpus(write("s", numbers), write("t", (f"t{number}" for number in numbers)), **LANGUAGES)
        store.write_store(tmp_path / name, text, checkpoint, 50)
    return [store.Store(tmp_path / name) for name in "ab"]


@pytest.fixture
def seen(stores, checkpoint):
    def seen(weights=(1,), epochs=1, **settings):
        stream, counts = batches(stores[: len(weights)], weights, Settings(**settings), Cursor()), Counter()
        for batch in takewhile(lambda batch: batch.epochs <= epochs, stream):
            for source, target in zip(*batch.lessons[0].pairs.lists(), strict=True):
                number = checkpoint.target.decode(source[:-1])
                assert checkpoint.target.decode(target[1:-1]) == f"t{number}"
                counts[int(number)] += 1
        return counts

    return seen


def test_an_epoch_has_each_pair_as_often_as_its_weight_says(seen):
    assert seen((0.5, 3), epochs=2) == dict.fromkeys(range(12_000), 1) | dict.fromkeys(range(20_000, 20_100), 6)


def test_bags_last_for_a_run_and_differ_by_seed(seen):
    bag = seen(bag=0.8, epochs=2)
    assert len(bag) == 9600 and set(bag.values()) == {2}
    assert len(bag.keys() & seen(bag=0.8, seed=2).keys()) == pytest.approx(0.64 * 12_000, rel=0.03)
    drawn = seen(bootstrap=True)
    assert drawn.total() == 12_000 and len(drawn) == pytest.approx(12_000 * (1 - 1 / np.e), rel=0.03)


def test_shards_divide_the_corpus_whatever_the_seeds(seen):
    assert sum((seen(shard=f"{n}/3", seed=n) for n in (1, 2, 3)), Counter()) == dict.fromkeys(range(12_000), 1)


def test_batches_have_their_size_and_resume_from_any_cursor(stores):
    settings = Settings(batch_tokens=20_000)
    unbroken = list(islice(batches(stores, (1, 1), settings, Cursor()), 12))
    for before, after in pairwise(unbroken):
        ids = after.lessons[0].pairs.ids
        assert np.array_equal(next(batches(stores, (1, 1), settings, before.cursor)).lessons[0].pairs.ids, ids)
        assert len(ids) / 2 == pytest.approx(20_000, rel=0.15)


def test_corpus_options_are_read_as_typed():
    main = make_corpus("a", "b", **LANGUAGES)
    other = main.parse_another("'my file.en' x=y.fr to=FR weight=2.5 tag=news")
    assert (other.source, other.target, other.target_language, other.weight) == ("my file.en", "x=y.fr", "fr", 2.5)
    for text, cause in ("a", "Give a corpus"), ("a b wieght=2", "wieght"), ("a b weight=0", "weight"):
        with pytest.raises(UnisonoError, match=cause):
            main.parse_another(text)
