"""Language codes, however they are spelled."""

from collections.abc import Iterable

import langcodes
import regex

from unisono.errors import UnisonoError

CHINESE = frozenset({"zh", "yue", "wuu", "lzh", "nan", "hak"})
UNSPACED = CHINESE | {"ja", "th", "lo", "km", "my", "bo", "dz"}


def language_code(tag: str) -> str:
    """The bare language of a tag: `zh` for `zh-CN`, `ZH` and `zho_Hans`. Unknown codes pass through."""
    try:
        code = langcodes.Language.get(tag.strip()).prefer_macrolanguage().language
    except ValueError:
        code = None
    if code is None or len(code) > 3:
        raise UnisonoError(f"{tag!r} is not a language code. Use one such as de, zh-CN or zho_Hans.")
    return code


def file_endings(source: str, target: str) -> tuple[str, str]:
    """For the two files of a corpus in these languages."""
    codes = language_code(source), language_code(target)
    return codes if codes[0] != codes[1] else ("source", "target")


def scoring_language(lines: Iterable[str]) -> str:
    """A language whose tokeniser suits `lines`, for when none was named. All spaced scripts share one."""
    text = "".join(lines)
    scripts = {
        "ja": r"\p{Hiragana}",
        "zh": r"\p{Han}",
        "th": r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]",
    }
    return next((code for code, script in scripts.items() if len(regex.findall(script, text)) > len(text) / 10), "en")
