"""What a run of the filter did, as plain values. It is saved as summary.json, and the report is drawn from it."""

from unisono.corpus.settings import FilterSettings
from unisono.text.stored import Record, Stored


class Example(Record):
    line: int  # from 1
    score: float
    source: str
    target: str


class Histogram(Record):
    edges: list[float]  # the outer bins also hold everything beyond them
    kept: list[int]
    rejected: list[int]


class Limits(Record):
    """The limits that were used, whether given or fitted."""

    max_words: int
    ratio: tuple[float, float]  # source over target: in words if it was given, else in characters
    scripts: tuple[list[str], list[str]]
    min_score: float


class FilterSummary(Stored):
    languages: tuple[str, str]
    pairs: int
    kept: int
    rejected: dict[str, int]  # by rule
    files: dict[str, str]  # the name of each output in the folder: source, target, rejected, scores, ...
    settings: FilterSettings
    limits: Limits
    histograms: dict[str, Histogram]  # score, words and ratio
    examples: dict[str, list[Example]]  # by rule, and "kept"
