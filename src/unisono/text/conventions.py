"""Ways of writing the same thing: quotation marks, apostrophes, Romanian commas, Unicode forms."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import cycle
from typing import NamedTuple

import regex

from unisono.text.protected import outside_placeholders, without_placeholders

_QUOTE = re.compile('["“”„«»]')
_QUOTE_PAIRS = {'""', "“”", "„“", "„”", "«»", "»«", "””"}
_NATIVE_QUOTES = {
    "„“": "bg cs de et is lt sk sl",
    "„”": "hr hu pl ro",
    "«»": "be ca el fr hy nb nn no ru uk",
    "””": "fi sv",
    "“”": "zh",
}
_APOSTROPHE = regex.compile(r"['’](?<=\p{L}.)(?=\p{L})")
_COMMAS, _CEDILLAS = "șțȘȚ", "şţŞŢ"


class Convention(NamedTuple):
    style_of: Callable[[str], str | None]  # None where a text shows no style, or mixes several
    restyle: Callable[[str, str], str]


def _quote_style(text: str) -> str | None:
    marks = "".join(_QUOTE.findall(text))
    if '"' in marks:  # which may belong to a tag
        marks = "".join(_QUOTE.findall(without_placeholders(text)))
    return marks[:2] if marks[:2] in _QUOTE_PAIRS and marks == marks[:2] * (len(marks) // 2) else None


def _restyle_quotes(text: str, style: str) -> str:
    if _quote_style(text) == "«»" and re.search(r"«\s", text):  # French spacing suits no other pair
        text = re.sub(r"(?<=«)\s+|\s+(?=»)", "", text)
    marks = cycle(style)
    return outside_placeholders(text, lambda part: _QUOTE.sub(lambda _: next(marks), part))


def _apostrophe_style(text: str) -> str | None:
    marks = set(_APOSTROPHE.findall(text)) if "'" in text or "’" in text else ()
    return next(iter(marks)) if len(marks) == 1 else None


def _restyle_apostrophes(text: str, style: str) -> str:
    return outside_placeholders(text, lambda part: _APOSTROPHE.sub(style, part))


def _comma_style(text: str) -> str | None:
    styles = [letters for letters in (_COMMAS, _CEDILLAS) if any(letter in text for letter in letters)]
    return styles[0] if len(styles) == 1 else None


def _restyle_commas(text: str, style: str) -> str:
    return text.translate(str.maketrans(_COMMAS + _CEDILLAS, style * 2))


def _unicode_form(text: str) -> str | None:
    if text.isascii():
        return None
    composed, decomposed = unicodedata.is_normalized("NFC", text), unicodedata.is_normalized("NFD", text)
    return None if composed == decomposed else "NFC" if composed else "NFD"


def _restyle_unicode(text: str, style: str) -> str:
    return unicodedata.normalize("NFC" if style == "NFC" else "NFD", text)


def _conventions(language: str) -> dict[str, Convention]:
    conventions = {
        "unicode": Convention(_unicode_form, _restyle_unicode),
        "quotes": Convention(_quote_style, _restyle_quotes),
        "apostrophe": Convention(_apostrophe_style, _restyle_apostrophes),
    }
    if language == "ro":  # in Turkish, ş is a letter of its own
        conventions["comma"] = Convention(_comma_style, _restyle_commas)
    return conventions


def native_styles(language: str) -> dict[str, str]:
    """The styles that typographers of a language use, where there is little dispute."""
    quotes = [pair for pair, languages in _NATIVE_QUOTES.items() if language in languages.split()]
    return {"unicode": "NFC", "comma": _COMMAS} | ({"quotes": quotes[0]} if quotes else {})


def usual_styles(texts: Iterable[str], language: str) -> dict[str, str]:
    """The style that most of `texts` use, for each convention that they show."""
    lines, usual = list(texts), {}
    for name, convention in _conventions(language).items():
        if counts := Counter(filter(None, map(convention.style_of, lines))):
            usual[name] = counts.most_common(1)[0][0]
    return usual


def harmonize(texts: Sequence[str], votes: Sequence[float], language: str, preferred: Mapping[str, str]) -> list[str]:
    """Rewrite translations of one segment in one style, where their styles differ.

    That is the `preferred` style if any of them uses it, else the one with the most `votes`.
    """
    result = list(texts)
    for name, (style_of, restyle) in _conventions(language).items():
        styles = list(map(style_of, result))
        support: dict[str, float] = {}
        for style, vote in zip(styles, votes, strict=True):
            if style:
                support[style] = support.get(style, 0) + vote
        if len(support) > 1:
            chosen = preferred[name] if preferred.get(name) in support else max(support, key=support.__getitem__)
            result = [
                text if style in (None, chosen) else restyle(text, chosen)
                for text, style in zip(result, styles, strict=True)
            ]
    return result
