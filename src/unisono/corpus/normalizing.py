"""The changes that a user may ask for in one side of a corpus. Each works on many lines at once."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from unisono.corpus.settings import Normalization

_HALF_WIDTH = {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | dict(
    zip("\u3000。、", " .,", strict=True)
)
_COMMAS = dict(zip("şţŞŢ", "șțȘȚ", strict=True)) | {f"{letter}\u0327": f"{letter}\u0326" for letter in "stST"}


def _replacing(changes: dict[str, str]) -> Callable[[str], str]:
    pattern = re.compile("|".join(map(re.escape, changes)))
    return lambda text: pattern.sub(lambda match: changes[match[0]], text)


_STEPS: dict[Normalization, Callable[[str], str]] = {
    "width": _replacing(_HALF_WIDTH),
    "cedillas": _replacing(_COMMAS),
    "nfc": lambda text: unicodedata.normalize("NFC", text),
    "spaces": lambda text: "\n".join(" ".join(line.split()) for line in text.split("\n")),
}


def normalize(text: str, names: Iterable[Normalization]) -> str:
    for name in names:
        text = _STEPS[name](text)
    return text
