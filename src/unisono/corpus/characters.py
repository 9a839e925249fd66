"""What each code point is, as tables that compiled code can read."""

import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import regex

from unisono.native import Array

SIGN, SPACE, LETTER, DIGIT, IGNORED, GARBAGE, IDEOGRAPH, UNSPACED = range(8)
_KINDS = {
    LETTER: r"\p{L}\p{M}",
    DIGIT: r"\p{Nd}",
    IDEOGRAPH: r"[\p{Han}\p{Hiragana}\p{Katakana}ー]&&\p{L}",
    UNSPACED: r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]&&[\p{L}\p{M}]",
    IGNORED: r"\p{Cf}\u0300-\u036f\ufe00-\ufe0f",
    GARBAGE: r"\p{Cc}\p{Cs}\ufffd\ufffe\uffff",
    SPACE: r"\p{Z}\t\n\u200b",
}

# ISO 15924 names. The first stands for all that are not listed.
SCRIPTS = ("Zzzz", *regex.findall(
    r"\w+",
    "Latn Cyrl Grek Arab Hebr Hani Hira Kana Hang Deva Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Thai Laoo Khmr "
    "Mymr Tibt Geor Armn Ethi Thaa",
))  # fmt: skip

# The part that a character plays when UTF-8 is misread as Windows-1252, as in "Ã©" and "â€™".
LEADS_TWO, LEADS_THREE, FOLLOWS, MAY_FOLLOW = range(1, 5)
_MOJIBAKE = {
    LEADS_TWO: "Â-ÖØ-Þ\u0302\u0303",  # the accents are those of Â and Ã in decomposed text
    LEADS_THREE: "à-ï",
    FOLLOWS: "\xa0-\xbf€‚ƒ„†‡ˆ‰‹Œ•˜Ÿ",
    MAY_FOLLOW: "\xa0\xad«»›‘’“”…–—®™°²³´·šžŠŽœ",  # these follow accented letters in sound text too
}
_SIZE = 0x32400  # no letters lie beyond; later code points share the last entry
_SAME_SIGNS = dict(zip("。、“”„«»「」‘’–—…؟،।", '.,"""""""\'\'--.?,.', strict=True))


class Characters(NamedTuple):
    kind: Array
    script: Array  # a place in SCRIPTS
    mojibake: Array
    lower: Array
    plain: Array  # in lower case and half width, without accents; digits of all scripts are 0 to 9


@cache
def character_tables() -> Characters:
    codes = np.arange(_SIZE, dtype=np.uint32)
    everything = codes.tobytes().decode("utf-32-le", "surrogatepass")

    def classify(classes: dict[int, str]) -> Array:
        table = np.zeros(_SIZE, np.uint8)
        for value, members in classes.items():
            for run in regex.finditer(f"(?V1)[{members}]+", everything):
                table[run.start() : run.end()] = value
        return table

    lower, plain = codes.astype(np.int32), codes.astype(np.int32)
    for character in regex.findall(r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Lu}\p{Nd}\uff01-\uff5e]", everything):
        small = character.lower()[0]
        bare = str(int(character)) if character.isdecimal() else unicodedata.normalize("NFKD", small)[0]
        lower[ord(character)], plain[ord(character)] = ord(small), ord(bare)
    plain[list(map(ord, _SAME_SIGNS))] = list(map(ord, _SAME_SIGNS.values()))
    kind = classify(_KINDS)
    kind[(kind == DIGIT) & (plain > ord("9"))] = SIGN  # digits newer than Python's own Unicode tables
    scripts = {place: rf"\p{{Script={name}}}" for place, name in enumerate(SCRIPTS) if place}
    return Characters(kind, classify(scripts), classify(_MOJIBAKE), lower, plain)
