"""When a command is stopped or starved, nothing of the user's is lost and nothing half-written passes as whole."""

import gzip
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import toys
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from unisono import Ensemble, UnisonoError, filter_corpus
from unisono.cli import app
from unisono.decoding.profile import EnsembleProfile
from unisono.text.claims import locking
from unisono.text.files import DRAFT

COMMAND = [sys.executable, "-m", "unisono"]
LINES = toys.sentences(300)
WAY = "--from", "en", "--to", "de"
WRITERS = {
    "combine": ["combine", "text", "copy", "--to", "en", "-o"],
    "tune": ["tune", "text", "copy", "--ref", "text", "--to", "en", "--method", "select", "-o"],
    "select": ["select", "text", "--like", "copy", "--keep", "100%", "-o"],
    "lm": ["lm", "train", "text", "-o"],
    "translate": ["translate", "-m", "model", "-i", "text", "-o"],
}
FOLDER_WRITERS = {
    "filter": ["filter", "text", "other", "--from", "bzd", "--to", "cni", "--rules-only", "-o"],
    "train": ["train", "text", "other", *toys.options(toys.SMALL), "--steps", "1", "-o"],
    "average": ["average", "model", "-o"],
    "export": ["export", "model", "--format", "transformers", "-o"],
    "synthesize": ["synthesize", "distil", "text", "-m", "model", *WAY, "-o"],
}


@pytest.fixture
def invoke(write, tmp_path, trained, monkeypatch):
    """Run a command in this process, among some files."""
    write("text", LINES), write("copy", LINES[::-1]), write("other", toys.spelled(LINES, "de")), write("out", ["mine"])
    (tmp_path / "model").symlink_to(trained)
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=False)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", WRITERS | FOLDER_WRITERS)
def test_an_output_that_is_an_input_is_refused(name, invoke, tmp_path):
    before = snapshot(tmp_path)
    with pytest.raises(UnisonoError, match=r"already|is a file"):
        invoke(*(WRITERS | FOLDER_WRITERS)[name], "text")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("name", WRITERS | FOLDER_WRITERS)
def test_a_full_disk_keeps_the_old_output_and_the_command_works_afterwards(name, invoke, tmp_path):
    words, usual = [*(WRITERS | FOLDER_WRITERS)[name]], resource.getrlimit(resource.RLIMIT_FSIZE)
    invoke(*words, "whole")  # so that nothing is left to compile
    words.append("out" if name in WRITERS else "folder")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1500, usual[1]))
    try:
        with pytest.raises((OSError, UnisonoError), match="too large"):
            invoke(*words)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (tmp_path / "out").read_text() == "mine\n" and not list(tmp_path.rglob(f"{DRAFT}*"))
    assert {path.name for path in tmp_path.glob("folder/*")} <= {"synthesis.json", "shards"}
    assert invoke(*words).exit_code == 0


def test_a_full_device_is_one_message(write, tmp_path):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        words = [*COMMAND, "combine", write("a", LINES[:2]), "--to", "en"]
        done = subprocess.run(words, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2 and done.stderr.count("No space left") == 1


@pytest.mark.parametrize("count", [2, 20_000])
def test_a_closed_pipe_ends_quietly(write, count):
    reader, writer = os.pipe()
    os.close(reader)
    words = [*COMMAND, "combine", write("a", toys.sentences(count)), "--to", "en"]
    done = subprocess.run(words, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode and "Error" not in done.stderr and "unisono:" not in done.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_keeps_the_old_output(stop, write, tmp_path):
    files = [write(name, toys.sentences(30_000, seed)) for seed, name in enumerate("abc")]
    words = [*COMMAND, "combine", *files, "--to", "en", "-o", write("out", ["mine"])]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(f"{DRAFT}*")):
            time.sleep(0.005)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate(timeout=30)[1] and process.returncode  # no worker holds the pipe
    assert (tmp_path / "out").read_text() == "mine\n"
    assert stop == signal.SIGKILL or not list(tmp_path.glob(f"{DRAFT}*"))


def test_a_lock_has_one_holder_among_many(tmp_path):
    inside = []

    def hold(_):
        with locking(tmp_path / "lock", "out", wait=True):
            inside.append(1)
            time.sleep(0.02)
            count = len(inside)
            inside.pop()
            return count

    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(hold, range(24))) == {1}
    assert not list(tmp_path.iterdir())


def test_a_second_filter_cannot_write_into_the_folder(invoke, tmp_path):
    with locking(tmp_path / f"folder/{DRAFT}lock", "folder"), pytest.raises(UnisonoError, match="Another run"):
        invoke(*FOLDER_WRITERS["filter"], "folder")


def test_input_past_a_limit_is_refused_within_a_cap_on_memory(run, write, tmp_path):
    (tmp_path / "endless.gz").write_bytes(gzip.compress(b"x" * 10_000_000) * 400)  # one line of 4 GB
    write("deep.json", ["[" * 200_000]), write("far", ["0 ||| a ||| F ||| -1", "999999999999 ||| a ||| F ||| -1"])
    write("huge.arpa", ["\\data\\", "ngram 1=999999999999", "\\1-grams:", "-1 a", "\\end\\"]), write("a", ["a"])
    cap = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30)), "timeout": 60}
    for words, cause in [
        (["endless.gz"], "over 1,000,000 characters"),
        (["a", "--profile", "deep.json"], "not a profile"),
        (["a", "--profile", "endless.gz"], "too large"),
        (["far"], "out of order"),
        (["a", "--lm", "huge.arpa"], "not a whole ARPA"),
        ([f"s{n}=a" for n in range(201)], "200 systems"),
    ]:
        assert cause in run("combine", *words, "--to", "en", status=2, **cap).stderr


@pytest.fixture(scope="module", params=["marian", "own"])
def spare_model(request, marians, trained, tmp_path_factory):
    original = marians[0] if request.param == "marian" else trained / "checkpoint-250"
    folder = shutil.copytree(original, tmp_path_factory.mktemp("spare") / "model")
    return folder, json.loads((folder / "config.json").read_text())


@settings(max_examples=120)
@given(st.integers(0, 999), st.sampled_from(toys.ODD_VALUES))
def test_no_edit_of_a_models_settings_crashes_it(spare_model, place, value):
    folder, config = spare_model
    (folder / "config.json").write_text(json.dumps(toys.with_one_edit(config, place, value)))
    try:
        assert Ensemble(folder, threads=1).translate(["the dog"], max_length=3)[0]
    except UnisonoError as error:
        assert str(folder) in str(error)


@given(st.integers(0, 99), st.sampled_from(toys.ODD_VALUES))
def test_no_edit_of_an_ensembles_profile_crashes_it(marians, write, place, value):
    profile = EnsembleProfile(weights={"m0": 1, "m1": 2}, fusion="vote", length_penalty=1).model_dump()
    path = write("p.json", [json.dumps(toys.with_one_edit(profile, place, value))])
    try:
        assert Ensemble(marians[:2], profile=path, threads=1).translate(["the dog"], max_length=3)[0]
    except UnisonoError as error:
        assert "profile" in str(error) or "p.json" in str(error)


@pytest.mark.parametrize("file", ["model.safetensors", "vocabulary.model", "config.json"])
def test_a_model_file_that_is_cut_short_is_named(trained, tmp_path, file):
    folder = shutil.copytree(trained / "checkpoint-250", tmp_path / "model")
    os.truncate(folder / file, (folder / file).stat().st_size // 2)
    with pytest.raises(UnisonoError, match=file):
        Ensemble(folder)


def test_a_model_folder_cannot_bring_its_own_code(write, tmp_path, monkeypatch):
    monkeypatch.setattr("builtins.input", lambda _: "y")  # transformers would ask
    toys.gpt2(folder := tmp_path / "model")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\nclass Own: pass")
    classes = dict.fromkeys(["AutoConfig", "AutoModel", "AutoModelForCausalLM"], "own.Own")
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(UnisonoError, match="cannot load"):
        Ensemble(folder)
    with pytest.raises(UnisonoError, match="cannot load"):
        languages = {"source_language": "en", "target_language": "de"}
        filter_corpus(write("a", LINES), write("b", LINES), tmp_path / "out", embeddings=str(folder), **languages)
    assert not (tmp_path / "ran").exists()
