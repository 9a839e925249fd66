import json
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import sacrebleu
import toys
from typer.main import get_command
from typer.testing import CliRunner

import unisono
from unisono.cli import app

ROOT = Path(__file__).parent.parent


@pytest.fixture
def files(write):
    systems, reference = toys.noisy_systems(60, noise=[0.1] * 4)
    write("ref.txt", reference)
    return [write(f"{name}.txt", lines).name for name, lines in systems.items()]


def test_the_core_works_without_pytorch(run, files, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.modules.update(torch=None, transformers=None)")
    light = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    assert (
        "The profile uses: network"
        in run("tune", *files, "--to", "en", "--ref", "ref.txt", "-o", "p.json", **light).stdout
    )
    run("combine", *files, "--to", "en", "--profile", "p.json", "-o", "out.txt", "--explain", "why.jsonl", **light)
    scores = json.loads(run("score", files[0], "out.txt", "--to", "en", "--ref", "ref.txt", "--json", **light).stdout)
    output, reference = ((tmp_path / name).read_text().splitlines() for name in ("out.txt", "ref.txt"))
    assert scores["out"]["bleu"] == pytest.approx(sacrebleu.corpus_bleu(output, [reference]).score)
    assert scores["out"]["bleu"] > scores["s0"]["bleu"] and scores["out"]["details"]["bleu"]["p_value"] < 0.05
    explained = map(json.loads, (tmp_path / "why.jsonl").read_text().splitlines())
    assert ["".join(span["text"] for span in entry["spans"]) for entry in explained] == output
    assert "[neural]" in run("translate", "-m", "any", status=2, **light).stderr


def test_bad_input_writes_nothing(run, files, write, tmp_path):
    write("short.txt", (tmp_path / files[0]).read_text().splitlines()[1:])
    for command in ["combine", "-o", "out"], ["combine"], ["score", "--ref", "ref.txt"], ["check"]:
        done = run(*command, *files[1:], "short.txt", "--to", "en", status=2)
        assert re.search("short has 59 lines.*has 60.*line 1 ", done.stderr) and not done.stdout
    assert not (tmp_path / "out").exists()
    assert "already an input" in run("combine", *files, "--to", "en", "-o", files[0], status=2).stderr
    assert "missing.txt" in run("combine", "missing.txt", "--to", "en", status=2).stderr


def test_check_has_an_exit_status(run, write):
    write("source", ["Hello %s"])
    assert not run("check", write("good", ["Hallo %s"]), "--to", "de", "--source", "source").stdout
    assert (
        "bad, line 1: placeholders"
        in run("check", write("bad", ["Hallo"]), "--to", "de", "--source", "source", status=1).stdout
    )


def test_nbest_lists_feed_combine_with_a_users_reranker(run, marians, write):
    run(
        "translate",
        "-m",
        marians[0],
        "--nbest",
        "3",
        "--max-length",
        "5",
        "-o",
        "list.jsonl",
        stdin="the dog\n\na cat\n",
    )
    write("judge.py", ["def shortest(sources, texts): return [-len(text) for text in texts]"])
    output = run("combine", "list.jsonl", "--to", "en", "--rerank", "python:judge:shortest").stdout
    entries = [json.loads(line) for line in (write("x", []).parent / "list.jsonl").read_text().splitlines()]
    assert list(map(len, output.splitlines())) == [
        min(len(e["text"]) for e in entries if e["id"] == n) for n in range(3)
    ]


def test_help_states_the_length_penalty(run):
    assert "((5 + length) / 6)" in " ".join(run("translate", "--help").stdout.split())


PAGES = ["README.md", *(str(path.relative_to(ROOT)) for path in sorted(ROOT.glob("docs/**/*.md")))]


def commands_in(page):
    return re.findall(r"^unisono (.*)", (ROOT / page).read_text().replace("\\\n", ""), re.MULTILINE)


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)])
def test_the_commands_in_the_docs_run(tmp_path, page, monkeypatch):
    """In this process, to spare the start-ups."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "recipes", tmp_path / "recipes")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for command in commands_in(page):
        words = [
            path for word in shlex.split(command) for path in (sorted(tmp_path.glob(word)) if "*" in word else [word])
        ]
        done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        assert done.exit_code == (words[0] == "check"), f"{command}: {done.output}"


def test_the_docs_links_lead_somewhere_and_the_reference_is_complete():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", (ROOT / page).read_text()):
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists(), f"{page}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", own).lower().replace(" ", "-") for own in headings], page
    reference = (ROOT / "docs/reference.md").read_text()
    assert [name for name in (*unisono.__all__, *get_command(app).commands) if f"`{name}" not in reference] == []
