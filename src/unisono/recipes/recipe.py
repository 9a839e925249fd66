"""Read a recipe, expand its sweeps, and check each entry by itself."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, read_text
from unisono.text.languages import language_code
from unisono.text.stored import Record, first_problem
from unisono.training.settings import ALTERNATIVES, Shape

MAX_ENTRIES, MAX_LANGUAGES = 2000, 50
Beam = Annotated[int, Field(ge=1, le=1000)]
Names = Annotated[
    list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value), Field(min_length=1)
]


class Entry(Record):
    paper: float | dict[str, float] | None = None  # a published BLEU to show beside ours, perhaps by source language


class Open(Entry):
    """Its further keys are the options of a command, which checks them."""

    model_config = ConfigDict(extra="allow")


class Directed(Entry):
    """Its languages are the recipe's, unless it names others."""

    source_language: str | None = Field(default=None, alias="from")
    target_language: str | None = Field(default=None, alias="to")

    def leg(self, source: str, target: str) -> tuple[str, str]:
        return self.source_language or source, self.target_language or target


class Files(Directed):
    files: Annotated[Names, Field(max_length=2)]


class Filter(Open):
    filter: str


class Select(Entry):
    select: str
    keep: int | str
    like: str
    side: Literal["source", "target"] = "source"  # of `like`, and of `select` if that has two
    method: Literal["moore-lewis", "perplexity"] = "moore-lewis"


class Synthesize(Entry):
    real: str | None = None
    tag: str | None = None
    sample: bool = False
    beam: Beam | None = None  # if not that of [decoding]
    keep: float = Field(default=1, gt=0, le=1)
    judge: Literal["score", "round-trip"] = "score"


class Back(Synthesize):
    back: str
    by: str


class Distil(Synthesize):
    distil: str
    by: str


class Pivot(Synthesize):
    pivot: Names
    by: Names
    route: Literal["one-step", "spt", "pst", "tps"] = "one-step"


class Train(Open):
    train: Names
    preset: str = "tiny"
    init: str | None = None
    vocabulary: str | None = None
    reverse: bool | Literal["too"] = False
    together: bool = False  # one model for all source languages
    dual: Annotated[Names, Field(min_length=2, max_length=2)] | None = None
    threads: int | None = Field(default=None, ge=1)
    validate_on: str | Literal[False] = Field(default="dev", alias="dev")
    last: int | None = Field(default=None, ge=1)


class Average(Entry):
    average: Names
    last: int | None = Field(default=None, ge=1)


class Load(Directed):
    load: str


class Fuse(Entry):
    fuse: Names
    pivots: int = Field(default=4, ge=1)
    fusion: Literal["arithmetic", "geometric", "vote"] = "arithmetic"
    weights: list[Annotated[float, Field(ge=0)]] | None = None


class Tune(Entry):
    tune: Names
    pivots: int = Field(default=4, ge=1)
    budget: float | None = Field(default=None, ge=1)


class Combine(Entry):
    combine: Names


class Choose(Entry):
    choose: Names


KINDS: dict[str, list[type[Entry]]] = {
    "corpora": [Files, Filter, Select, Back, Distil, Pivot],
    "models": [Train, Average, Load],
    "systems": [Fuse, Tune, Combine, Choose],
}


class Decoding(Record):
    beam: Beam = 4
    length_penalty: float = Field(default=1.0, ge=0, le=10)


class Finding(Record):
    claim: str
    holds: Names  # comparisons, all of which must be true


class _File(Record):
    title: str = "Results"
    source_language: str = Field(alias="from")
    target_language: str = Field(alias="to")
    via: str | None = None
    baseline: str | None = None
    training: dict[str, Any] = Field(default_factory=dict)  # for every model that is trained
    decoding: Decoding = Decoding()
    corpora: dict[str, dict[str, Any]]
    models: dict[str, dict[str, Any]] = Field(default_factory=dict)
    systems: dict[str, dict[str, Any]] = Field(default_factory=dict)
    tables: dict[str, Names] = Field(default_factory=dict)
    findings: list[Finding] = Field(default_factory=list)


@dataclass(frozen=True)
class Recipe:
    file: _File
    entries: dict[str, Entry]
    sweeps: dict[str, list[str]]

    def expand(self, names: Iterable[str]) -> list[str]:
        """A sweep's name stands for all that it made."""
        return [own for name in names for own in self.sweeps.get(name, [name])]


def read_recipes(path: PathLike) -> list[Recipe]:
    """One for each source language."""
    try:
        content = tomllib.loads(read_text(path))
        sources = content["from"] if isinstance(content.get("from"), list) else [content.get("from")]
        if None in sources or not 1 <= len(set(map(str, sources))) == len(sources) <= MAX_LANGUAGES:
            raise UnisonoError(f"{path}: `from` takes a language, or a list of up to {MAX_LANGUAGES} different ones.")
        files = [_File.model_validate(_for_language(content | {"from": source})) for source in sources]
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UnisonoError(f"{path} is not TOML: {error}.") from None
    except ValidationError as error:
        raise UnisonoError(f"{path}: {first_problem(error)}.") from None
    return [_expanded(file, path, MAX_ENTRIES // len(files)) for file in files]


def _for_language(content: dict[str, Any]) -> Any:
    """With the languages in place of {from}, {via} and {to}."""

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(own) for key, own in value.items()}
        if isinstance(value, str):
            return re.sub(r"\{(from|via|to)\}", lambda found: str(content.get(found[1], found[0])), value)
        return list(map(filled, value)) if isinstance(value, list) else value

    return filled(content)


def _expanded(file: _File, path: PathLike, most: int) -> Recipe:
    recipe, taken = Recipe(file, {}, {}), set[str]()
    for language in filter(None, [file.source_language, file.via, file.target_language]):
        language_code(language)
    for section, kinds in KINDS.items():
        for name, table in getattr(recipe.file, section).items():
            try:
                made = {
                    own: _entry(_with_defaults(values, recipe.file.training), kinds)
                    for own, values in _swept(name, table)
                }
                for own in {name, *made}:
                    if own.lower() in taken or not re.fullmatch(r"\w[\w-]{0,99}", own):
                        raise UnisonoError(f"the name {own} must be new, and only letters, digits, - and _")
                    taken.add(own.lower())
            except UnisonoError as error:
                raise UnisonoError(f"{path}, [{section}.{name}]: {error}.") from None
            recipe.entries.update(made)
            recipe.sweeps[name] = list(made)
            if len(recipe.entries) > most:
                raise UnisonoError(f"{path} has over {MAX_ENTRIES:,} corpora, models and systems.")
    return recipe


def _with_defaults(values: dict[str, Any], training: dict[str, Any]) -> dict[str, Any]:
    """A fine-tuned model has its parent's shape, and one way to give a length replaces the others."""
    if "train" not in values:
        return values
    dropped = {*Shape.model_fields, "vocabulary"} if "init" in values else set()
    dropped.update(key for keys in ALTERNATIVES if values.keys() & keys for key in keys)
    return {key: value for key, value in training.items() if key not in dropped} | values


def _entry(values: dict[str, Any], kinds: list[type[Entry]]) -> Entry:
    verbs = {kind.__name__.lower(): kind for kind in kinds}
    if len(named := verbs.keys() & values.keys()) != 1:
        raise UnisonoError(f"give exactly one of the keys {', '.join(verbs)}")
    try:
        return verbs[named.pop()].model_validate(values)
    except ValidationError as error:
        raise UnisonoError(first_problem(error)) from None


def _swept(name: str, table: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The lists of a sweep advance together. Each entry is named by the first list's value, or else by number."""
    fixed, sweep = {key: value for key, value in table.items() if key not in ("seeds", "sweep")}, table.get("sweep", {})
    if not isinstance(sweep, dict):
        raise UnisonoError("write a sweep as sweep.KEY = [...]")
    lists = {
        key: _listed(values) for key, values in (({"seed": table["seeds"]} if "seeds" in table else {}) | sweep).items()
    }
    if not lists:
        yield name, fixed
    if len(set(map(len, lists.values()))) > 1:
        raise UnisonoError("the lists of a sweep must be equally long")
    labels = [str(value) for value in next(iter(lists.values()), ())]
    if not all(map(str.isalnum, labels)) or len(set(labels)) < len(labels):
        labels = [str(number) for number in range(1, len(labels) + 1)]
    for label, *values in zip(labels, *lists.values(), strict=True):
        yield f"{name}-{label}", fixed | dict(zip(lists, values, strict=True))


def _listed(values: Any) -> list[Any]:
    if isinstance(values, str) and (span := re.fullmatch(r"([0-9]{1,9}) *\.\. *([0-9]{1,9})", values)):
        values = list(range(int(span[1]), int(span[2]) + 1)[: MAX_ENTRIES + 1])
    if not isinstance(values, list) or not values:
        raise UnisonoError(f'a sweep takes a list, or a range such as "1..4", not {values!r}')
    return values
