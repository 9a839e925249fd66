"""Find the lines that should get no vote."""

import re
from collections.abc import Sequence
from enum import StrEnum

import numpy as np

from unisono.combining.similarity import compare, offsets, sketch, upper_median
from unisono.native import Array
from unisono.text.protected import placeholders

_REFUSAL = re.compile(
    r"\W*(?:(?:i['’]m|i am) (?:sorry|unable|not able)|sorry|i apologi[sz]e|as an ai|i can(?:not|['’]t)|抱歉|对不起)"
    r".{0,80}(?:translat|assist|help with|request|content|翻译|协助)",
    re.IGNORECASE,
)


class Fault(StrEnum):
    SHIFTED = "shifted"
    EMPTY = "empty"
    REFUSAL = "refusal"
    REPETITION = "repetition"
    UNRELATED = "unrelated"
    PLACEHOLDERS = "placeholders"
    LANGUAGE = "language"  # too slow to look for while combining, where such lines count as unrelated


def find_faults(rows: Sequence[Sequence[str]], sources: Sequence[str | None]) -> list[dict[int, Fault]]:
    """For each of a run of consecutive segments, the faulty systems by their place in the row."""
    faults: list[dict[int, Fault]] = [{} for _ in rows]
    systems = len(rows[0])
    sketches = sketch(rows)
    similarity = compare(sketches, sketches)  # [segments, systems, systems]
    lengths = np.array([[len(line) for line in row] for row in rows])
    usual_length = -upper_median(-lengths)
    unrelated = np.zeros(lengths.shape, bool)
    if systems > 1:
        others = similarity[:, ~np.eye(systems, dtype=bool)].reshape(len(rows), systems, -1)
        support = upper_median(others)  # [segments, systems]
        usual = upper_median(support)[:, None]
        # Short lines differ wholly and are still both right: "Yes." and "Sure."
        telling = upper_median(np.count_nonzero(sketches, axis=-1))[:, None] >= 16
        unrelated = (support < 0.15 * usual) & (usual > 0.35) & telling
        for segment, system in np.argwhere(_shifted(sketches, support, lengths, sources)).tolist():
            faults[segment][system] = Fault.SHIFTED
    for segment, (row, source) in enumerate(zip(rows, sources, strict=True)):
        found = faults[segment]
        wanted = source.strip() if source is not None else any(map(str.strip, row))
        refusing = [system for system, line in enumerate(row) if _REFUSAL.match(line)]
        expected = None if source is None else placeholders(source)
        for system, line in enumerate(row):
            if system in found:
                continue
            if not line.strip():
                if wanted:
                    found[system] = Fault.EMPTY
            elif system in refusing and _stands_apart(similarity[segment, system], refusing):
                found[system] = Fault.REFUSAL
            elif len(line) > 1.6 * usual_length[segment] + 8 and _repeats_itself(line, row):
                found[system] = Fault.REPETITION
            elif unrelated[segment, system]:
                found[system] = Fault.UNRELATED
            elif expected is not None and placeholders(line) != expected:
                found[system] = Fault.PLACEHOLDERS
    return faults


def _stands_apart(similarities: Array, refusing: list[int]) -> bool:
    """An apology that resembles the other translations is a translation."""
    return len(refusing) < len(similarities) and np.delete(similarities, refusing).max() < 0.2


def _repeats_itself(line: str, row: Sequence[str]) -> bool:
    def novelty(text: str) -> float:
        windows = [text[i : i + 5] for i in range(max(1, len(text) - 4))]
        return len(set(windows)) / len(windows)

    return novelty(line) < 0.65 * max(novelty(other) for other in row if other.strip())


def _shifted(sketches: Array, support: Array, lengths: Array, sources: Sequence[str | None]) -> Array:
    """[segments, systems] whether a line translates a neighbouring segment."""
    shifted = np.zeros(lengths.shape, bool)
    adrift = support < 0.2
    for system in np.flatnonzero((adrift[1:] & adrift[:-1]).any(0)).tolist():
        shifted[:, system] = offsets(sketches, system) != 0
    if lengths.shape[1] == 2 and shifted.any() and sources[0] is not None:
        # Each of two systems looks shifted from the other. The right one follows the source's lengths.
        ratios = np.log((lengths + 5) / np.array([[len(source or "") + 5] for source in sources]))
        shifted[:, ratios[shifted.any(1)].std(0).argmin()] = False
    # A shift begins with the line that was merged or cut in two, which still fits its place in part.
    rest = np.array([upper_median(np.delete(lengths, system, axis=1)) for system in range(lengths.shape[1])]).T
    odd_length = np.abs(np.log((lengths + 1) / (rest + 1))) > 0.2
    shifted[:-1] |= shifted[1:] & odd_length[:-1]
    return shifted
