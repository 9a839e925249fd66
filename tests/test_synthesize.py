"""In the toy corpus "de" is "en" with each word backwards, and the trained model goes from en to de."""

import pytest
import toys

from unisono import Ensemble, UnisonoError, synthesize
from unisono.corpus import shards

LINES = list(dict.fromkeys(toys.sentences(60, seed=7, lengths=(3, 5))))
BACK = {"source_language": "de", "target_language": "en"}
FORWARD = {"source_language": "en", "target_language": "de"}


def pairs(folder, stem, languages):
    return list(zip(*((folder / f"{stem}.{code}").read_text().splitlines() for code in languages), strict=True))


def test_back_translation_keeps_the_real_text_as_the_target_and_mixes_without_duplicates(trained, write, run, tmp_path):
    made = Ensemble(trained).translate(LINES)
    real = write("real.de", [made[0], "eins", "eins", ""]), write("real.en", [LINES[0], "one", "one", "blank"])
    text = write("mono", [*LINES, "", LINES[1]])
    run("synthesize", "back", text, "-m", trained, "--from", "de", "--to", "en", "--real", *real, "-o", "out")
    expected = [(f"<bt> {source}", target) for source, target in zip(made[1:], LINES[1:], strict=True)]
    assert pairs(tmp_path / "out", "synthetic", ["de", "en"]) == expected
    assert pairs(tmp_path / "out", "mixed", ["de", "en"]) == [(made[0], LINES[0]), ("eins", "one"), *expected]


def test_distillation_keeps_the_real_text_as_the_source(trained, write, tmp_path):
    teachers = [trained, trained / "checkpoint-200"]
    synthesize("distil", write("mono", LINES), tmp_path / "out", models=teachers, **FORWARD)
    assert pairs(tmp_path / "out", "synthetic", ["en", "de"]) == list(
        zip(LINES, Ensemble(teachers).translate(LINES), strict=True)
    )


def test_workers_share_a_job_and_repeat_nothing(trained, write, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_LINES", 7)
    options = {"models": trained, "sample": True, "temperature": 1.5, **BACK}
    synthesize("back", text := write("mono", LINES), tmp_path / "alone", **options)
    translated, search = [], Ensemble.search
    monkeypatch.setattr(
        Ensemble, "search", lambda self, lines, **own: translated.extend(lines) or search(self, lines, **own)
    )
    assert synthesize("back", text, tmp_path / "shared", shard="2/2", **options).synthetic_pairs is None
    assert not (tmp_path / "shared/synthetic.de").exists()
    for shard in "1/2", None:
        assert synthesize("back", text, tmp_path / "shared", shard=shard, **options).synthetic_pairs
    assert sorted(translated) == sorted(LINES)
    assert pairs(tmp_path / "shared", "synthetic", ["de", "en"]) == pairs(tmp_path / "alone", "synthetic", ["de", "en"])
    synthesize("back", text, tmp_path / "shared", seed=1, **options)
    assert pairs(tmp_path / "shared", "synthetic", ["de", "en"]) != pairs(tmp_path / "alone", "synthetic", ["de", "en"])


def test_the_wrong_direction_is_refused(trained, write, tmp_path):
    english = write("en", ["The children are playing in the garden behind the old house."])
    german = write("de", ["Die Kinder spielen im Garten hinter dem alten Haus."])
    with pytest.raises(UnisonoError, match="looks like en, not de"):
        synthesize("back", english, tmp_path / "out", models=trained, **FORWARD)
    with pytest.raises(UnisonoError, match="languages disagree"):
        synthesize("back", german, tmp_path / "out", models=trained, **FORWARD)
    assert not (tmp_path / "out").exists()


def test_a_users_files_are_never_replaced(trained, write, tmp_path):
    mine = write("synthetic.de", ["mine"])
    with pytest.raises(UnisonoError, match="did not write it"):
        synthesize("back", write("mono", LINES), tmp_path, models=trained, **BACK)
    with pytest.raises(UnisonoError, match="same number of lines"):
        synthesize("back", tmp_path / "mono", tmp_path / "out", models=trained, real=[mine, tmp_path / "mono"], **BACK)
    assert mine.read_text() == "mine\n" and not (tmp_path / "out").exists()
