import math

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from py3langid.langid import MODEL_FILE, LanguageIdentifier
from test_filter import EXAMPLE, Run

from unisono import UnisonoError
from unisono.corpus.normalizing import normalize
from unisono.corpus.scanning import scan
from unisono.corpus.spool import text_of
from unisono.text.identifying import language_leads

GERMAN = [tuple(line.split("\t")) for line in EXAMPLE.read_text("utf-8").splitlines()[1:5]]
CHINESE = [("我们今天去公园。", "We are going to the park today."), ("他不喜欢喝咖啡。", "He does not like coffee.")]


def test_each_planted_fault_of_the_example_is_named(tmp_path):
    run = Run(tmp_path, EXAMPLE, None, "de", "en")
    assert run.rules == {
        1: "malformed",
        6: "numbers",
        8: "duplicate",
        9: "near-duplicate",
        10: "copy",
        11: "garbage",
        12: "language",
        13: "script",
        14: "ratio",
        15: "empty",
    }
    kept = [score for line, score in enumerate(run.scores, 1) if line not in run.rules]
    assert min(kept) > max(run.scores[line - 1] for line, rule in run.rules.items() if "duplicate" not in rule)
    assert run.scores[7] == run.scores[6]


@pytest.mark.parametrize(
    ("source", "target", "rule"),
    [
        ("Das ist \x07ein Haus.", "This is a house.", "garbage"),
        ("Das ist ein gro\ufffdes Haus.", "This is a big house.", "garbage"),
        ("Die KA\u0303¼che ist klein.", "The kitchen is small.", "garbage"),
        ("Es ist ein Haus.", "Itâ€™s a house.", "garbage"),
        ("Er sagte „groß“ und „Café“…", "He said “big” and “café”…", None),
        ("Das Haus\tist alt\u2028und grün.", "The house\tis old\u2028and green.", None),
        ("", "This is a house.", "empty"),
        ("Das ist ein Haus. " * 50, "This is a house. " * 50, "length"),
        ("Es kostet 1.234,50 Euro.", "It costs 1,234.5 euros.", None),
        ("Er kam am 28.11.2011 nach Hause.", "He came home on November 28, 2011.", None),
        ("Ich habe 3 kleine Katzen.", "I have three small cats.", None),
        ("Ich habe 3 kleine Katzen.", "I have 5 small cats.", "numbers"),
    ],
)
def test_german_pairs(tmp_path, source, target, rule):
    run = Run.of(tmp_path, [(source, target), *GERMAN], "de", "en", rules_only=True)
    assert run.rules == ({1: rule} if rule else {})


@pytest.mark.parametrize("options", [{}, {"chinese": "words"}, {"preset": "paper", "min_coverage": 0}])
def test_chinese_is_not_measured_by_spaces(tmp_path, options):
    pairs = [*CHINESE, ("这座城市有3万人。", "The city has 30,000 people."), ("他有１２本书。", "He has 12 books.")]
    long = ("我们今天去公园，" * 45, "We are going to the park.")
    assert Run.of(tmp_path, [*pairs, long], "zho_Hans", "EN", rules_only=True, **options).rules == {5: "length"}


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ja", "私たちは今日公園へ行きます。"),
        ("th", "วันนี้เราจะไปสวนสาธารณะ"),
        ("hi", "हम आज पार्क जा रहे हैं।"),
        ("ko", "우리는 오늘 공원에 갑니다."),
        ("sr", "Danas idemo u park sa decom."),
        ("bzd", "Ìñe sa' míke ù wöshaë."),
    ],
)
def test_any_language_is_kept(tmp_path, language, text):
    assert Run.of(tmp_path, [(text, CHINESE[0][1])], language, "en").kept == [(text, CHINESE[0][1])]


def test_the_papers_limits_and_normalising(tmp_path):
    sizes = [(4, 10), (3, 10), (9, 3), (10, 3), (100, 100), (101, 100)]
    pairs = [("公园" * source + "！", " ".join(["park"] * target) + "！") for source, target in sizes]
    run = Run.of(tmp_path, [*pairs, ("香蕉很甜", "quantum field theory")], "zh", "en", preset="paper")
    assert run.rules == {2: "ratio", 4: "ratio", 6: "length", 7: "coverage"}
    assert run.kept[0] == ("公园" * 4 + "!", pairs[0][1])


def test_overlap_with_held_out_files(tmp_path, write):
    held_out = [write("dev.en", ["", GERMAN[0][1].upper()]), write("test.tsv", [f"{GERMAN[2][0]}\tSomething else"])]
    assert Run.of(tmp_path, GERMAN, "de", "en", exclude=held_out).rules == {1: "overlap", 3: "overlap"}


def test_a_broken_pair_does_not_oust_its_sound_twin(tmp_path):
    pairs = [("Wir haben 3 Katzen.", "We have 5 cats."), ("Wir haben 3 Katzen.", "We have 3 cats.")]
    assert Run.of(tmp_path, pairs, "de", "en").kept == pairs[1:]
    assert Run.of(tmp_path, pairs, "de", "en", skip=["numbers", "near-duplicate"]).kept == pairs


def test_swapped_files_are_refused(tmp_path):
    with pytest.raises(UnisonoError, match="source side looks like de, not en"):
        Run.of(tmp_path, GERMAN * 10, "en", "de")


def test_normalising_is_explicit_and_by_side(tmp_path):
    pair = ("Aşa  e, în ţară！", "Bu  çok şaşırtıcı！")
    assert Run.of(tmp_path, [pair], "ro", "tr").kept == [pair]
    steps = {"normalize_source": ["cedillas", "spaces"], "normalize_target": ["width"]}
    assert Run.of(tmp_path, [pair], "ro", "tr", **steps).kept == [("Așa e, în țară！", "Bu  çok şaşırtıcı!")]


@given(st.text("s\u0327ş，ａ \n\u2028\r\t\u3000e\u0301"))
def test_normalising_keeps_lines_and_is_done_once(text):
    once = normalize(text, ["width", "cedillas", "nfc", "spaces"])
    assert once.count("\n") == text.count("\n") and normalize(once, ["width", "nfc", "spaces"]) == once


def test_leads_equal_py3langids():
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE)
    lines = [cell for line in EXAMPLE.read_text("utf-8").splitlines()[1:14] for cell in line.split("\t")]
    leads, _ = language_leads(text_of(lines), "de")
    for line, lead in zip(lines, leads, strict=True):
        scores = dict(identifier.rank(line.lower()))
        expected = (scores.pop("de") - max(scores.values())) / math.sqrt(len(line.encode()))
        assert lead == pytest.approx(expected, abs=0.1)


@given(st.lists(st.text("aBéßЖ中の19٣ .,😀\t\U0010ffff", max_size=12)))
def test_tokens_equal_a_regular_expressions(lines):
    text = text_of(lines)
    found = scan(text)
    expected = [regex.findall(r"[aBéßЖ]+|\d+|\S", line) for line in lines]
    words = [text[start:end] for start, end in found.spans]
    assert [
        words[start:end] for start, end in zip(found.tokens.bounds, found.tokens.bounds[1:], strict=False)
    ] == expected
    assert found.characters.tolist() == [len("".join(line.split())) for line in lines]
    assert len(set(found.exact.tolist())) == len(set(lines))
