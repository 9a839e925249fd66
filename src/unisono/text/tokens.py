"""Lossless tokens: each carries the white space before it, so joining them gives the text back."""

from itertools import accumulate, pairwise

import regex

from unisono.text.protected import NUMBER, PLACEHOLDER

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_RUN = rf"(?:{NUMBER}|[[\p{{L}}\p{{N}}_]--[{_UNSPACED}]])[[\p{{L}}\p{{M}}_\u200c\u200d\u00ad]--[{_UNSPACED}]]*+"
_WORD = rf"(?:{_RUN})++(?:[\-'’.](?:{_RUN})++)*+[\p{{M}}\u200d]*+"
_COMMON = r"[A-Za-z]++(?= )|[\u4e00-\u9fa5](?![\p{M}\u200c\u200d])"  # tried first, for speed alone
_ENTITY = r"&#?\w{1,8};"
_token = regex.compile(rf"(?V1)\s*+(?:{_COMMON}|{PLACEHOLDER}|{_WORD}|{_ENTITY}|\.{{2,}}|…++|—++|\X)|\s++")
_han = regex.compile(r"\p{Han}")


def tokenize(text: str) -> list[str]:
    """Words in spaced scripts and graphemes in the others. Numbers and placeholders stay whole."""
    return _token.findall(text)


def words_of(text: str) -> list[str]:
    """The tokens as a language model sees them: without white space, and so no longer lossless."""
    return [word for token in tokenize(text) if (word := "".join(token.split()))]


def tokenize_chinese_words(text: str) -> list[str]:
    """Like `tokenize`, with neighbouring Han characters joined where rjieba sees one word."""
    import rjieba  # loads its dictionary on import

    tokens = tokenize(text)
    word_ends = set(accumulate(map(len, rjieba.cut(text))))
    words = tokens[:1]
    for (left, right), boundary in zip(pairwise(tokens), accumulate(map(len, tokens)), strict=False):
        if boundary not in word_ends and _han.match(left[-1]) and _han.match(right):
            words[-1] += right
        else:
            words.append(right)
    return words
