import pytest
from hypothesis import given
from hypothesis import strategies as st

from unisono.text.conventions import harmonize
from unisono.text.marks import unpaired
from unisono.text.pieces import split_to_fit
from unisono.text.protected import numbers, placeholders
from unisono.text.tokens import tokenize, tokenize_chinese_words

texts = st.text() | st.text("ab 1.,%s<>{}'’-日本语。\u0301\u200d\t")


@given(texts)
def test_tokens_join_back_into_the_text(text):
    assert "".join(tokenize(text)) == "".join(tokenize_chinese_words(text)) == text


@pytest.mark.parametrize(
    "tokens",
    [
        ["“", "Go", "!", "”", " she", " said", "."],
        ["mba'e"],
        ["Japan", " is", " 日", "本", " in", " Japanese", "."],
        ["ที่", "นี่"],
        ["नमस्ते", " दुनिया"],
        ["👩‍👩‍👧", "🇩🇪"],
        ["2.200.112", " BE0768880101", " 10²", " 1 000"],
        ["见", "https://a.example/x?y=1", "。"],
        ["%1$s", ",", ' <a href="x y">', "{count}", "</a>"],
    ],
)
def test_what_stays_whole(tokens):
    assert tokenize("".join(tokens)) == tokens


def test_chinese_words():
    assert "公园" in tokenize_chinese_words("我们今天去公园。")


def test_percentages_and_comparisons_are_not_placeholders():
    assert placeholders("50% off, 100%ig sicher, a < b and c > d") == ()


def test_numbers_match_across_separators():
    assert numbers("1,200.5 and %1$s") == numbers("1.200,5") == numbers("１ ２００,５")


@pytest.mark.parametrize(
    ("text", "left"), [("(a „b“ [c])", ""), ("the boys’ dog’s", ""), ("他说：“好（", "“（"), (")(", ")(")]
)
def test_unpaired_marks(text, left):
    assert unpaired(text) == left


@pytest.mark.parametrize(
    ("language", "given_texts", "expected"),
    [
        ("ro", ["și el", "şi ea"], ["și el", "și ea"]),
        ("tr", ["ș", "şu"], ["ș", "şu"]),
        ("fr", ["caf\u00e9", "cafe\u0301 noir"], ["caf\u00e9", "caf\u00e9 noir"]),
        ("de", ["„a“", '"b" <a x="y">'], ["„a“", '„b“ <a x="y">']),
        ("ro", ['"şi" a', '"şi" b'], ['"şi" a', '"şi" b']),
    ],
)
def test_conventions_follow_the_vote_only_where_inputs_differ(language, given_texts, expected):
    assert harmonize(given_texts, [0.6, 0.4], language, {}) == expected


@given(texts, st.integers(1, 20))
def test_pieces_fit_and_lose_nothing(text, room):
    pieces = split_to_fit(text, lambda piece: len(piece) <= room)
    assert "".join(pieces) == text and all(len(piece) <= room for piece in pieces)
