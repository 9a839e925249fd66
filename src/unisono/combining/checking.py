"""Report the lines of finished translations that are shifted, empty, in the wrong language or damaged."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from unisono.combining.faults import Fault
from unisono.combining.inputs import Output, Row, screened_blocks
from unisono.parallel import forked_map
from unisono.text.identifying import ENOUGH_BYTES, is_known, language_leads
from unisono.text.languages import language_code
from unisono.text.protected import placeholders, without_placeholders

_MIN_BYTES = 30  # of letters; the language of less text is a guess
_MARGIN = 0.45  # nats a byte by which another language must lead, so that near relatives pass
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
        others = iter(_other_languages([own[0] for row in block for own in row.candidates], language))
        return [[_diagnose(row, system, language, next(others)) for system in range(len(names))] for row in block]

    for line, row in enumerate(chain.from_iterable(forked_map(diagnose, screened_blocks(systems, source))), 1):
        for name, (fault, detail) in zip(names, row, strict=True):
            found = findings[name]
            if fault is Fault.SHIFTED and found and found[-1].fault is fault and found[-1].last_line == line - 1:
                found[-1] = found[-1]._replace(last_line=line)
            elif fault:
                found.append(Finding(name, line, line, fault, detail))
    return [finding for found in findings.values() for finding in found]


def _diagnose(row: Row, system: int, language: str, other: str | None) -> tuple[Fault | None, str]:
    text, fault = row.candidates[system][0], row.faults.get(system)
    if fault in (None, Fault.UNRELATED) and other:
        return Fault.LANGUAGE, f"looks like {other}, not {language}"
    if fault is Fault.PLACEHOLDERS:
        expected, found = (" ".join(placeholders(line)) or "none" for line in (row.source or "", text))
        return fault, f"the source has {expected}, the line has {found}"
    return fault, _DETAILS[fault] if fault else ""


def _other_languages(lines: Sequence[str], language: str) -> list[str | None]:
    """For each line, the language that it is plainly in, unless that is `language`."""
    if not is_known(language):
        return [None] * len(lines)
    prose = [" ".join(word for word in without_placeholders(line).split() if word[0] not in "@#") for line in lines]
    leads, rivals = language_leads("\n".join([*prose, ""]), language)

    def foreign(text: str, lead: float) -> bool:
        size = len("".join(filter(str.isalpha, text)).encode())
        return size >= _MIN_BYTES and -lead > _MARGIN * min(size, ENOUGH_BYTES) ** 0.5

    return [
        str(rival) if lead < 0 and foreign(text, lead) else None
        for text, lead, rival in zip(prose, leads, rivals, strict=True)
    ]
