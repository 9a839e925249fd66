"""Which different words count as a match in alignment: one stem, singular and plural, synonyms."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np
import Stemmer

from unisono.errors import UnisonoError
from unisono.metrics.ngrams import Vocabulary
from unisono.native import Array
from unisono.text.files import PathLike, read_lines

_STEM_LETTERS = 5  # where Snowball has no stemmer, as for Latvian
# Plurals that Snowball's English stemmer leaves apart from their singulars.
_IRREGULAR = {"children": "child", "people": "person", "feet": "foot", "teeth": "tooth", "mice": "mouse"}
_PLURAL_ENDINGS = ((re.compile(r"men$"), "man"), (re.compile(r"(?<=[li])ves$"), "f"))


class Lexicon:
    def __init__(self, language: str, thesaurus: PathLike | None = None) -> None:
        self._language, self._lock = language, Lock()
        try:
            self._stemmer = Stemmer.Stemmer(language)
        except KeyError:
            self._stemmer = None
        self.stem = lru_cache(1 << 16)(self._stem)
        self._senses: dict[str, set[int]] = defaultdict(set)
        for sense, words in enumerate(read_synonyms(thesaurus) if thesaurus else ()):
            for word in words:
                self._senses[self.stem(word)].add(sense)

    def _stem(self, word: str) -> str:
        word = word.casefold()
        if self._language == "en":
            word = _IRREGULAR.get(word, word)
            for ending, singular in _PLURAL_ENDINGS:
                word = ending.sub(singular, word)
        if self._stemmer is None:
            return word[:_STEM_LETTERS]
        with self._lock:  # a stemmer has state
            return str(self._stemmer.stemWord(word))

    def related(self, words: Sequence[str]) -> Array:
        """[words, words] whether two words match, if not letter for letter."""
        stems = Vocabulary()
        numbers = stems.encode([list(map(self.stem, words))]).symbols
        related: Array = numbers[:, None] == numbers
        if self._senses:
            sharing = defaultdict(list)
            for place, word in enumerate(words):
                for sense in self._senses.get(self.stem(word), ()):
                    sharing[sense].append(place)
            for places in sharing.values():
                if len(places) > 1:
                    related[np.ix_(places, places)] = True
        return related


def read_synonyms(path: PathLike) -> list[list[str]]:
    """Sets of synonyms from a WordNet folder or a MyThes `.dat` file."""
    if Path(path).is_dir():
        files = sorted(Path(path).glob("data.*"))
        senses = [words for file in files for words in _wordnet_senses(read_lines(file))]
    else:
        encoding = next(read_lines(path, "latin1"), "").strip()  # MyThes names it on its first line
        senses = list(_mythes_senses(read_lines(path, encoding))) if re.fullmatch(r"[\w-]+", encoding) else []
    if not senses:
        raise UnisonoError(f"{path} has no synonyms. Give WordNet's folder of data.* files, or a MyThes .dat file.")
    return senses


def _wordnet_senses(lines: Iterable[str]) -> Iterator[list[str]]:
    for line in lines:
        if match := re.match(r"\d{8} \d\d \w ([0-9a-f]{2}) ", line):
            words = line[match.end() :].split()[: 2 * int(match[1], 16) : 2]
            yield [word.partition("(")[0] for word in words if "_" not in word]


def _mythes_senses(lines: Iterable[str]) -> Iterator[list[str]]:
    headword = ""
    for line in lines:
        first, *rest = line.split("|")
        if len(rest) == 1 and rest[0].strip().isdigit():
            headword = first
        elif rest and headword:  # an entry with a space is a phrase, or is marked as in "cold (antonym)"
            yield [headword, *(word for word in rest if word and " " not in word)]
