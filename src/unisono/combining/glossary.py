"""Terms whose translations are prescribed."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

import langcodes
import regex

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, read_lines
from unisono.text.tokens import words_of

_HEADING = regex.compile(r"(?i)(source|src|term|original)\b.*\t(target|tgt|trg|translation)\b.*")
_LANGUAGE = regex.compile(r"(?i)[a-z]{2}([-_][a-z]{2,4})?")


def _words(text: str) -> tuple[str, ...]:
    return tuple(words_of(text.casefold().replace("’", "'").replace("-", " ")))


class Glossary:
    """Source terms match whole words, in any case. A translation may be inflected or part of a compound."""

    def __init__(self, terms: Mapping[str, str] | Iterable[tuple[str, str]]) -> None:
        self._translations: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for term, translation in terms.items() if isinstance(terms, Mapping) else terms:
            self._translations[_words(term)].append("".join(_words(translation)))
        self._longest = max(map(len, self._translations), default=0)

    @classmethod
    def load(cls, path: PathLike, encoding: str = "utf-8") -> Self:
        """Read term and translation from the first two columns of a TSV or CSV file that hold anything."""
        lines = list(read_lines(path, encoding))
        try:
            tables = [
                [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]
                for mark in "\t;,"
            ]
        except csv.Error as error:
            raise UnisonoError(f"{path} is not a table of terms: {error}.") from None
        table = max(tables, key=lambda rows: sum(len(row) > 1 for row in rows))
        used = sorted({place for row in table for place, cell in enumerate(row) if cell})[:2]
        terms: list[tuple[str, str]] = []
        for number, cells in enumerate(table, 1):
            row = [cells[place] for place in used if place < len(cells)]
            if len(row) > 1 and row[0] and row[1]:
                languages = all(_LANGUAGE.fullmatch(cell) and langcodes.tag_is_valid(cell) for cell in row[:2])
                if terms or not (languages or _HEADING.fullmatch("\t".join(row[:2]))):
                    terms.append((row[0], row[1]))
            elif terms and any(row) and not row[0].startswith("#"):  # before the first term, it is a title
                raise UnisonoError(f"{path}, line {number}: expected a term and its translation.")
        if not terms:
            raise UnisonoError(f"{path} has no terms. Give a term and its translation on each line, tab-separated.")
        return cls(terms)

    def required(self, source: str) -> list[list[str]]:
        """For each term in `source`, its accepted translations. A longer term hides those inside it."""
        words, found, start = _words(source), [], 0
        while start < len(words):
            lengths = range(min(self._longest, len(words) - start), 0, -1)
            length = next((n for n in lengths if words[start : start + n] in self._translations), 0)
            if length:
                found.append(self._translations[words[start : start + length]])
            start += length or 1
        return found


def count_missing(required: list[list[str]], text: str) -> int:
    """How many of the `required` terms `text` lacks."""
    squeezed = "".join(_words(text)) if required else ""
    return sum(not any(translation in squeezed for translation in accepted) for accepted in required)
