import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import sacrebleu
import toys
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from unisono import UnisonoError, filter_corpus, run_recipe, synthesize
from unisono.cli import app
from unisono.recipes import process, workers
from unisono.text.files import digest

RECIPES = Path(__file__).parent.parent / "recipes"
HEAD = """
title = "<b>Toys</b>"
from = "en"
to = "de"
[training]
width = 32
heads = 2
feed_forward = 32
encoder_layers = 1
decoder_layers = 1
batch_tokens = 400
steps = 90
save_steps = 40
dev = false
[corpora]
train.files = ["train.en", "train.de"]
dev.files = ["dev.en", "dev.de"]
test.files = ["test.en", "test.de"]
"""
RECIPE = f"""{HEAD}
[models]
seed = {{ train = "train", seeds = "1..2" }}
[systems]
both = {{ fuse = "seed", paper = 28.5 }}
final = {{ choose = ["seed", "both"] }}
[[findings]]
claim = "Two are more varied than nothing"
holds = "both.diversity + seed > seed"
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    for seed, (name, count) in enumerate({"train": 600, "dev": 30, "test": 30}.items()):
        toys.write_corpus(folder, count, seed, name)
    (folder / "recipe.toml").write_text(RECIPE)
    return folder


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    """A run that was killed after its first step, and run again. Its folder, and the second run's outcome."""
    output = tmp_path_factory.mktemp("out")
    command = [sys.executable, "-m", "unisono", "run", data / "recipe.toml", "--data", data, "-o", output, "--cores=1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as runner:
        wait_for(lambda: list(output.glob("steps/seed-*.json")) and len(list(output.glob("steps/*.log"))) > 1)
        runner.kill()
    return output, run_recipe(data / "recipe.toml", data, output)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def in_state(outcome, state):
    return {name for name, status in outcome.steps.items() if status.state == state}


def test_results_name_each_systems_output_and_score(finished, data):
    output, outcome = finished
    results = json.loads((output / "results.json").read_text())
    assert results == outcome.results and list(results) == ["seed-1", "seed-2", "both", "final"]
    for result in results.values():
        lines, reference = ((output / result[key]).read_text().splitlines() for key in ("output", "reference"))
        assert result["bleu"] == pytest.approx(sacrebleu.corpus_bleu(lines, [reference]).score)
        assert reference == (data / "test.de").read_text().splitlines()
    assert results["final"]["dev_bleu"] == max(result["dev_bleu"] for result in results.values())
    page = (output / "report.html").read_text()
    assert "&lt;b&gt;Toys" in page and ">held<" in page and "28.50" in page


def test_a_systems_command_repeats_its_output(finished, data, monkeypatch):
    output, result = finished[0], finished[1].results["both"]
    monkeypatch.chdir(output)
    done = CliRunner().invoke(app, [*shlex.split(result["command"])[1:], "-i", str(data / "test.en")])
    assert done.stdout == (output / result["output"]).read_text()


def test_a_killed_run_repeats_no_finished_step_and_an_unchanged_one_does_nothing(finished, data, tmp_path):
    assert len(in_state(finished[1], "cached")) == 1
    moved = shutil.copytree(finished[0], tmp_path / "moved", copy_function=shutil.copyfile)
    again = run_recipe(data / "recipe.toml", shutil.copytree(data, tmp_path / "data"), moved)
    assert in_state(again, "cached") == again.steps.keys() and again.results == finished[1].results


def test_only_what_has_changed_is_to_run(finished, data, tmp_path):
    output, data = shutil.copytree(finished[0], tmp_path / "out"), shutil.copytree(data, tmp_path / "data")

    def to_run(recipe=RECIPE):
        (data / "recipe.toml").write_text(recipe)
        return in_state(run_recipe(data / "recipe.toml", data, output, dry_run=True), "waiting")

    assert to_run() == set()
    assert to_run(RECIPE.replace("1..2", "1..3")) == {"seed-3", "seed-3.output", "both", "final"}
    next(output.glob("steps/both@*/test.txt")).write_text("damaged\n")
    assert to_run() == {"both", "final"}
    toys.write_corpus(data, 30, 9, "test")
    assert to_run() == {"seed-1.output", "seed-2.output", "both", "final"}


def test_a_failed_member_loses_no_others_work(finished, data, tmp_path, run):
    shutil.copytree(finished[0], tmp_path / "out")
    recipe = RECIPE.replace(
        "[systems]", 'bad = { train = "train", max_length = 2 }\n[systems]\nall.fuse = ["seed", "bad"]'
    )
    (tmp_path / "recipe.toml").write_text(recipe)
    assert "bad: " in (errors := run("run", "recipe.toml", "--data", data, "-o", "out", status=2).stderr)
    assert "no pair with 1 to 2 tokens" in errors
    assert json.loads((tmp_path / "out/results.json").read_text()).keys() == finished[1].results.keys()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a scheduler, and its two workers' processes."""
    folder, dask = tmp_path_factory.mktemp("dask"), [sys.executable, "-m", "dask"]
    common = [
        "--host=127.0.0.1",
        "--no-dashboard",
        "--dashboard-address=127.0.0.1:0",
        f"--scheduler-file={folder}/at.json",
    ]
    commands = [
        ["scheduler", "--port=0"],
        *[["worker", "--nthreads=1", "--no-nanny", f"--local-directory={folder}"]] * 2,
    ]
    processes = [subprocess.Popen([*dask, *command, *common], stderr=subprocess.DEVNULL) for command in commands]
    try:
        text = wait_for(lambda: (folder / "at.json").exists() and (folder / "at.json").read_text().endswith("}"))
        yield text and json.loads((folder / "at.json").read_text())["address"], processes[1:]
    finally:
        for own in processes:
            own.kill()
            own.wait()


def test_large_jobs_are_shared_among_workers(cluster, trained, run, write, tmp_path):
    text, options = write("text", toys.sentences(150, seed=4)), ["-m", trained, "--from", "en", "--to", "de"]
    assert (
        run("translate", "-i", text, *options, "--cluster", cluster[0]).stdout
        == run("translate", "-i", text, *options).stdout
    )
    made = synthesize(
        "distil", text, tmp_path / "out", models=trained, source_language="en", target_language="de", cluster=cluster[0]
    )
    assert made.synthetic_pairs > 100


def test_a_filter_is_shared_among_workers(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("unisono.corpus.reading._BLOCK_LINES", 250)
    files, options = toys.write_corpus(tmp_path, 1000), {"source_language": "bzd", "target_language": "cni"}
    here, there = (
        filter_corpus(*files, tmp_path / name, cluster=at, **options) for name, at in [("a", None), ("b", cluster[0])]
    )
    assert here == there and 0 < here.kept < 1000
    assert digest(tmp_path / "a/scores.txt") == digest(tmp_path / "b/scores.txt")


def test_a_cluster_that_loses_a_worker_gives_the_local_results(cluster, finished, data, tmp_path):
    address, (victim, _) = cluster

    def kill_one_in_training(_):
        if len(list(tmp_path.glob("steps/seed-*.lock"))) == 2 and victim.poll() is None:
            victim.kill()

    outcome = run_recipe(data / "recipe.toml", data, tmp_path, cluster=address, watch=kill_one_in_training)
    assert victim.poll() is not None
    for name, theirs in finished[1].results.items():
        ours = outcome.results[name]
        assert (tmp_path / ours["output"]).read_text() == (finished[0] / theirs["output"]).read_text()
        for mine, other in zip(ours["models"], theirs["models"], strict=True):
            assert digest(tmp_path / mine / "model.safetensors") == digest(finished[0] / other / "model.safetensors")


def shrunk(recipe, more=""):
    """With the shape and batches of the toy recipe."""
    recipe = re.sub(r"(?m)^(width|feed_forward|decoder_layers|batch_tokens) = .*", "", recipe)
    return recipe.replace("[training]", "[training]" + HEAD.partition("[training]")[2].partition("steps")[0] + more)


@pytest.mark.parametrize("name", ["wmt17-zh-en", "ensemble-study"])
def test_a_shipped_recipe_runs_scaled_down(name, data, tmp_path, monkeypatch):
    """The steps run in this process, to spare a hundred start-ups."""
    monkeypatch.setattr(workers, "run_job", lambda job: process.work(job) or 0)
    characters = {word: chr(0x4E00 + 99 * number) * 2 for number, word in enumerate(toys.WORDS)}
    for split, count in ("train", 80), ("dev", 12), ("test", 4):
        english = "".join((data / f"{split}.en").read_text().splitlines(keepends=True)[:count])
        (tmp_path / f"{split}.en").write_text(english)
        (tmp_path / f"{split}.zh").write_text(re.sub(r"(\w+) ?", lambda word: characters[word[1]], english))
    (tmp_path / "news.en").write_text("\n".join(toys.sentences(20, seed=5, lengths=(2, 4))))
    recipe = re.sub(r"(?m)^(epochs|dev) = [\w].*", "", (RECIPES / f"{name}.toml").read_text())
    recipe = shrunk(recipe, "steps = 2\nsave_minutes = 9\ndev = false").replace("beam = 12", "beam = 2")
    recipe = re.sub(r"(epochs = [\d.]+|steps = 280000)", "steps = 2", recipe).replace("4096", "48")
    (tmp_path / "recipe.toml").write_text(recipe)
    outcome = run_recipe(tmp_path / "recipe.toml", tmp_path, tmp_path / "out", cores=1)
    assert not [own.reason for own in outcome.steps.values() if own.state != "done"]
    assert [len(outcome.results[f"mixed-{size}"]["members"]) for size in (4, 8, 12, 16)] == [4, 8, 12, 16]
    assert outcome.results["final"]["chosen"] and "not measured" not in (tmp_path / "out/report.html").read_text()


def test_the_pivot_study_runs_scaled_down_and_shares_work_among_its_languages(tmp_path, monkeypatch):
    jobs = []
    monkeypatch.setattr(workers, "run_job", lambda job: jobs.append(job) or process.work(job) or 0)
    monkeypatch.setattr("unisono.corpus.synthesis.is_known", lambda _: False)
    for seed, name in enumerate(["train.de-en", "train.nl-en", "train.fr-en", "dev", "test"]):
        toys.write_corpus(tmp_path, 150 if "train" in name else 6, seed, name, ("en", "de", "fr"))
        shutil.copy(tmp_path / f"{name}.de", tmp_path / f"{name}.nl")
    recipe = (
        (RECIPES / "pivot-study.toml").read_text().replace('["et", "lv", "ro"]', '["de", "nl"]').replace("zh", "fr")
    )
    recipe = re.sub(r"(epochs|minutes) = [\d.]+", "steps = 2", shrunk(recipe)).replace("2, batch_tokens = 2000", "60")
    (tmp_path / "recipe.toml").write_text(recipe)
    outcome = run_recipe(tmp_path / "recipe.toml", tmp_path, tmp_path / "out", cores=1)
    assert not [own.reason for own in outcome.steps.values() if own.state not in ("done", "cached")]
    names = "spt", "pst", "tps", "cascade", "dual", "final"
    assert {f"{pair}/{name}" for pair in ("de-fr", "nl-fr") for name in names} <= outcome.results.keys()
    trainings = [(Path(job.folder).name.partition("@")[0], job.arguments) for job in jobs if job.action == "train"]
    assert [sum(name == own for name, _ in trainings) for own in ("parent-1", "spt", "dual")] == [1, 1, 2]
    for arguments in (json.loads(arguments) | {"dev": None} for _, arguments in trainings):
        assert not re.search(r"/(dev|test)\.(de|nl|fr)", str(arguments))
    page = (tmp_path / "out/report.html").read_text()
    assert "nl-fr" in page and (tmp_path / "test.de").read_text().splitlines()[0] in page


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        ('[models]\na.train = "trian"', "trian is not among .* Did you mean train"),
        ('[models]\na = { train = "train", dropuot = 0.1 }', "dropuot: unknown key"),
        ('[models]\na = { train = "train", init = "a" }', "goes in a circle"),
        ('[models]\na = { train = "train", seeds = "4..1" }', "a sweep takes a list"),
        ('[models]\na = { train = "train", seeds = "1..999999999" }', "over 2,000"),
        ('[models]\n"../a".train = "train"', "only letters"),
        ('[models]\nTrain.train = "train"', "must be new"),
        ('[systems]\na = { fuse = "x", tune = "x" }', "exactly one of"),
        ('more.files = "absent.txt"', "absent.txt"),
        ('[[findings]]\nclaim = "c"\nholds = "__import__(1) > 2"', "not among"),
        ("[modles]", "modles: unknown key"),
        ("a = ", "not TOML.*line 19"),
    ],
)
def test_a_wrong_recipe_is_refused_before_any_work(data, tmp_path, tail, cause):
    (tmp_path / "recipe.toml").write_text(HEAD + tail + "\n")
    with pytest.raises(UnisonoError, match=cause):
        run_recipe(tmp_path / "recipe.toml", data, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@given(
    st.integers(0, 200),
    st.sampled_from(['""', "0", "-1", "[]", "{}", "true", '"seed"', '"final"', "[[1]]", "1e99", '"train"']),
)
def test_no_edit_of_a_value_crashes_the_planner(data, place, value):
    spans = [match.span() for match in re.finditer(r'(?<== )("[^"]*"|[\d.]+|\[.*?\]|false)', RECIPE)]
    start, stop = spans[place % len(spans)]
    (data / "edited.toml").write_text(RECIPE[:start] + value + RECIPE[stop:])
    try:
        assert run_recipe(data / "edited.toml", data, data / "out", dry_run=True).steps
    except UnisonoError as error:
        assert str(error).endswith((".", "?"))
