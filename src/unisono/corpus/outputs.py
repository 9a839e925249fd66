"""The files that the filter writes, and the figures that it gathers for the summary on the way."""

import json
from collections.abc import Collection, Iterable
from itertools import compress
from json.encoder import encode_basestring
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unisono.corpus.settings import KEPT, RULES
from unisono.corpus.spool import Block, lines_of, text_of
from unisono.corpus.summary import Example, Histogram
from unisono.native import Array
from unisono.text.claims import refuse_overwriting, refuse_strangers
from unisono.text.files import PathLike, read_text
from unisono.text.languages import file_endings

SUMMARY = "summary.json"
_NAMES = [*RULES, "kept"]
_EXAMPLES = 8
_EXAMPLE_LENGTH = 300
_EDGES = {"score": np.linspace(0, 1, 41), "words": np.arange(0, 123, 3), "ratio": np.geomspace(1 / 10, 10, 42)}


def output_names(languages: tuple[str, str], dictionary: bool, report: bool) -> dict[str, str]:
    source, target = file_endings(*languages)
    names = {"source": f"kept.{source}", "target": f"kept.{target}", "rejected": "rejected.jsonl"}
    names |= {"scores": "scores.txt"} | ({"dictionary": "dictionary.tsv"} if dictionary else {})
    return names | ({"report": "report.html"} if report else {}) | {"summary": SUMMARY}


def claim_folder(folder: Path, names: Collection[str], inputs: Iterable[PathLike | None]) -> list[Path]:
    """Refuse to replace any file but those of an earlier run. Returns that run's files that this one will not write."""
    try:
        earlier = set(json.loads(read_text(folder / SUMMARY))["files"].values())
    except (ValueError, LookupError, TypeError, AttributeError):
        earlier = set()
    paths = [folder / name for name in names]
    stale = [path for path in folder.glob("*") if path.name in earlier and path not in paths]
    refuse_overwriting(inputs, [*paths, *stale])
    refuse_strangers(folder, names, earlier, "filter")
    return stale


class Sorted(NamedTuple):
    """One block, ready to be written."""

    texts: dict[str, str]  # by the keys of `output_names`
    counts: Array  # [verdicts]
    histograms: dict[str, Array]  # [kept or rejected, bins]
    examples: list[tuple[float, str, Example]]  # each with a random rank and its verdict


def sort_block(block: Block, first_row: int, verdicts: Array, values: dict[str, Array]) -> Sorted:
    """`values` has one number a pair for each histogram."""
    source, target = map(lines_of, block)
    kept, scores = verdicts == KEPT, values["score"].tolist()
    mask, rows = kept.tolist(), np.flatnonzero(~kept)
    texts = {
        "source": text_of(compress(source, mask)),
        "target": text_of(compress(target, mask)),
        "scores": "%.6f\n" * len(scores) % tuple(scores),
        "rejected": "".join(
            f'{{"line": {first_row + row + 1}, "rule": "{_NAMES[verdict]}", "score": {scores[row]:.6f}, '
            f'"source": {encode_basestring(source[row])}, "target": {encode_basestring(target[row])}}}\n'
            for row, verdict in zip(rows.tolist(), verdicts[rows].tolist(), strict=True)
        ),
    }
    for separator in "\x85\u2028\u2029":  # JSON allows them, but some readers would end the line there
        texts["rejected"] = texts["rejected"].replace(separator, f"\\u{ord(separator):04x}")
    histograms = {}
    for name, edges in _EDGES.items():
        clipped = values[name].astype(float).clip(edges[0], edges[-1])
        histograms[name] = np.stack([np.histogram(clipped[some], edges)[0] for some in (kept, ~kept)])
    ranks, examples = np.random.default_rng(first_row).random(len(verdicts)), []
    for verdict in np.unique(verdicts).tolist():
        rows = np.flatnonzero(verdicts == verdict)
        for row in rows[ranks[rows].argsort()[:_EXAMPLES]].tolist():
            sides = {"source": _shortened(source[row]), "target": _shortened(target[row])}
            example = Example(line=first_row + row + 1, score=round(scores[row], 6), **sides)
            examples.append((ranks[row], _NAMES[verdict], example))
    return Sorted(texts, np.bincount(verdicts, minlength=len(_NAMES)), histograms, examples)


def _shortened(text: str) -> str:
    return text if len(text) <= _EXAMPLE_LENGTH else text[:_EXAMPLE_LENGTH] + "…"


class Figures:
    """Counts, histograms and evenly drawn examples, over all blocks."""

    def __init__(self) -> None:
        self._counts = np.zeros(len(_NAMES), np.int64)
        self._histograms = {name: np.zeros((2, len(edges) - 1), np.int64) for name, edges in _EDGES.items()}
        self._examples: dict[str, list[tuple[float, Example]]] = {name: [] for name in _NAMES}

    def add(self, block: Sorted) -> None:
        self._counts += block.counts
        for name, counts in block.histograms.items():
            self._histograms[name] += counts
        for rank, name, example in block.examples:
            self._examples[name] = sorted([*self._examples[name], (rank, example)], key=lambda row: row[0])[:_EXAMPLES]

    def kept(self) -> int:
        return int(self._counts[KEPT])

    def rejected(self) -> dict[str, int]:
        return {name: count for name, count in zip(RULES, self._counts.tolist(), strict=False) if count}

    def histograms(self) -> dict[str, Histogram]:
        return {
            name: Histogram(edges=_EDGES[name].round(4).tolist(), kept=kept.tolist(), rejected=rejected.tolist())
            for name, (kept, rejected) in self._histograms.items()
        }

    def examples(self) -> dict[str, list[Example]]:
        return {
            name: sorted((example for _, example in rows), key=lambda example: example.line)
            for name, rows in self._examples.items()
            if rows
        }
