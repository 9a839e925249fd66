import kenlm
import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from unisono import UnisonoError
from unisono.lm.arpa import read_arpa, write_arpa
from unisono.lm.kneser_ney import estimate

TEXT = [line.split() for line in toys.sentences(400)]


@pytest.mark.parametrize(("lines", "order"), [(400, 2), (400, 3), (400, 5), (4, 4)])
def test_scores_equal_kenlm_before_and_after_arpa(tmp_path, lines, order):
    model, path = estimate(TEXT[:lines], order), tmp_path / "lm.arpa"
    write_arpa(model, path)
    probes = [*TEXT[:5], *(line.split() for line in toys.sentences(20, seed=1)), ["unseen", "dog"], []]
    expected = [kenlm.Model(str(path)).score(" ".join(words)) for words in probes]
    assert model.score(probes) == pytest.approx(expected, abs=1e-4)
    assert read_arpa(path).score(probes) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("context", ["", "the", " ".join(TEXT[0][:2]), "unseen dog"])
def test_each_distribution_sums_to_one(tmp_path, context):
    write_arpa(estimate(TEXT, 3), tmp_path / "lm.arpa")
    model = kenlm.Model(str(tmp_path / "lm.arpa"))
    scores = [list(model.full_scores(f"{context} {word}", eos=False))[-1][0] for word in [*toys.WORDS, "</s>", "<unk>"]]
    assert sum(10**score for score in scores) == pytest.approx(1, abs=1e-4)


def test_lower_orders_count_contexts_not_occurrences():
    model = estimate([["san", "francisco"]] * 20 + [[word, "glasses"] for word in "abcde"], 2)
    after_unseen = model.score([["x", "francisco"], ["x", "glasses"]])
    assert after_unseen[1] > after_unseen[0]


@given(st.integers(0, 60), st.text("\\-0123.e \tabc:=", max_size=12) | st.sampled_from(["\\9-grams:", "\\end\\"]))
def test_a_damaged_arpa_file_is_read_or_refused(tmp_path, write, place, line):
    write_arpa(estimate(TEXT[:2], 3), tmp_path / "lm.arpa")
    lines = (tmp_path / "lm.arpa").read_text().split("\n")
    lines[place % len(lines)] = line
    try:
        assert read_arpa(write("bad.arpa", lines)).score(TEXT[:1])[0] < 0
    except UnisonoError as error:
        assert "bad.arpa" in str(error)
