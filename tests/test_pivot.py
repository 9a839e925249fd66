"""The toy languages are "de", which spells each "en" word backwards, and "fr", which writes it in capitals."""

import numpy as np
import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from unisono import Ensemble, UnisonoError, synthesize, tune_ensemble
from unisono.decoding.beam import beam_search
from unisono.decoding.legs import deal_seats
from unisono.decoding.settings import Translation

ENGLISH = list(dict.fromkeys(toys.sentences(30, seed=7, lengths=(3, 5))))
GERMAN, FRENCH = (toys.spelled(ENGLISH, language) for language in ("de", "fr"))
WAY = {"source_language": "de", "via": "en", "target_language": "fr"}


def leg(model, source, target, **options):
    return Ensemble(model, source_language=source, target_language=target, **options)


def test_the_plain_cascade_is_one_translation_after_another(polyglot, run):
    expected = leg(polyglot, "en", "fr").translate(leg(polyglot, "de", "en").translate(GERMAN))
    arguments = "-m", polyglot, "--from", "de", "--via", "en", "--to", "fr", "--pivots", 1
    assert run("translate", *arguments, stdin="\n".join(GERMAN)).stdout.splitlines() == expected
    assert np.mean(np.array(expected) == FRENCH) > 0.5


def test_the_beam_and_the_length_penalty_hold_for_every_leg(marians, monkeypatch):
    searches = []
    monkeypatch.setattr(
        "unisono.decoding.ensemble.beam_search", lambda *given: searches.append(given[-1]) or beam_search(*given)
    )
    Ensemble([("de", "en", marians[0]), ("en", "fr", marians[1])], **WAY).translate(GERMAN[:1], 3, length_penalty=2)
    assert [(own.beam, own.length_penalty) for own in searches] == [(3, 2), (3, 2)]


def test_the_second_leg_fuses_over_the_best_pivots(polyglot, monkeypatch):
    monkeypatch.setattr("unisono.decoding.legs._SHARPNESS", 0.5)  # the toy is so sure that one pivot takes every seat
    options, lines = {"precision": "float32"}, ["der god", "eulb eulb taac"]
    found = Ensemble(polyglot, pivots=5, **WAY, **options).token_scores(lines, FRENCH[:2])
    seats = [deal_seats(own, 5) for own in leg(polyglot, "de", "en", **options).search(lines, nbest=5)]
    assert any(len(set(own)) > 1 for own in seats)
    for pivots, target, ours in zip(seats, FRENCH, found, strict=False):
        alone = leg(polyglot, "en", "fr", **options).token_scores(pivots, [target] * 5)
        assert ours[0] == pytest.approx(np.log(np.exp(alone).mean((0, 1))), abs=1e-3)


@given(st.lists(st.floats(-6, 0), min_size=1, max_size=5), st.integers(1, 64))
def test_seats_follow_the_probabilities(scores, count):
    scores = np.sort(scores)[::-1]
    seats = deal_seats([Translation(str(n), score / 3) for n, score in enumerate(scores)], count)
    due = count * np.exp(scores) / np.exp(scores).sum()
    assert seats[0] == "0" and len(seats) == count
    assert all(abs(seats.count(str(n)) - own) <= len(scores) / 2 for n, own in enumerate(due))


def test_models_find_their_legs_and_may_be_joined_by_a_direct_one(polyglot, trained):
    way = {"source_language": "fr", "target_language": "de", "via": "en", "pivots": 1}
    english = leg(polyglot, "fr", "en").translate(FRENCH)
    assert Ensemble([trained, f"fr:en={polyglot}"], **way).translate(FRENCH) == Ensemble(trained).translate(english)
    everything = Ensemble([trained, f"fr:en={polyglot}", ("fr", "de", polyglot)], weights=[0, 1, 1], **way)
    assert everything.translate(FRENCH) == leg(polyglot, "fr", "de").translate(FRENCH)
    with pytest.raises(UnisonoError, match="languages disagree"):
        Ensemble([("fr", "en", trained), trained], **way)


def test_several_pivots_in_a_row_or_side_by_side(marians):
    """These models state no languages, so they can stand on any leg."""
    a, b, c = marians
    way, lines = {"source_language": "et", "via": ["en", "ru"], "target_language": "zh", "pivots": 1}, ENGLISH[:2]
    first = Ensemble(a).translate(lines)
    chain = Ensemble([("et", "en", a), ("en", "ru", b), ("ru", "zh", c)], **way)
    assert [own.name for own in chain.members] == [f"{c} via ru"] and chain.models == [str(c), str(b), str(a)]
    both = Ensemble([("et", "en", a), ("et", "ru", b), ("en", "zh", c), ("ru", "zh", c)], **way)
    scores = [Ensemble(c).token_scores(pivot, lines) for pivot in (first, Ensemble(b).translate(lines))]
    for place, ours in enumerate(both.token_scores(lines, lines)):
        assert ours[0] == pytest.approx(np.log(np.exp([own[place][0] for own in scores]).mean(0)), abs=1e-3)


def test_odd_lines_and_placeholders_survive_both_legs(polyglot):
    lines = ["", " ", "-", "5", "der %s god", "%1$S tac $NAME", " ".join(GERMAN * 4)]
    found = Ensemble(polyglot, **WAY).translate(lines)
    assert found[:4] == lines[:4] and "%s" in found[4] and "%1$S" in found[5] and "$NAME" in found[5]
    assert len(found[6].split()) > 8


def test_a_profile_weighs_direct_and_pivot_models(polyglot):
    models = [polyglot, ("de", "fr", polyglot)]
    profile = tune_ensemble(Ensemble(models, **WAY), GERMAN, FRENCH)
    assert profile.weights["polyglot via en"] > profile.weights["polyglot"]  # it never saw de with fr
    assert np.mean(np.array(Ensemble(models, profile=profile, **WAY).translate(GERMAN)) == FRENCH) > 0.5


@pytest.mark.parametrize(
    ("way", "cause"),
    [
        ({"source_language": "fr", "via": "en", "target_language": "de"}, "No model translates into en"),
        ({"source_language": "et", "via": "ru", "target_language": "zh"}, "none of the legs et:ru, ru:zh"),
        ({"source_language": "en", "via": "EN", "target_language": "de"}, "different languages"),
        ({"via": "en"}, "need --from and --to"),
    ],
)
def test_a_broken_way_is_refused(trained, way, cause):
    with pytest.raises(UnisonoError, match=cause):
        Ensemble(trained, **way)


def pairs_in(folder):
    return list(zip(*((folder / f"synthetic.{end}").read_text().splitlines() for end in ("de", "fr")), strict=True))


@pytest.mark.parametrize("route", ["spt", "pst", "tps", "one-step"])
def test_each_route_keeps_its_real_text(route, polyglot, write, tmp_path, monkeypatch):
    monkeypatch.setattr("unisono.corpus.synthesis.is_known", lambda _: False)  # the toy "fr" looks like English

    def into(source, target, lines):
        return leg(polyglot, source, target).translate(lines)

    half, others = slice(15), slice(15, None)
    german, english, french = [f"{line} 7" for line in GERMAN[half]], ENGLISH, [f"{line} 7" for line in FRENCH[others]]
    expected = {
        "spt": (german, into("en", "fr", into("de", "en", german))),
        "pst": (into("en", "de", english), into("en", "fr", english)),
        "tps": (into("en", "de", into("fr", "en", french)), french),
        "one-step": (german + into("en", "de", english[others]), into("en", "fr", english[half]) + french),
    }
    first = write("a.de", [*german, ""]), write("a.en", [*english[half], ""])
    second = write("b.en", english[others]), write("b.fr", french)
    synthesize(route, None, tmp_path / "out", models=polyglot, source_pairs=first, target_pairs=second, **WAY)
    assert pairs_in(tmp_path / "out") == list(dict.fromkeys(zip(*expected[route], strict=True)))


@pytest.mark.parametrize("judge", ["score", "round-trip"])
def test_a_judge_drops_what_the_models_cannot_translate(judge, polyglot, write, run, tmp_path):
    junk = [f"qzx{'yj' * n} wq jjq" for n in range(5)]
    options = *toys.options(WAY), "--route", "SPT", "--keep", 0.5, "--judge", judge
    run("synthesize", "pivot", write("text", junk + GERMAN), "-m", polyglot, *options, "-o", "out")
    kept = {source for source, _ in pairs_in(tmp_path / "out")}
    assert 14 <= len(kept) <= 18 and kept <= set(GERMAN)


def test_a_route_that_lacks_a_leg_or_its_text_is_refused(polyglot, write, tmp_path):
    text = write("text", GERMAN)
    with pytest.raises(UnisonoError, match="No model translates from en into fr"):
        synthesize("spt", text, tmp_path / "out", models=f"de:en={polyglot}", **WAY)
    with pytest.raises(UnisonoError, match="no text to start from"):
        synthesize("tps", None, tmp_path / "out", models=polyglot, source_pairs=[text, text], **WAY)
    with pytest.raises(UnisonoError, match="no monolingual text"):
        synthesize("one-step", text, tmp_path / "out", models=polyglot, **WAY)
    assert not (tmp_path / "out").exists()
