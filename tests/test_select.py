import random

import kenlm
import numpy as np
import pytest
import toys
from hypothesis import given, settings
from hypothesis import strategies as st

from unisono import UnisonoError
from unisono.corpus import reading
from unisono.corpus.selection import select_text
from unisono.lm.arpa import write_arpa
from unisono.lm.kneser_ney import estimate
from unisono.text.files import read_lines


def topic(words, count, seed):
    """Lines of common words, with a third of them from a topic."""
    chance = random.Random(seed)
    choices = toys.WORDS[:8] + words.split()
    return [" ".join(chance.choices(choices, k=chance.randint(10, 16))) for _ in range(count)]


MEDICAL, LEGAL = "dose fever nurse pill", "court judge law appeal"
POOL = topic(LEGAL, 450, 1) + topic(MEDICAL, 50, 2)


@pytest.fixture
def like(write):
    return write("like", topic(MEDICAL, 200, 3))


@pytest.mark.parametrize("method", ["moore-lewis", "perplexity"])
def test_the_domain_is_found(tmp_path, write, like, method, monkeypatch):
    monkeypatch.setattr(reading, "_STEP", 100)
    monkeypatch.setattr(reading, "_BLOCK_LINES", 100)
    found = select_text([write("pool", POOL)], [tmp_path / "out.gz"], keep="10%", like=like, method=method)
    assert len(found.rows) == 50 and (found.rows >= 450).sum() >= 47
    assert list(read_lines(tmp_path / "out.gz")) == [POOL[row] for row in found.rows]


def test_moore_lewis_passes_over_lines_that_are_common_everywhere(tmp_path, write):
    common = [f"thank you very much {word} {other}" for word in toys.WORDS for other in toys.WORDS]
    files, like = [write("pool", POOL + common)], write("like", topic(MEDICAL, 200, 3) + common[::7])
    plain = select_text(files, [tmp_path / "out"], keep=20, like=like, method="perplexity")
    contrasted = select_text(files, [tmp_path / "out"], keep=20, like=like)
    assert (plain.rows >= 500).all() and ((contrasted.rows >= 450) & (contrasted.rows < 500)).sum() >= 18


def test_perplexity_equals_kenlms(tmp_path, write, like):
    write_arpa(estimate(map(str.split, read_lines(like)), 3), tmp_path / "lm.arpa")
    model = kenlm.Model(str(tmp_path / "lm.arpa"))
    expected = [-np.log10(model.perplexity(line)) for line in POOL]
    for domain in (like, tmp_path / "lm.arpa"):
        found = select_text([write("pool", POOL)], [tmp_path / "out"], keep=1, like=domain, method="perplexity")
        assert found.scores == pytest.approx(expected, abs=1e-4)


def test_the_scores_of_two_sides_add_up(tmp_path, write, like):
    files, outputs = [write("a", POOL), write("b", map(str.upper, POOL))], [tmp_path / "x", tmp_path / "y"]
    sides = {"like": like, "like_target": write("upper", map(str.upper, topic(MEDICAL, 100, 4)))}
    alone = [select_text(files, outputs, keep=9, **{name: path}).scores for name, path in sides.items()]
    assert select_text(files, outputs, keep=9, **sides).scores == pytest.approx(alone[0] + alone[1])
    assert outputs[0].read_text().upper() == outputs[1].read_text() and outputs[0].read_text().count("\n") == 9


@settings(max_examples=40)
@given(st.lists(st.text("ab <s>中", max_size=4), min_size=1, max_size=12), st.integers(1, 15))
def test_the_best_distinct_lines_come_out_in_order(tmp_path, write, lines, keep):
    found = select_text([write("pool", lines)], [tmp_path / "out"], keep=keep, like=write("like", ["a b", "a 中"]))
    firsts = {line.strip(): row for row, line in reversed(list(enumerate(lines))) if line.strip()}
    best = sorted(sorted(firsts.values(), key=lambda row: (-found.scores[row], row))[:keep])
    assert list(read_lines(tmp_path / "out")) == [lines[row] for row in best] and np.isfinite(found.scores).all()


@pytest.mark.parametrize("keep", ["0", "0.1", "120%", "-3", "many"])
def test_an_unclear_amount_is_refused(tmp_path, like, keep):
    with pytest.raises(UnisonoError, match="--keep"):
        select_text([like], [tmp_path / "out"], keep=keep, like=like)


def test_the_command_reads_a_pipe_and_spares_its_inputs(run, like, tmp_path):
    done = run("select", "-", "--like", like, "--keep", "3", "--scores", "s", stdin="\n".join(POOL))
    best = np.sort(np.argsort(-np.loadtxt(tmp_path / "s"))[:3])
    assert done.stdout.splitlines() == [POOL[row] for row in best]
    assert "already an input" in run("select", "s", "--like", like, "--keep", "3", "-o", like, status=2).stderr
