"""The parallel texts that a run learns from."""

import shlex
from collections.abc import Iterator
from typing import Any
from unicodedata import normalize

import langcodes
from pydantic import Field, ValidationError, field_validator

from unisono.corpus.reading import rows_with_text
from unisono.errors import UnisonoError
from unisono.text.files import PathLike, digest, is_regular
from unisono.text.languages import language_code
from unisono.text.stored import Record, first_problem


class Corpus(Record):
    source: str
    target: str
    source_language: str
    target_language: str
    weight: float = Field(1, gt=0, le=1000)  # how often an epoch has each pair
    tag: str | None = Field(None, pattern=r"^[\w-]+$")  # tells the model which corpus a pair is from
    encoding: str = "utf-8"

    @field_validator("source_language", "target_language")
    @classmethod
    def _standard(cls, tag: str) -> str:
        language_code(tag)
        return langcodes.standardize_tag(tag.strip(), macro=True)

    def but(self, source: PathLike, target: PathLike, **changes: Any) -> "Corpus":
        """Other files, in the same languages and encoding unless `changes` say otherwise."""
        return make_corpus(source, target, **self.model_dump(exclude={"source", "target", "weight", "tag"}) | changes)

    def sides(self) -> list["Corpus"]:
        """Each file paired with itself, in the direction that leads away from its language."""
        turned = {"source_language": self.target_language, "target_language": self.source_language}
        return [
            self.but(self.source, self.source, tag=self.tag),
            self.but(self.target, self.target, tag=self.tag, **turned),
        ]

    def parse_another(self, text: str) -> "Corpus":
        """From `SRC TGT [weight=W] [tag=T] [from=LANG] [to=LANG]`, where a name with spaces is quoted."""
        try:
            source, target, *options = shlex.split(text)
            changes = dict(option.split("=", 1) for option in options)
        except ValueError:
            raise UnisonoError(f"Give a corpus as 'SRC TGT weight=2 tag=news from=de to=en', not {text!r}.") from None
        names = {"from": "source_language", "to": "target_language"}
        return self.but(source, target, **{names.get(key, key): value for key, value in changes.items()})

    def pairs(self) -> Iterator[tuple[str, str]]:
        """Those with text on both sides. An accented letter is the same whether it was saved composed or not."""
        for source, target in rows_with_text([self.source, self.target], self.encoding):
            yield normalize("NFC", source), normalize("NFC", target)

    def by_content(self) -> "Corpus":
        """With digests for paths, so that a run notices changed files and does not mind moved ones."""
        for path in self.source, self.target:
            if path == "-" or not is_regular(path):
                raise UnisonoError(f"Training reads {path} more than once, so it must be a file.")
        return self.model_copy(update={"source": digest(self.source), "target": digest(self.target)})


def make_corpus(source: PathLike, target: PathLike, /, **options: Any) -> Corpus:
    try:
        return Corpus.model_validate(options | {"source": str(source), "target": str(target)})
    except ValidationError as error:
        raise UnisonoError(f"Cannot use the corpus {source} ({first_problem(error)}).") from None
