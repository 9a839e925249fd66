"""Report the lines of finished translations that are shifted, empty, in the wrong language or damaged."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

from unisono.combining.faults import Fault
from unisono.combining.inputs import Output, Row, screened_blocks
from unisono.parallel import forked_map
from unisono.text.languages import language_code
from unisono.text.protected import placeholders, without_placeholders

_MIN_BYTES = 30  # of letters; the language of less text is a guess
_MARGIN_PER_BYTE = 0.5  # log-likelihood by which another language must lead, so that near relatives pass
_DETAILS = {
    Fault.SHIFTED: "these lines translate other segments",
    Fault.EMPTY: "no translation",
    Fault.REFUSAL: "a refusal, not a translation",
    Fault.REPETITION: "the line repeats itself",
    Fault.UNRELATED: "the other systems agree on something else",
}


class Finding(NamedTuple):
    system: str
    line: int  # from 1
    last_line: int  # later than `line` for a run of shifted lines
    fault: Fault
    detail: str


def check(systems: Mapping[str, Output], to: str, source: Iterable[str] | None = None) -> list[Finding]:
    """Every fault in the systems' first candidates, by system and line."""
    language, names = language_code(to), sorted(systems)
    findings: dict[str, list[Finding]] = {name: [] for name in systems}

    def diagnose(block: list[Row]) -> list[list[tuple[Fault | None, str]]]:
        return [[_diagnose(row, system, language) for system in range(len(names))] for row in block]

    for line, row in enumerate(chain.from_iterable(forked_map(diagnose, screened_blocks(systems, source))), 1):
        for name, (fault, detail) in zip(names, row, strict=True):
            found = findings[name]
            if fault is Fault.SHIFTED and found and found[-1].fault is fault and found[-1].last_line == line - 1:
                found[-1] = found[-1]._replace(last_line=line)
            elif fault:
                found.append(Finding(name, line, line, fault, detail))
    return [finding for found in findings.values() for finding in found]


def _diagnose(row: Row, system: int, language: str) -> tuple[Fault | None, str]:
    text, fault = row.candidates[system][0], row.faults.get(system)
    if fault in (None, Fault.UNRELATED) and (other := _other_language(text, language)):
        return Fault.LANGUAGE, f"looks like {other}, not {language}"
    if fault is Fault.PLACEHOLDERS:
        expected, found = (" ".join(placeholders(line)) or "none" for line in (row.source or "", text))
        return fault, f"the source has {expected}, the line has {found}"
    return fault, _DETAILS[fault] if fault else ""


def _other_language(text: str, language: str) -> str | None:
    prose = " ".join(word for word in without_placeholders(text).split() if word[0] not in "@#").lower()
    size = len("".join(filter(str.isalpha, prose)).encode())
    if size < _MIN_BYTES:
        return None
    best = language_code(_identifier().classify(prose)[0])
    if best == language:
        return None
    scores: dict[str, float] = {}
    for code, score in _identifier().rank(prose):
        scores.setdefault(_bare(code), score)
    return best if scores[best] - scores.get(language, scores[best]) > _MARGIN_PER_BYTE * size else None


_bare = cache(language_code)


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE)
