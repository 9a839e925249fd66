"""Spans that a translation must carry over unchanged: placeholders, tags, addresses and numbers."""

import re
import unicodedata
from collections.abc import Callable

import regex

_URL_CHAR = r"[A-Za-z0-9\-._~:/?#@!$&*+,;=%]"
_URL = rf"(?:https?://|ftp://|www\.){_URL_CHAR}*[A-Za-z0-9/=#_]"
_EMAIL = r"(?<![A-Za-z0-9._+\-])[A-Za-z0-9._+\-]{1,64}+@[A-Za-z0-9\-]++(?:\.[A-Za-z0-9\-]++)+"
_TAG = r"""</?(?:[A-Za-z][\w:.\-]*+|\d++)(?:\s++[\w:\-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++))*+\s*+/?>"""
_BRACES = r"\{\{\s*+[\w.]++\s*+\}\}|[$%]?\{\s?\$?[A-Za-z0-9_.]*+(?:[:!][^{}\s]{1,20})?\s?\}|\$\([A-Za-z]\w*+\)"
_NAMED = r"%[A-Z][A-Z0-9_]++%?|#[A-Z][A-Z_]++#|\$[A-Za-z_]{2,}+\$|\$[A-Z][A-Z0-9_]{2,}+"
# Not after a digit, where % is a percent sign: German writes "100%ig".
_PRINTF = r"(?<!\d)%(?:\d++\$|\(\w++\))?[\-+0#']?\d*+(?:\.\d++)?(?:ll?|z)?[sSdifuxXcg@]|%[1-9](?!\d)"

PLACEHOLDER = "|".join([_URL, _EMAIL, _TAG, _BRACES, _NAMED, _PRINTF])
# Groups of three may be set off by a space: "2 200 112".
NUMBER = r"\d{1,3}(?:[ \u00a0\u202f\u2009]\d{3}(?!\d))++(?:[.,]\d++)?|\d++(?:[.,:'’]\d++)*+"

placeholder_pattern = regex.compile(f"({PLACEHOLDER})")
_may_hold_placeholder = re.compile(r"[%{<@#$]|://|www\.").search
_translatable_attribute = regex.compile(r"""\b(title|alt|placeholder|label)=("[^"]*"|'[^']*')""")
_number = regex.compile(NUMBER)


def placeholders(text: str) -> tuple[str, ...]:
    """The placeholders, tags and addresses of `text`, sorted, since a translation may reorder them."""
    if not _may_hold_placeholder(text):
        return ()
    return tuple(sorted(_translatable_attribute.sub(r"\1", span) for span in placeholder_pattern.findall(text)))


def without_placeholders(text: str) -> str:
    return placeholder_pattern.sub(" ", text) if _may_hold_placeholder(text) else text


def outside_placeholders(text: str, change: Callable[[str], str]) -> str:
    """Apply `change` to the stretches of `text` between its placeholders."""
    parts = placeholder_pattern.split(text) if _may_hold_placeholder(text) else [text]
    parts[::2] = map(change, parts[::2])
    return "".join(parts)


def numbers(text: str) -> tuple[str, ...]:
    """The numbers of `text` as sorted digit strings, since separators differ between languages."""
    found = _number.findall(without_placeholders(text))
    return tuple(sorted("".join(str(unicodedata.digit(c)) for c in span if c.isdigit()) for span in found))


def needs_no_translation(text: str) -> bool:
    """Whether `text` is blank, lone punctuation, a whole number, or nothing but placeholders."""
    return text.strip().isdecimal() or not any(map(str.isalnum, without_placeholders(text)))
