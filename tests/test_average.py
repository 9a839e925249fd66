import json
import subprocess
import sys

import pytest
import torch
import toys
from safetensors.torch import load_file, save_file

from unisono import UnisonoError, average, train


@pytest.fixture
def checkpoint(tmp_path):
    def checkpoint(step, **tensors):
        (folder := tmp_path / f"run/checkpoint-{step}").mkdir(parents=True)
        save_file(tensors, folder / "model.safetensors")
        return folder

    return checkpoint


def test_steps_are_ordered_as_numbers(checkpoint, tmp_path):
    folders = [checkpoint(step, w=torch.tensor([float(step)])) for step in (10000, 900, 9000)]
    for name, models in ("a", tmp_path / "run"), ("b", folders):
        average(models, tmp_path / name, last=2)
        assert load_file(tmp_path / name / "model.safetensors")["w"] == 9500


def test_half_floats_do_not_overflow_and_counters_are_the_newest(checkpoint, tmp_path):
    for step in 1, 2:
        checkpoint(step, w=torch.tensor([40000.0]).half(), count=torch.tensor([step]))
    average(tmp_path / "run", tmp_path / "mean")
    mean = load_file(tmp_path / "mean/model.safetensors")
    assert (mean["w"].dtype, mean["w"], mean["count"]) == (torch.float16, 40000, 2)
    checkpoint(3, w=torch.tensor([torch.nan]).half(), count=torch.tensor([3]))
    with pytest.raises(UnisonoError, match=r"w in .*checkpoint-3 holds NaN"):
        average(tmp_path / "run", tmp_path / "bad")
    assert not (tmp_path / "bad").exists()


def test_tied_weights_stay_tied_in_transformers(tmp_path):
    import transformers

    for value in 1, 3:
        model, _ = toys.marian(folder := tmp_path / f"model{value}")
        model.model.shared.weight.data.fill_(value)
        (folder / "model.safetensors").unlink()
        torch.save(model.state_dict(), folder / "pytorch_model.bin")
    average([tmp_path / "model1", tmp_path / "model3"], tmp_path / "mean")
    mean = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "mean")
    assert mean.lm_head.weight is mean.model.shared.weight and (mean.lm_head.weight == 2).all()
    assert transformers.AutoTokenizer.from_pretrained(tmp_path / "mean")("red dog").input_ids


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_does_not_grow_with_the_checkpoints(checkpoint, tmp_path):
    first = checkpoint(1, **{f"w{number}": torch.ones(1 << 19) for number in range(16)})  # 32 MB
    for step in range(2, 51):
        first.with_name(f"checkpoint-{step}").symlink_to(first)
    code = """
import re, sys, unisono
for count in 2, 50:
    unisono.average(sys.argv[1], f"{sys.argv[1]}{count}", last=count)
    print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    two, fifty = map(int, subprocess.check_output([sys.executable, "-c", code, tmp_path / "run"]).split())
    assert fifty - two < 64_000


def test_other_seeds_are_refused_and_fine_tunes_are_not(trained, corpus, tmp_path):
    train(*corpus[0], tmp_path / "other", steps=50, seed=2, **toys.SMALL)
    with pytest.raises(UnisonoError, match=r"different seeds.*ensemble"):
        average([trained, tmp_path / "other"], tmp_path / "mean", last=1)
    for n in 1, 2:
        train(*corpus[0], tmp_path / f"{n}", init=trained, shard=f"{n}/2", source_language="en", target_language="de")
    result = average([tmp_path / "1", tmp_path / "2"], tmp_path / "mean", last=1, dev=corpus[1])
    assert len(result.inputs) == 2 and result.bleu > 90


def test_dev_never_chooses_a_mean_below_its_best_input(trained, corpus, tmp_path, run):
    result = average(trained, tmp_path / "chosen", dev=corpus[1])
    assert result.bleu >= result.best_input[1]
    assert "The best input" in run("average", trained, "--last", 2, "--dev", *corpus[1], "-o", "two").stderr
    points = json.loads((trained / "run.json").read_text())["points"]
    best = sorted(points, key=lambda point: point["bleu"])[-3:]
    inputs = average(trained, tmp_path / "best", best=3).inputs
    assert {model.name for model in inputs} == {f"checkpoint-{point['step']}" for point in best}
    with pytest.raises(UnisonoError, match="exists already"):
        average(trained, trained)
