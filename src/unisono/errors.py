"""The error that users are meant to see."""

from importlib.util import find_spec

_EXTRAS = {"neural": ["torch", "tokenizers", "babel"], "cluster": ["distributed"], "ctranslate2": ["ctranslate2"]}


class UnisonoError(ValueError):
    """Bad input or settings. The message names the cause and, where there is one, the remedy."""


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _EXTRAS[extra])):
        raise UnisonoError(f'{purpose} needs the {extra} extra. In the Unisono folder: pip install ".[{extra}]"')
