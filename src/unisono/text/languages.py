"""Language codes, however they are spelled."""

import langcodes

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
