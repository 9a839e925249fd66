"""One compiled pass over many lines, which finds their tokens and counts what the rules ask about.

A token is a word, a number, a sign, or a character of a script without spaces. Tokens are known by hashes, so
there is no vocabulary to build or to share between processes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from unisono.corpus.characters import (
    DIGIT,
    FOLLOWS,
    GARBAGE,
    IDEOGRAPH,
    IGNORED,
    LEADS_THREE,
    LEADS_TWO,
    LETTER,
    SCRIPTS,
    SIGN,
    SPACE,
    UNSPACED,
    Characters,
    character_tables,
)
from unisono.native import Array, inlined, kernel

STEM_BITS = 22
WORD, NAME, NUMBER, PUNCTUATION = range(4)  # a name is a capitalised word that does not begin its line
_STEM_LENGTH = 5  # the first letters of a word stand for its inflections, in any language
_SCRIPT_COUNT = len(SCRIPTS)


class Tokens(NamedTuple):
    """Lines end to end. Line i has the places from `bounds[i]` to `bounds[i + 1]`."""

    stems: Array  # [tokens] int32 hashes of STEM_BITS bits, alike in every language
    forms: Array  # [tokens] int32 hashes of whole words in lower case
    kinds: Array  # [tokens] uint8
    bounds: Array  # [lines + 1]

    def places(self, lines: Array) -> tuple[Array, Array]:
        """The places of the tokens of `lines`, and the bounds of those lines among them."""
        lengths = np.diff(self.bounds)[lines]
        bounds = np.concatenate([[0], lengths.cumsum()])
        return np.repeat(self.bounds[lines] - bounds[:-1], lengths) + np.arange(bounds[-1]), bounds

    def take(self, lines: Array) -> "Tokens":
        places, bounds = self.places(lines)
        return Tokens(self.stems[places], self.forms[places], self.kinds[places], bounds)


class Scan(NamedTuple):
    tokens: Tokens
    spans: Array  # [tokens, 2] where each token begins and ends in the text
    words: Array  # [lines, scripts] an ideograph counts as half a word, and a Thai or Khmer letter as a quarter
    characters: Array  # [lines] without spaces
    digits: Array  # [lines, 10]
    garbage: Array  # [lines] bool
    exact: Array  # [lines] int64 hash
    near: Array  # [lines] int64 hash that ignores case, accents, spaces, signs and the values of numbers


def join_tokens(parts: Sequence[Tokens]) -> Tokens:
    stems, forms, kinds, bounds = zip(*parts, strict=True)
    lengths = np.concatenate([[0], *map(np.diff, bounds)])
    return Tokens(np.concatenate(stems), np.concatenate(forms), np.concatenate(kinds), lengths.cumsum())


def scan(text: str, segmented: bool = False) -> Scan:
    """Scan lines that each end in LF. In `segmented` text, spaces set off the words of every script."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)
    lines, size = text.count("\n"), len(codes)
    stems, forms = np.empty((2, size), np.int32)
    tokens = Tokens(stems, forms, np.empty(size, np.uint8), np.zeros(lines + 1, np.int64))
    found = Scan(
        tokens,
        np.empty((size, 2), np.int32),
        np.zeros((lines, _SCRIPT_COUNT), np.float32),
        np.zeros(lines, np.int32),
        np.zeros((lines, 10), np.int32),
        np.zeros(lines, np.bool_),
        *np.zeros((2, lines), np.int64),
    )
    tables = character_tables()
    _scan_lines(codes, tables, found)
    used = _scan_tokens(codes, tables, segmented, found)
    tokens = Tokens(tokens.stems[:used], tokens.forms[:used], tokens.kinds[:used], tokens.bounds)
    return found._replace(tokens=tokens, spans=found.spans[:used])


def spellings(text: str, found: Scan, lines: Array) -> dict[int, str]:
    """One spelling of each word form in these lines of a scan."""
    places, _ = found.tokens.places(lines)
    forms, firsts = np.unique(found.tokens.forms[places], return_index=True)
    starts, ends = found.spans[places[firsts]].T.tolist()
    return {form: text[start:end] for form, start, end in zip(forms.tolist(), starts, ends, strict=True)}


@inlined
def _mix(state: int, code: int) -> int:
    state = (state ^ code) * 0x2545F4914F6CDD1D
    return state ^ (state >> 29 & 0x7FFFFFFFF)


@kernel
def _scan_lines(codes: Array, tables: Characters, found: Scan) -> None:
    kinds, _, mojibake, _, plain = tables
    _, _, _, characters, digits, garbage, exacts, nears = found
    line, exact, near, before, earlier, in_number = 0, 1, 1, 0, 0, False
    for code in codes:
        if code == 10:
            exacts[line], nears[line] = exact, near
            line, exact, near, before, earlier, in_number = line + 1, 1, 1, 0, 0, False
            continue
        exact = _mix(exact, code)
        code = min(code, len(kinds) - 1)
        kind, role = kinds[code], mojibake[code]
        if role >= FOLLOWS:
            garbage[line] |= before == LEADS_TWO and role == FOLLOWS
            garbage[line] |= earlier == LEADS_THREE and before >= FOLLOWS and min(before, role) == FOLLOWS
        earlier, before = before, role
        if kind in (SPACE, IGNORED):
            continue
        characters[line] += 1
        if kind == GARBAGE:
            garbage[line] = True
        elif kind == DIGIT:
            digits[line, plain[code] - 48] += 1
            near, in_number = near if in_number else _mix(near, 48), True
        elif kind != SIGN:
            near, in_number = _mix(near, plain[code]), False


@kernel
def _scan_tokens(codes: Array, tables: Characters, segmented: bool, found: Scan) -> int:
    kinds, scripts, _, lower, plain = tables
    (stems, forms, token_kinds, bounds), spans, words = found.tokens, found.spans, found.words
    last, line, used, start, first_word = len(kinds) - 1, 0, 0, 0, True
    while start < len(codes):
        code = min(codes[start], last)
        kind, end = kinds[code], start + 1
        if code == 10:
            line, first_word = line + 1, True
            bounds[line] = used
        if kind in (SPACE, IGNORED, GARBAGE):
            start = end
            continue
        stem, form, length = _mix(1, plain[code]), _mix(1, lower[code]), 1
        whole = kind in (LETTER, DIGIT) or (segmented and kind != SIGN)
        # A single Thai letter means nothing, so its token reads on for two more.
        while whole or (kind == UNSPACED and length < 3):
            following = min(codes[end], last)
            if kinds[following] == kind:
                length += 1
                if length <= _STEM_LENGTH or kind == DIGIT:
                    stem = _mix(stem, plain[following])
            elif kinds[following] != IGNORED:
                break
            form, end = _mix(form, lower[following]), end + 1
        stems[used], forms[used] = _mix(stem, 0) & (1 << STEM_BITS) - 1, form & 0x7FFFFFFF
        spans[used, 0], spans[used, 1] = start, end
        if kind in (SIGN, DIGIT):
            token_kinds[used] = NUMBER if kind == DIGIT else PUNCTUATION
        else:
            token_kinds[used], first_word = WORD if first_word or lower[code] == code else NAME, False
            words[line, scripts[code]] += 1 if whole else 0.5 if kind == IDEOGRAPH else 0.25
        used, start = used + 1, end if whole else start + 1
    return used
