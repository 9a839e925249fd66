"""Line up the systems' outputs and screen them, a block of segments at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode

from unisono.combining.faults import Fault, find_faults
from unisono.errors import UnisonoError

Output = Iterable[str | Sequence[str]]  # for each segment: a line, or candidates with the best first
BLOCK_SEGMENTS = 500
MAX_SYSTEMS = 200


@dataclass(frozen=True, slots=True)
class Row:
    """Everything that is known of one segment. Systems are in order of name."""

    candidates: tuple[Sequence[str], ...]
    source: str | None
    faults: dict[int, Fault]


def screened_blocks(systems: Mapping[str, Output], source: Iterable[str] | None = None) -> Iterator[list[Row]]:
    """Read all inputs in step. If one ends early, say which, and where its lines began to slip."""
    if not isinstance(systems, Mapping) or any(isinstance(lines, str) for lines in (source, *systems.values())):
        raise UnisonoError('Give the systems as a mapping of names to lists of lines: {"a": lines, "b": lines}.')
    if not 1 <= len(systems) <= MAX_SYSTEMS:
        raise UnisonoError(f"Give from 1 to {MAX_SYSTEMS} systems, not {len(systems)}.")
    names = sorted(systems)
    streams = [iter(systems[name]) for name in names]
    source_stream = None if source is None else iter(source)
    done, first_shift = 0, dict[str, int]()
    while True:
        columns = [[_candidates(entry) for entry in islice(stream, BLOCK_SEGMENTS)] for stream in streams]
        sources = [None] * len(columns[0]) if source_stream is None else list(islice(source_stream, BLOCK_SEGMENTS))
        rows = list(zip(*columns, strict=False))[: len(sources)]
        faults = find_faults([[entry[0] for entry in row] for row in rows], sources[: len(rows)]) if rows else []
        for number, found in enumerate(faults, done + 1):
            for system, fault in found.items():
                if fault is Fault.SHIFTED:
                    first_shift.setdefault(names[system], number)
        if any(len(column) != len(sources) for column in columns):
            counts = {
                name: done + len(column) + sum(1 for _ in stream)
                for name, column, stream in zip(names, columns, streams, strict=True)
            }
            if source_stream is not None:
                counts = {"the source": done + len(sources) + sum(1 for _ in source_stream), **counts}
            raise UnisonoError(_describe_mismatch(counts, first_shift))
        if not rows:
            return
        yield list(map(Row, rows, sources, faults))
        done += len(rows)


def require_same_length(texts: Mapping[str, Sequence[str]]) -> None:
    """Fail as `screened_blocks` does, for texts in one language that are already read."""
    if len(set(map(len, texts.values()))) > 1:
        for _ in screened_blocks(texts):
            pass


def _candidates(entry: str | Sequence[str]) -> Sequence[str]:
    return (entry,) if isinstance(entry, str) else entry or ("",)


def _describe_mismatch(counts: Mapping[str, int], first_shift: Mapping[str, int]) -> str:
    expected = mode(counts.values())
    usual = next(name for name, count in counts.items() if count == expected)
    problems = [
        f"{name} has {count} lines, but {usual} has {expected}."
        + (f" Its lines are shifted from line {first_shift[name]} on." if name in first_shift else "")
        for name, count in counts.items()
        if count != expected
    ]
    return " ".join([*problems, "Line N of every input must belong to segment N."])
