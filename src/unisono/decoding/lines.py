"""Get whole lines through a model that takes sentences: copy some, split some, and keep placeholders intact."""

import re
from collections.abc import Callable, Sequence
from itertools import islice

from unisono.decoding.settings import Translation
from unisono.text.files import one_line
from unisono.text.pieces import split_to_fit
from unisono.text.protected import needs_no_translation, placeholder_pattern, placeholders

Translate = Callable[[list[str]], list[list[Translation]]]  # each text's candidates, the best first
COPIED, PIECEMEAL = "copied", "piecemeal"


def translate_lines(
    lines: Sequence[str], translate: Translate, fits: Callable[[str], bool], spaced: bool
) -> list[list[Translation]]:
    """A line whose placeholders come out damaged is tried with stand-ins, and at last in the pieces between them."""

    def whole(texts: list[str]) -> list[list[Translation]]:
        parts = [[text] if needs_no_translation(text) else split_to_fit(text, fits) for text in texts]
        return [_joined(own, " " * spaced) for own in _translate_parts(parts, translate)]

    results, damaged = whole(list(lines)), []
    for place, line in enumerate(lines):
        if expected := placeholders(line):
            results[place] = [own for own in results[place] if placeholders(own.text) == expected]
            if not results[place]:
                damaged.append(place)
    disguises = [_Disguise(lines[place]) for place in damaged]
    for place, disguise, found in zip(damaged, disguises, whole([own.text for own in disguises]), strict=True):
        results[place] = [own._replace(text=text) for own in found if (text := disguise.undo(own.text))]
    damaged = [place for place in damaged if not results[place]]
    cut = [placeholder_pattern.split(lines[place]) for place in damaged]
    for place, parts, by_part in zip(damaged, cut, _translate_parts(cut, whole), strict=True):
        padded = [
            [own[0]._replace(text=_with_spaces_of(part, own[0].text))] for part, own in zip(parts, by_part, strict=True)
        ]
        text, score, flags = _joined(padded, "")[0]
        results[place] = [Translation(text, score, (*flags, PIECEMEAL))]
    return [[own._replace(text=one_line(own.text)) for own in found] for found in results]


def _translate_parts(lines: Sequence[list[str]], translate: Translate) -> list[list[list[Translation]]]:
    """Each part's candidates. A part that needs no translation, or gets none, is copied."""
    wanted = list(dict.fromkeys(part.strip() for parts in lines for part in parts if not needs_no_translation(part)))
    found = dict(zip(wanted, translate(wanted), strict=True)) if wanted else {}

    def candidates(part: str) -> list[Translation]:
        if part.strip() not in found:
            return [Translation(part, 0.0)]
        return [own for own in found[part.strip()] if own.text] or [Translation(part, 0.0, (COPIED,))]

    return [list(map(candidates, parts)) for parts in lines]


def _joined(parts: list[list[Translation]], separator: str) -> list[Translation]:
    """Candidate n of a line joins candidate n of each part, or its last."""
    if len(parts) == 1:
        return parts[0]
    joined = []
    for rank in range(max(map(len, parts))):
        texts, scores, flags = zip(*(own[min(rank, len(own) - 1)] for own in parts), strict=True)
        text = separator.join(map(str.strip, texts) if separator else texts)
        joined.append(Translation(text, sum(scores) / len(scores), tuple(sorted(set().union(*flags)))))
    return joined


def _with_spaces_of(source: str, text: str) -> str:
    if not source.strip():
        return source
    return source[: len(source) - len(source.lstrip())] + text.strip() + source[len(source.rstrip()) :]


class _Disguise:
    """A line with stand-ins such as `X1` for its placeholders. Models copy what looks like a product's name."""

    def __init__(self, line: str) -> None:
        parts, self._expected = placeholder_pattern.split(line), placeholders(line)
        names = (name for number in range(1, len(line) + 2) if (name := f"X{number}") not in line)
        self._spans = dict(zip(islice(names, len(parts) // 2), parts[1::2], strict=True))
        # Whether a tag touched what stood before it, and after it.
        self._hugs = {
            name: (bool(line[: span.start()][-1:].strip()), bool(line[span.end() :][:1].strip()))
            if span[0].startswith("<")
            else (False, False)
            for name, span in zip(self._spans, placeholder_pattern.finditer(line), strict=True)
        }
        for place, name in zip(range(1, len(parts), 2), self._spans, strict=True):
            before, after = parts[place - 1][-1:].isalnum(), not parts[place + 1] or parts[place + 1][0].isalnum()
            parts[place] = " " * before + name + " " * after
        self.text = "".join(parts)

    def undo(self, text: str) -> str | None:
        """The translation with the placeholders back, if it has each stand-in once and the tags in order."""
        found = [name for name in re.findall(r"X\d+", text) if name in self._spans]
        ordered = [name for name, span in self._spans.items() if span[0] == "<" or re.fullmatch(r"%[^$(]+", span)]
        if sorted(found) != sorted(self._spans) or [name for name in found if name in ordered] != ordered:
            return None
        for name, (before, after) in self._hugs.items():
            text = re.sub(rf"{' *' * before}{name}(?!\d){' *' * after}", f"\0{name}\0", text)
        text = re.sub(r"\0(X\d+)\0", lambda match: self._spans.get(match[1], match[0]), text)
        return text if placeholders(text) == self._expected else None
