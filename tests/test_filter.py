import gzip
import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_report import MARKUP

from unisono import UnisonoError
from unisono.corpus import lessons, reading
from unisono.corpus.filtering import filter_corpus
from unisono.corpus.scorer import find_threshold
from unisono.corpus.settings import RULES
from unisono.corpus.spool import block_of
from unisono.corpus.summary import FilterSummary
from unisono.text.files import read_lines

EXAMPLE = Path(__file__).parents[1] / "examples/crawl.tsv"
GERMAN = ["--from", "de", "--to", "en"]
SOUND = [("Hunde sind hier willkommen.", "Dogs are welcome here."), ('Er sagte "nein".', 'He said "no".')]


def toy_corpus(count, seed=0, lengths=(4, 12)):
    """Pairs in two made-up languages, word for word but for one swap, and the meaning of each source word."""
    chance = random.Random(0)
    source, target = (
        ["".join(chance.choices(letters, k=5)) for _ in range(150)] for letters in ("abcdefgh", "ikmnopu")
    )
    meanings, chance, pairs = dict(zip(source, target, strict=True)), random.Random(seed), []
    for _ in range(count):
        words = chance.choices(source, [1 / (rank + 10) for rank in range(150)], k=chance.randint(*lengths))
        pairs.append((" ".join(words), " ".join(meanings[word] for word in [words[1], words[0], *words[2:]])))
    return pairs, meanings


def toy_mix(count, wrong):
    """The first `wrong` pairs have unrelated targets."""
    pairs, others = toy_corpus(count)[0], toy_corpus(wrong, seed=1)[0]
    return [(pairs[place][0], target) for place, (_, target) in enumerate(others)] + pairs[wrong:]


def save(folder, name, pairs):
    paths = folder / f"{name}.src", folder / f"{name}.tgt"
    for path, text in zip(paths, block_of(pairs), strict=True):
        path.write_bytes(text.encode())
    return paths


class Run:
    """Filter into `folder`/out, and read the files back."""

    def __init__(self, folder, source, target, source_language="qaa", target_language="qab", **options):
        out, languages = folder / "out", {"source_language": source_language, "target_language": target_language}
        self.summary = filter_corpus(source, target, out, **languages, **options)
        self.kept = list(
            zip(*(read_lines(out / self.summary.files[side]) for side in ("source", "target")), strict=True)
        )
        self.rejected = list(map(json.loads, read_lines(out / "rejected.jsonl")))
        self.rules = {row["line"]: row["rule"] for row in self.rejected}
        self.scores = list(map(float, read_lines(out / "scores.txt")))

    @classmethod
    def of(cls, folder, pairs, *languages, **options):
        return cls(folder, *save(folder, "corpus", pairs), *languages, **options)


@pytest.mark.parametrize("wrong", [0, 300, 750])
def test_the_least_score_follows_the_share_of_misaligned_pairs(tmp_path, wrong):
    run = Run.of(tmp_path, toy_mix(1500, wrong))
    assert sum(line <= wrong for line in run.rules) >= 0.95 * wrong
    assert sum(line > wrong for line in run.rules) <= 10
    assert FilterSummary.load(tmp_path / "out/summary.json") == run.summary
    assert sum(run.summary.histograms["score"].kept) == run.summary.kept == len(run.kept)


def test_the_cut_falls_in_the_gap_even_if_real_noise_outscores_shuffled_pairs():
    normal = np.random.default_rng(0).normal
    shuffled, noise, sound = (1 / (1 + np.exp(-normal(mean, 0.7, 1000))) for mean in (-6, -5, 3))
    threshold = find_threshold(np.concatenate([noise, sound]), shuffled)
    assert (noise < threshold).mean() > 0.99 and (sound > threshold).all()
    assert find_threshold(sound, shuffled) == 0


def test_files_out_of_step_lose_nothing_to_the_score(tmp_path, caplog):
    assert "score" not in Run.of(tmp_path, toy_mix(1000, 1000)).rules.values()
    assert "in step" in caplog.text


def test_trusted_pairs_teach_a_small_corpus(tmp_path):
    clean = save(tmp_path, "clean", toy_corpus(1000, seed=2)[0])
    assert "score" not in Run.of(tmp_path, toy_mix(30, 8)).rules.values()
    run = Run.of(tmp_path, toy_mix(30, 8), clean=clean)
    assert max(run.scores[:8]) < min(run.scores[8:]) and set(run.rules) == set(range(1, 9))


def test_a_given_least_score(tmp_path):
    run = Run.of(tmp_path, toy_corpus(300)[0], min_score=0.9)
    assert set(run.rules) == {line for line, score in enumerate(run.scores, 1) if score < 0.9} != set()


def test_many_blocks_and_a_sampled_aligner(tmp_path, monkeypatch):
    pairs = toy_mix(2000, 400)
    monkeypatch.setattr(lessons, "LEARNED_BYTES", 100_000)
    whole = Run.of(tmp_path, pairs + pairs[-100:])
    monkeypatch.setattr(reading, "_BLOCK_LINES", 250)
    parts = Run.of(tmp_path, pairs + pairs[-100:])
    assert parts.rules == whole.rules and parts.kept == whole.kept and parts.scores == whole.scores
    assert parts.summary.rejected["duplicate"] == 100 and sum(line <= 400 for line in parts.rules) > 380


LINES = st.text(st.characters(codec="utf-8", exclude_characters="\n\r\0\ufeff"), max_size=8) | st.text(
    "ab 1", max_size=9
)


@settings(max_examples=40)
@given(st.lists(st.tuples(LINES, LINES), min_size=1, max_size=8), st.sampled_from([[], list(RULES)[1:]]))
def test_every_pair_comes_out_once_and_unchanged(tmp_path, pairs, skip):
    run = Run.of(tmp_path, pairs, skip=skip)
    restored = list(run.kept)
    for row in run.rejected:
        restored.insert(row["line"] - 1, (row["source"], row["target"]))
    assert restored == pairs and len(run.scores) == len(pairs) and all(0 <= score <= 1 for score in run.scores)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("{0}\t{1}\n{2}\t{3}", {}),
        ("\ufeff{0}\t{1}\r\n\r\n\t\r\n{2}\t{3}\t\r\n", {}),
        ("My corpus\n\nSource\tTarget\n{0}\t{1}\n{2}\t{3}\n", {}),
        ("id\tEN\tde_DE\n1\t{1}\t{0}\n2\t{3}\t{2}\n", {}),
        ("1\t{1}\t{0}\n2\t{3}\t{2}\n", {"columns": (3, 2)}),
        ('{0}\t{1}\n"Er sagte ""nein""."\t"He said ""no""."\n', {}),
        ('"{0}"\t"{1}"\n"Er sagte ""nein""."\t"He said ""no""."\n', {}),
        ('{0}\t{1}\n"Ein Haus\nam See"\tA house by the lake\n{2}\t{3}\n', {}),
        ('{0}\t{1}\nEin Haus am See\t"A house\nby the lake"\n{2}\t{3}\n', {}),
        ("{0}\t{1}\nno tab\n{2}\t{3}\n", {}),
        ("{0}\t{1}\nEin Haus\tam See\tA house by the lake\n{2}\t{3}\n", {}),
    ],
)
def test_a_table_as_people_save_it(tmp_path, text, options):
    (tmp_path / "t.tsv.gz").write_bytes(gzip.compress(text.format(*SOUND[0], *SOUND[1]).encode()))
    run = Run(tmp_path, tmp_path / "t.tsv.gz", None, "de", "en", rules_only=True, **options)
    assert run.kept == SOUND and len(run.scores) == len(text.splitlines())


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ([b"a\nb\n", b"a\n"], {}, "0 has 2 and .*1 has 1"),
        ([b"", b""], {}, "is empty"),
        ([b"a\nK\xfcche\n", b"a\nb\n"], {}, "line 2.*--encoding"),
        ([b"a,b\nc,d\n"], {}, "no tab"),
        ([b"1\ta\tb\n"], {}, "--columns"),
        ([b"a\tb\n"], {"columns": (1, 3)}, "cannot name column 3"),
        ([b"a\tb\n"], {"skip": ["nmbers"]}, "--skip: 'nmbers' is not one of"),
        ([b"a\tb\n"], {"ratio": (3, 0.4)}, "--ratio: give the lowest"),
        ([b"a\tb\n"], {"min_score": 50}, "--min-score"),
        ([b"a\tb\n"], {"rules_only": True, "preset": "paper"}, "--rules-only"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, files, options, message):
    paths = [tmp_path / str(place) for place in range(len(files))]
    for path, content in zip(paths, files, strict=True):
        path.write_bytes(content)
    with pytest.raises(UnisonoError, match=message):
        Run(tmp_path, *[*paths, None][:2], **options)
    assert sorted(tmp_path.iterdir()) == paths


def test_only_an_earlier_runs_files_are_replaced(tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "scores.txt").write_text("mine")
    with pytest.raises(UnisonoError, match="did not write it"):
        Run.of(tmp_path, SOUND)
    (out / "scores.txt").rename(out / "notes.txt")
    Run.of(tmp_path, SOUND)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    with pytest.raises(UnisonoError, match="already an input"):
        Run(tmp_path, out / "kept.qaa", out / "kept.qab")
    with pytest.raises(ZeroDivisionError):
        Run.of(tmp_path, SOUND[:1], report=lambda summary: 1 / 0)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    Run.of(tmp_path, SOUND, rules_only=True)
    assert {path.name for path in out.iterdir()} == before.keys() - {"dictionary.tsv"} > {"notes.txt"}


def test_embeddings_are_a_signal(tmp_path):
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer

    # An encoder of no layers, in which a word and its translation share a vector.
    pairs, meanings = toy_mix(24, 6), toy_corpus(0)[1]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *meanings, *meanings.values()]
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=len(words), hidden_size=96, num_hidden_layers=0))
    with torch.no_grad():
        for table in (model.embeddings.position_embeddings, model.embeddings.token_type_embeddings):
            table.weight.zero_()
        model.embeddings.word_embeddings.weight[5:] = torch.randn(len(meanings), 96).repeat(2, 1)
        model.embeddings.word_embeddings.weight[:5] = 0
    model.save_pretrained(tmp_path / "encoder")
    BertTokenizer(vocab={word: place for place, word in enumerate(words)}).save_pretrained(tmp_path / "encoder")
    plain, helped = (Run.of(tmp_path, pairs, **more).scores for more in ({}, {"embeddings": str(tmp_path / "encoder")}))
    assert min(helped[6:]) - max(helped[:6]) > max(0, min(plain[6:]) - max(plain[:6]))


def test_the_command_needs_no_pytorch(run, tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("import sys; sys.modules.update(torch=None, transformers=None)")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])}
    done = run("filter", "-", *GERMAN, "--skip", "Numbers,copy", "-o", "out", stdin=EXAMPLE.read_text("utf-8"), env=env)
    assert "Kept 8 of 17" in done.stderr and np.loadtxt(tmp_path / "out/scores.txt").shape == (17,)
    assert "neural" in run("filter", EXAMPLE, *GERMAN, "--embeddings", "x", "-o", "out", status=2, env=env).stderr


def test_the_report_in_a_browser(page, tmp_path):
    from unisono.report.filtering import render_report

    table = Path(shutil.copy(EXAMPLE, tmp_path))
    table.write_text(table.read_text("utf-8") + f"Ein \x07Haus\t{MARKUP}\n", "utf-8")
    Run(tmp_path, table, None, "de", "en", report=render_report)
    page.goto((tmp_path / "out/report.html").as_uri())
    assert page.locator("#rules tr", has_text="garbage").locator("td").all_inner_texts()[2:] == ["2", "11.1%"]
    assert page.locator("#garbage tr").last.locator("td").all_inner_texts()[2:] == ["Ein \\x07Haus", MARKUP]
    assert page.locator("svg").count() == 3 and page.evaluate("window.hit") is None
