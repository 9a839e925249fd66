"""Cut a line that is too long for a model into pieces that join back into it."""

from collections.abc import Callable

import regex

from unisono.text.tokens import tokenize

_SENTENCE_END = regex.compile(
    r"""(?<=(?:\w\w\w|\W)[.!?…]["'”“»)]?\s+)(?=[^\s\p{Ll}])|(?<=[。！？।؟][”’」』）]?)(?![”’」』）。！？])"""
)
_CLAUSE_END = regex.compile(r"[,;:，；：、]")


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """`text` whole if it fits, else its sentences. One that is still too long is halved, at a comma if any is near."""
    if fits(text):
        return [text]
    return [piece for sentence in _SENTENCE_END.split(text) if sentence for piece in _halve(sentence, fits)]


def _halve(text: str, fits: Callable[[str], bool]) -> list[str]:
    if len(text) < 2 or fits(text):
        return [text]
    tokens = tokenize(text)
    if len(tokens) == 1:
        tokens = list(text)
    middle = len(tokens) // 2
    near = range(middle // 2 + 1, len(tokens) - middle // 2)
    cut = min(
        near,
        key=lambda cut: (not _CLAUSE_END.fullmatch(tokens[cut - 1]), not tokens[cut][0].isspace(), abs(cut - middle)),
    )
    return _halve("".join(tokens[:cut]), fits) + _halve("".join(tokens[cut:]), fits)
