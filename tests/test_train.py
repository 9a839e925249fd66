"""Whole training runs, on a made-up pair of languages."""

import os
import shutil
import socket
import subprocess
import sys
import time

import pytest
import torch
import toys
from safetensors.torch import load_file
from toys import SMALL

from unisono import Ensemble, UnisonoError, train
from unisono.training.run import Progress


def accuracy(model, dev, **options):
    sources, targets = (path.read_text().splitlines() for path in dev)
    return sum(map(str.__eq__, Ensemble(model, **options).translate(sources), targets)) / len(targets)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def distance(*runs):
    ours, theirs = (load_file(run / "model.safetensors") for run in runs)
    return max(float((ours[name] - theirs[name]).abs().max()) for name in ours)


def test_a_run_learns_and_is_a_model(trained, corpus):
    assert accuracy(trained, corpus[1]) > 0.9
    progress = Progress.load(trained / "run.json")
    assert distance(trained, trained / f"checkpoint-{progress.best().step}") == 0
    assert progress.points[-1].dev_loss < progress.points[0].dev_loss
    assert "Dev BLEU" in (trained / "curve.svg").read_text() and not (trained / "work").exists()
    with pytest.raises(UnisonoError, match="languages disagree"):
        Ensemble(trained, target_language="fr")


def test_unlike_members_learn_and_fuse_token_by_token(trained, corpus, tmp_path):
    levers = {
        "seed": 2, "initial": "orthogonal", "relative_positions": 8, "attention_dropout": 0.05,
        "activation_dropout": 0.05, "bag": 0.8, "feed_forward": 96, "encoder_layers": 2, "precision": "float32",
        "shortlist": 0.1,
    }  # fmt: skip
    train(*corpus[0], tmp_path / "other", steps=400, **SMALL | levers)
    assert accuracy(tmp_path / "other", corpus[1]) > 0.7
    assert Ensemble([trained, tmp_path / "other"]).translate(["red dog"], sample=True, top_k=1) == ["der god"]


def test_a_killed_run_ends_with_the_weights_of_an_unbroken_one(corpus, tmp_path):
    settings = SMALL | {"steps": 20, "save_steps": 1, "keep": 2, "threads": 2}
    train(*corpus[0], tmp_path / "whole", **settings)
    command = [sys.executable, "-m", "unisono", "train", *corpus[0], "-o", tmp_path / "broken", *toys.options(settings)]
    for step, delay in (3, 0), (7, 0.03):  # most of such a run's time goes on saving
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while not (tmp_path / f"broken/checkpoint-{step}").exists():
                assert process.poll() is None
                time.sleep(0.001)
            time.sleep(delay)
            process.kill()
    assert train(*corpus[0], tmp_path / "broken", **settings | {"threads": 1}).step == 20
    assert distance(tmp_path / "whole", tmp_path / "broken") == 0
    assert names_in(tmp_path / "broken") == names_in(tmp_path / "whole")
    assert sorted(path.name for path in tmp_path.glob("whole/checkpoint-*")) == ["checkpoint-19", "checkpoint-20"]


def test_parts_threads_and_processes_give_one_gradient(corpus, tmp_path):
    settings = SMALL | {"steps": 6, "dropout": 0, "precision": "float32"}
    train(*corpus[0], tmp_path / "one", threads=1, **settings)
    train(*corpus[0], tmp_path / "parts", threads=2, part_tokens=100, **settings)
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    arguments = [*corpus[0], "--dev", *corpus[1], "-o", tmp_path / "two", "--part-tokens=150", "--save-steps=6"]
    done = subprocess.run(
        [sys.executable, *launch, "-m", "unisono", "train", *arguments, *toys.options(settings)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}, capture_output=True, text=True, timeout=120,
    )  # fmt: skip
    assert done.returncode == 0 and done.stderr.count("holds the model") == 1, done.stderr
    assert distance(tmp_path / "one", tmp_path / "parts") < 2e-3 > distance(tmp_path / "one", tmp_path / "two")


def test_tags_choose_the_language_and_the_manner(trained, corpus, tmp_path):
    french = toys.write_corpus(tmp_path, 2000, languages=("en", "fr"))
    more = [f"{french[0]} {french[1]} to=fr", {"source": french[0], "target": french[0], "tag": "copy"}]
    languages = {"source_language": "en", "target_language": "de"}
    train(
        *corpus[0],
        run := tmp_path / "run",
        init=trained,
        corpora=more,
        steps=300,
        rate=0.02,
        batch_tokens=700,
        **languages,
    )
    asked = [{"target_language": "de"}, {"target_language": "fra"}, {"target_language": "de", "tag": "copy"}]
    for own, language in zip(asked, ["de", "fr", "en"], strict=True):
        assert accuracy(run, toys.write_corpus(tmp_path, 50, 1, "dev", ("en", language)), **own) > 0.5
    with pytest.raises(UnisonoError, match="needs --to"):
        Ensemble(run)


@pytest.mark.parametrize("family", ["marian", "m2m100", "nllb", "mbart", "odd sizes"])
def test_every_family_is_fine_tuned_and_stays_in_its_format(family, corpus, tmp_path):
    import transformers

    if family in ("marian", "odd sizes"):
        toys.marian(tmp_path / "parent", sizes=(32, 1, 2 if family == "marian" else 4), languages=("en", "fr"))
    else:
        toys.multilingual(tmp_path / "parent", family)
    languages = {"source_language": "en", "target_language": "de"}
    files = corpus[0][0], corpus[0][0]  # the toy vocabularies hold only these words
    points = train(
        *files,
        tmp_path / "run",
        init=tmp_path / "parent",
        steps=30,
        save_steps=10,
        rate=0.005,
        batch_tokens=400,
        **languages,
    ).points
    assert points[-1].loss < points[0].loss - 0.3
    before, after = (
        Ensemble(tmp_path / name, source_language="en", target_language=to).score(["red dog"], ["red dog"])
        for name, to in [("parent", "fr" if family in ("marian", "odd sizes") else "de"), ("run", "de")]
    )
    assert after > before
    _, notes = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path / "run", output_loading_info=True)
    assert not any(notes.values())


def test_a_time_budget_ends_a_run_and_a_stall_ends_it_early(corpus, tmp_path):
    timed = train(*corpus[0], tmp_path / "timed", minutes=0.03, **SMALL)
    assert timed.finished and timed.step < 5000
    frozen = SMALL | {"rate": 1e-30, "steps": 100, "save_steps": 1, "patience": 2}
    assert train(*corpus[0], tmp_path / "stalled", dev=corpus[1], **frozen).step == 4  # the last lowers the rate
    assert train(*corpus[0], tmp_path / "stopped", dev=corpus[1], decay="inverse-sqrt", **frozen).step == 3


def test_a_folder_keeps_what_it_holds(trained, corpus, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    settings = SMALL | {"dev": corpus[1], "steps": 250, "save_steps": 50}
    assert train(*corpus[0], run, **settings).finished
    with pytest.raises(UnisonoError, match="differs in seed"):
        train(*corpus[0], run, seed=2, **settings)
    with pytest.raises(UnisonoError, match="differs in corpora"):
        train(*corpus[1], run, **settings)
    with pytest.raises(UnisonoError, match="exists already"):
        train(*corpus[0], tmp_path, **settings)
    assert distance(run, trained) == 0


def test_an_empty_folder_is_filled_in_place(corpus, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    train(*corpus[0], ".", steps=1, **SMALL)
    assert Ensemble(".").translate(["red dog"])


def test_a_second_run_cannot_enter_the_folder(corpus, tmp_path):
    def intrude(_):
        with pytest.raises(UnisonoError, match="Another run"):
            train(*corpus[0], tmp_path / "run", steps=1, **SMALL)

    assert train(*corpus[0], tmp_path / "run", steps=1, on_progress=intrude, **SMALL).finished


@pytest.mark.parametrize(
    ("lines", "settings", "cause"),
    [
        ((["a", "b", "c"], ["a", "b"]), {}, "has 3 and .* has 2"),
        ((["a", ""], ["", "b"]), {}, "no pair with text on both sides"),
        ((["a b c d"], ["a"]), {"max_length": 2}, "no pair with 1 to 2 tokens"),
        ((["a"], ["b"]), {"heads": 3}, "multiple of 16 times the heads"),
        ((["a"], ["b"]), {"dropuot": 0.1}, "dropuot: unknown key"),
        ((["a"], ["b"]), {"shard": "5/4"}, "no shard 5/4"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_nothing(write, tmp_path, lines, settings, cause):
    with pytest.raises(UnisonoError, match=cause):
        train(write("s", lines[0]), write("t", lines[1]), tmp_path / "run", **SMALL | settings)
    assert names_in(tmp_path) == ["s", "t"]


def test_weights_that_diverge_are_never_saved(trained, corpus, tmp_path):
    from safetensors.torch import save_file

    parent = shutil.copytree(trained / "checkpoint-250", tmp_path / "parent")
    weights = load_file(trained / "model.safetensors")
    save_file(weights | {"embedding": weights["embedding"] * torch.nan}, parent / "model.safetensors")
    with pytest.raises(UnisonoError, match="diverged"):
        train(*corpus[0], tmp_path / "run", init=parent, source_language="en", target_language="de")
    assert not (tmp_path / "run/model.safetensors").exists()
