"""What a release stored must open in every later one. Never remake `stored`: add a folder for each new format.

Its files were made from `toys`: the run from `write_corpus`, and the profile from `noisy_systems(120)`.
"""

import json
from pathlib import Path

import pytest
import toys

from unisono import Ensemble, Profile, combine, score
from unisono.decoding.profile import EnsembleProfile
from unisono.training.run import Progress

FIRST = Path(__file__).parent / "stored/format-1"


def holds(found, stored):
    """Later formats may add keys."""
    if isinstance(stored, dict):
        return all(holds(found[key], value) for key, value in stored.items() if key != "format")
    if isinstance(stored, list):
        return len(found) == len(stored) and all(map(holds, found, stored))
    return found == stored


@pytest.mark.parametrize(
    ("kind", "file"), [(Profile, "combine.json"), (EnsembleProfile, "ensemble.json"), (Progress, "run/run.json")]
)
def test_records_open_whole(kind, file):
    assert holds(json.loads(kind.load(FIRST / file).model_dump_json()), json.loads((FIRST / file).read_text()))


def test_the_model_computes_what_it_did():
    ensemble = Ensemble(FIRST / "run", profile=FIRST / "ensemble.json", precision="float32")
    assert ensemble.translate(["the red dog", "a cat sees the tree"]) == ["eht der god", "a tac sees eht eert"]
    assert ensemble.score(["the red dog"], ["eht der god"]) == pytest.approx([-0.3177], abs=1e-3)


def test_the_profile_gains_what_it_did():
    systems, reference = toys.noisy_systems(120)
    outputs = {"best": systems["s0"], "ours": combine(systems, "en", profile=FIRST / "combine.json")}
    gain = score(outputs, reference, to="en", metrics=["bleu"])["ours"]["bleu"].gain
    assert gain > Profile.load(FIRST / "combine.json").trials["network"]["bleu"].gain - 1 > 5
