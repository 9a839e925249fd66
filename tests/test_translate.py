"""Whole lines and whole jobs."""

import os
import signal
import subprocess
import sys
import time

import pytest
import torch
import toys
from hypothesis import given
from hypothesis import strategies as st

from unisono import Ensemble, UnisonoError, score, tune_ensemble
from unisono.decoding.journal import resumable
from unisono.decoding.lines import translate_lines
from unisono.decoding.settings import Translation
from unisono.text.protected import placeholders


def through(model, lines, room=200):
    def translate(texts):
        assert all(len(text) <= room for text in texts)
        return [[Translation(model(text), 0.0)] for text in texts]

    return [found[0].text for found in translate_lines(lines, translate, lambda text: len(text) <= room, spaced=True)]


def test_lines_without_language_are_copied():
    lines = ["", " ", "-", "5", "%s", "https://example.org/a"]
    assert through(lambda _: "wrong", lines) == lines


def test_a_long_line_is_split_and_rejoined():
    line = " ".join(f"{sentence.capitalize()}." for sentence in toys.sentences(300))
    assert through(str.upper, [line, "a\nb"], room=40) == [line.upper(), "A B"]


def test_stand_ins_carry_placeholders_past_a_model_that_damages_them():
    assert through(str.upper, ["Hello %1$s, <b>{count}</b> files"]) == ["HELLO %1$s, <b>{count}</b> FILES"]


@given(st.lists(st.sampled_from(["go", " ", " on", "%s", "{n}", "<b>", "</b>", "X1", "."]), max_size=8).map("".join))
def test_placeholders_survive_any_model(line):
    for model in str.upper, lambda _: "nothing", lambda _: "":
        assert placeholders(through(model, [line])[0]) == placeholders(line)


def test_real_models_fuse_and_keep_placeholders():
    ensemble = Ensemble(["google-t5/t5-small", "google/flan-t5-small"], source_language="en", target_language="de")
    house, files = ensemble.translate(["The house is wonderful.", "Hello %1$s, you have <b>{count}</b> new files."])
    assert house == "Das Haus ist wunderbar."
    assert placeholders(files) == ("%1$s", "</b>", "<b>", "{count}") and "Dateien" in files


def test_a_journal_replays_only_what_still_holds(tmp_path):
    asked = []

    def translate(lines):
        asked.extend(lines)
        return [[Translation(line.upper(), 0.0, [])] for line in lines]

    def attempt(lines, settings):
        asked.clear()
        with pytest.raises(KeyboardInterrupt), resumable(translate, tmp_path / "out", settings) as run:
            assert [found[0].text for found in run(lines)] == [line.upper() for line in lines]
            with pytest.raises(UnisonoError, match="Another run"), resumable(translate, tmp_path / "out", settings):
                pass
            raise KeyboardInterrupt
        return "".join(asked)

    assert attempt(list("abc"), "one") == "abc"
    os.truncate(tmp_path / "out.partial", (tmp_path / "out.partial").stat().st_size - 5)
    assert attempt(list("abcd"), "one") == "cd"
    assert attempt(list("axcd"), "one") == "xcd"
    assert attempt(list("axcd"), "two") == "axcd"


def test_a_killed_job_resumes(marians, run, write, tmp_path):
    lines = toys.sentences(4500, lengths=(4, 6))
    arguments = ["translate", "-m", marians[0], "-i", write("in", lines), "-o", tmp_path / "out", "--max-length", "6"]
    process, journal = (
        subprocess.Popen([sys.executable, "-m", "unisono", *map(str, arguments)]),
        tmp_path / "out.partial",
    )
    while process.poll() is None and not (journal.exists() and journal.stat().st_size > 1000):
        time.sleep(0.005)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL and not (tmp_path / "out").exists()
    assert "Resuming" in run(*arguments).stderr
    assert (tmp_path / "out").read_text().splitlines() == Ensemble(marians[:1]).translate(lines, max_length=6)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


def test_a_pipe_is_answered_before_it_closes(marians):
    command = [sys.executable, "-m", "unisono", "translate", "-m", str(marians[0])]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print("the old dog", file=process.stdin, flush=True)
        assert [process.stdout.readline()[:-1]] == Ensemble(marians[:1]).translate(["the old dog"])


@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_a_cpu_without_vnni_or_bfloat16(marians, run, write, precision):
    lines = toys.sentences(20)
    arguments = ["-m", marians[1], "-i", write("in", lines), "--force", "in", "--precision", precision]
    printed = run("translate", *arguments, env=os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}).stdout
    assert list(map(float, printed.split())) == pytest.approx(
        Ensemble([marians[1]], precision="float32").score(lines, lines), rel=0.02
    )


def teach_copying(folder, seed, unsure_of):
    """A model that copies its source, but on the words `unsure_of` leans to a wrong one."""
    model, tokenizer = toys.marian(
        folder, seed, pieces=("word", 40), sizes=(32, 1, 2), dropout=0.0, scale_embedding=False
    )
    optimizer = torch.optim.AdamW(model.parameters())
    words = torch.tensor(tokenizer(" ".join(toys.WORDS)).input_ids[:-1])
    for step in range(400):
        optimizer.param_groups[0]["lr"] = 1e-2 * min((step + 1) / 30, 1 - step / 400)
        ids = torch.nn.functional.pad(words[torch.randint(len(words), (64, 4))], (0, 1))
        wrong = torch.isin(ids, words[unsure_of]) & (torch.rand(ids.shape) < 0.7)
        model(input_ids=ids, labels=torch.where(wrong, words[-1], ids)).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder)
    return folder


def test_tuning_finds_the_mixture_that_beats_each_member(tmp_path):
    folders = [teach_copying(tmp_path / "a", 0, slice(0, 5)), teach_copying(tmp_path / "b", 1, slice(5, 10))]
    toys.marian(tmp_path / "useless", 2, pieces=("word", 40))
    pool, dev, test = [*folders, tmp_path / "useless"], toys.sentences(80, 1, (4, 4)), toys.sentences(80, 2, (4, 4))
    profile = tune_ensemble(Ensemble(pool), dev, dev)
    assert profile.weights["a"] > 0 and profile.weights["b"] > 0 and profile.weights["useless"] == 0
    profile.save(tmp_path / "p.json")
    outputs = {folder.name: Ensemble([folder]).translate(test) for folder in folders}
    outputs["tuned"] = Ensemble(folders[::-1], profile=tmp_path / "p.json").translate(test)
    a, b, tuned = (own["bleu"].value for own in score(outputs, test, to="en").systems.values())
    assert tuned > max(a, b) + 10
    assert sorted(tune_ensemble(Ensemble(pool), dev, dev, budget=1).weights.values()) == [0, 0, 1]
    with pytest.raises(UnisonoError, match="was tuned for"):
        Ensemble(folders[:1], profile=profile)
