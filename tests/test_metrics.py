import json
import random

import pytest
import sacrebleu
import toys
from hypothesis import given
from hypothesis import strategies as st

from unisono import UnisonoError, score
from unisono.metrics.definitions import Bleu

WORDS = ["a", "b", "c", "the", "The", "cat", "1.5", "5.", ",", "don't", "&amp;", "猫", "。", "é", ""]
sentences = st.lists(st.sampled_from(WORDS), max_size=14).map(" ".join)


def assert_equal_to_sacrebleu(hypotheses, references, language):
    asian = language == "zh"
    standard = {
        "bleu": sacrebleu.BLEU(trg_lang=language),
        "chrf": sacrebleu.CHRF(),
        "ter": sacrebleu.TER(normalized=asian, asian_support=asian),
    }
    ours = score({"system": hypotheses}, references, to=language)
    for key, metric in standard.items():
        assert ours["system"][key].value == pytest.approx(metric.corpus_score(hypotheses, references).score)
        assert ours.signatures[key] == str(metric.get_signature())


@given(
    st.lists(st.tuples(sentences, sentences, sentences), min_size=1, max_size=4),
    st.integers(1, 2),
    st.sampled_from(["en", "zh"]),
)
def test_scores_and_signatures_equal_sacrebleu(rows, reference_count, language):
    hypotheses, *references = map(list, zip(*rows, strict=True))
    assert_equal_to_sacrebleu(hypotheses, references[:reference_count], language)


@given(st.lists(st.sampled_from([*"a1.,- \n\t\xa0(", "&quot;", "<skipped>"]), max_size=20).map("".join))
def test_any_spacing_is_tokenised_as_sacrebleu_does(text):
    ours = Bleu("en").statistics([text], ["a . 1 , a - 1"])[0]
    theirs = sacrebleu.BLEU().corpus_score([text], [["a . 1 , a - 1"]])
    assert ours.tolist() == [theirs.sys_len, theirs.ref_len, *theirs.counts, *theirs.totals]


def test_blocks_are_scored_in_their_order(monkeypatch):
    systems, references = {"a": toys.sentences(40, seed=1), "b": toys.sentences(40, seed=2)}, toys.sentences(40)
    expected = score(systems, references, to="en")
    monkeypatch.setattr("unisono.metrics.scoring._BLOCK", 7)
    assert score(systems, references, to="en") == expected


@pytest.mark.parametrize(("ours", "theirs"), [(90, 70), (60, 130), (2, 150), (150, 3), (1, 60), (40, 40)])
def test_ter_keeps_sacrebleus_limits_on_long_and_uneven_lines(ours, theirs):
    rng = random.Random(ours)
    hypothesis, reference = (" ".join(rng.choices("abcdefghijklmnop", k=k)) for k in (ours, theirs))
    assert_equal_to_sacrebleu([hypothesis], [[reference]], "en")


@pytest.mark.parametrize(
    ("tag", "tokenizer"),
    [("zh-CN", "zh"), ("ZH", "zh"), ("zho_Hans", "zh"), ("cmn", "zh"), ("bzd", "13a"), ("th", "char")],
)
def test_the_language_picks_the_tokeniser(tag, tokenizer):
    assert f"tok:{tokenizer}|" in score({"a": ["你好"]}, ["你好"], to=tag).signatures["bleu"]


def test_japanese_is_not_scored_by_spaces():
    scores = score({"a": ["今日は公園に行きます。"]}, ["今日は学校に行きます。"], to="ja")
    assert scores["a"]["bleu"].value > 30


def test_transposed_references_are_refused():
    with pytest.raises(UnisonoError, match="transposed"):
        score({"a": ["x", "y", "z"]}, [["x"], ["y"], ["z"]], to="en")


def test_significance_tells_equal_from_different():
    rng = random.Random(0)
    references = [" ".join(rng.choices("abcdefghij", k=12)) for _ in range(60)]
    good, bad = ([line[:cut] + " z" * 3 for line in references] for cut in (17, 9))
    scores = score({"good": good, "copy": good, "bad": bad}, references, to="en")
    for key in ("bleu", "chrf", "ter"):
        assert scores["copy"][key].p_value == 1
        assert scores["bad"][key].p_value < 0.01
        low, high = scores["bad"][key].interval
        assert low <= scores["bad"][key].value <= high


def test_diversity_is_bleu_with_the_roles_swapped(run, write):
    systems, reference = toys.noisy_systems(30, noise=(0.1, 0.2, 0.3))
    files = [write(f"{name}.txt", lines) for name, lines in systems.items()]
    found = json.loads(
        run("score", *files, "--to", "en", "--ref", write("ref", reference), "--diversity", "--json").stdout
    )
    assert found["diversity"] == pytest.approx(sacrebleu.corpus_bleu(reference, list(systems.values())).score)
    both = [sacrebleu.corpus_bleu(systems[a], [systems[b]]).score for a, b in (("s0", "s2"), ("s2", "s0"))]
    assert found["similarity"]["s0"]["s2"] == pytest.approx(sum(both) / 2)
    assert f"{sum(both) / 2:.1f}" in run("score", *files, "--to", "en", "--diversity").stdout
