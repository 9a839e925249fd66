import json
import random

import pytest
import toys
from hypothesis import given
from hypothesis import strategies as st

from unisono import Profile, UnisonoError, combine, score, tune
from unisono.lm.kneser_ney import estimate
from unisono.text.tokens import words_of

SYSTEMS, REFERENCE = toys.noisy_systems(240)


def part(systems, start, stop):
    return {name: lines[start:stop] for name, lines in systems.items()}


DEV, TEST = part(SYSTEMS, 0, 120), part(SYSTEMS, 120, 240)


def gain(output):
    return score({"best": TEST["s0"], "ours": output}, REFERENCE[120:], to="en", metrics=["bleu"])["ours"]["bleu"].gain


@pytest.fixture(scope="module")
def profile():
    return tune(DEV, REFERENCE[:120], to="en")


def test_the_network_wins_and_its_estimate_holds_on_new_text(profile):
    assert profile.method == "network"
    spliced, selected = (
        gain(combine(TEST, "en", profile=profile)),
        gain(combine(TEST, "en", profile=profile, method="select")),
    )
    assert spliced > selected > 0
    assert spliced == pytest.approx(profile.trials["network"]["bleu"].gain, abs=5)


def test_spaces_after_the_references_change_nothing():
    few, options = part(DEV, 0, 20), {"to": "en", "method": "select"}
    assert tune(few, [f"{line} " for line in REFERENCE[:20]], **options) == tune(few, REFERENCE[:20], **options)


def test_a_profile_binds_to_names_and_survives_storage(profile, tmp_path):
    profile.save(tmp_path / "p.json")
    assert combine(dict(reversed(TEST.items())), "en", profile=tmp_path / "p.json") == combine(
        TEST, "en", profile=profile
    )
    with pytest.raises(UnisonoError, match=r"Missing: s4.*Not in it: new"):
        combine({name.replace("s4", "new"): lines for name, lines in TEST.items()}, "en", profile=profile)
    with pytest.raises(UnisonoError, match="tuned for en"):
        combine(TEST, "de", profile=profile)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "Upgrade"),
        ({"metod": "select"}, "metod"),
        ({"priors": {"s0": 1}}, "prior"),
        ({"kind": "x"}, "kind"),
    ],
)
def test_an_edited_profile_names_its_fault(profile, write, change, cause):
    with pytest.raises(UnisonoError, match=cause):
        Profile.load(write("p.json", [json.dumps(profile.model_dump() | change)]))


@given(st.integers(0, 9999), st.sampled_from(toys.ODD_VALUES))
def test_no_edit_of_a_profile_crashes_combine(profile, write, place, value):
    path = write("p.json", [json.dumps(toys.with_one_edit(profile.model_dump(), place, value))])
    try:
        assert all(combine(part(TEST, 0, 3), "en", profile=path))
    except UnisonoError as error:
        assert "profile" in str(error) or "p.json" in str(error)


def test_a_system_far_ahead_is_used_alone_against_a_majority():
    systems = {"right": REFERENCE, "a": SYSTEMS["s4"], "b": SYSTEMS["s4"], "c": SYSTEMS["s3"]}
    tuned = tune(part(systems, 0, 60), REFERENCE[:60], to="en")
    assert (tuned.method, tuned.best_system) == ("single", "right")
    assert combine(systems, "en", profile=tuned) == REFERENCE


@pytest.mark.parametrize("options", [{"method": "paper"}, {"metric": "bleu"}, {"metric": "chrf", "method": "select"}])
def test_other_settings_gain_too(options):
    assert gain(combine(TEST, "en", profile=tune(DEV, REFERENCE[:120], to="en", **options))) > 0


@pytest.mark.parametrize("aid", ["rerank", "lm"])
def test_an_aid_that_knows_the_answers_is_put_to_use(aid):
    """Where two systems differ, consensus cannot tell which is right."""
    dev, test = ({name: systems[name] for name in ("s0", "s1")} for systems in (DEV, TEST))
    lm = estimate(map(words_of, REFERENCE), 3)
    given = {aid: lm if aid == "lm" else lambda _, texts: lm.score(list(map(words_of, texts)))}
    tuned, unaided = tune(dev, REFERENCE[:120], to="en", **given), tune(dev, REFERENCE[:120], to="en")
    assert gain(combine(test, "en", profile=tuned, **given)) > gain(combine(test, "en", profile=unaided)) + 3
    with pytest.raises(UnisonoError, match=f"tuned with --{aid}"):
        combine(test, "en", profile=tuned)


def test_ratings_teach_what_no_reference_would():
    """Raters who like short lines, whatever the consensus."""
    rng = random.Random(0)
    ratings = {name: [-len(line) + rng.gauss(0, 1) for line in lines] for name, lines in DEV.items()}
    ratings["s1"][5] = float("nan")
    tuned = tune(DEV, None, to="en", human_scores=ratings)
    assert tuned.method == "select"
    assert sum(map(len, combine(TEST, "en", profile=tuned))) < min(sum(map(len, lines)) for lines in TEST.values())


def test_chinese_is_tuned_by_character_and_by_word():
    table = {ord(letter): 0x4E00 + 40 * number for number, letter in enumerate("abcdefghiklmnoprstu")} | {32: None}
    chinese = {name: [line.translate(table) for line in lines] for name, lines in DEV.items()}
    tuned = tune(chinese, [line.translate(table) for line in REFERENCE[:120]], to="zh-CN")
    assert tuned.trials["network"]["bleu"].gain > 0
    assert not any(" " in result for result in combine(chinese, "zho_Hans", profile=tuned))


def test_a_tiny_tuning_set_keeps_the_best_system():
    tuned = tune(part(SYSTEMS, 0, 3), REFERENCE[:3], to="en")
    assert tuned.method == "single"
    assert combine(TEST, "en", profile=tuned) == TEST[tuned.best_system]
