"""A system's output, segment by segment: plain lines, Moses or Marian n-best, fairseq, JSON Lines."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path

from unisono.errors import UnisonoError
from unisono.text.files import PathLike, one_line, read_lines

Candidates = list[str]  # one segment's translations by one system, best first
MAX_MISSING_SEGMENTS = 10_000

# The text is greedy, so that it may hold the separator itself. Word alignments may follow or precede scores.
_ALIGNMENT = r"(?:\|\|\|(?: \d+-\d+)+ ?)?"
_MOSES = re.compile(rf"(\d{{1,12}}) \|\|\| ?(.*?) ?{_ALIGNMENT}\|\|\|[^|]*\|\|\| *[-+]?(?:\d\S*|inf) *{_ALIGNMENT}")
_FAIRSEQ_START = re.compile(r"[SHD]-\d+\t|\d{4}-\d\d-\d\d [\d:]+ \| INFO \| fairseq|Namespace\(|\| \[\w+\] dictionary")
_FAIRSEQ = re.compile(r"([HD])-(\d{1,12})\t(-?(?:\d+(?:\.\d*)?(?:e[-+]?\d+)?|inf))(?:\t(.*))?", re.DOTALL)
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")


def name_files(arguments: Iterable[str]) -> dict[str, str]:
    """Map each system's name to its path. An argument is `PATH`, named by its stem, or `NAME=PATH`."""
    paths: dict[str, str] = {}
    for argument in arguments:
        name, _, path = argument.partition("=")
        if not (name and path) or "/" in name or Path(argument).exists():
            name, path = _uncompressed(argument).stem, argument
        if name in paths:
            raise UnisonoError(f"{paths[name]} and {path} are both named {name!r}. Name them as NAME=PATH.")
        paths[name] = path
    return paths


def _uncompressed(path: PathLike) -> Path:
    return Path(path).with_suffix("") if Path(path).suffix.lower() in _COMPRESSED else Path(path)


def read_system(path: PathLike, encoding: str = "utf-8") -> Iterator[Candidates]:
    """Yield each segment's candidates. The first line tells the format."""
    lines = read_lines(path, encoding)
    first = next(lines, None)
    if first is None:
        return
    lines = chain([first], lines)
    if _uncompressed(path).suffix.lower() == ".jsonl" or first.startswith('{"id": 0, "text": '):
        yield from _grouped(path, lines, _parse_json, 'a JSON object with "text", and "id" from 0')
    elif _MOSES.fullmatch(first):
        yield from _grouped(path, lines, _parse_moses, "an n-best entry, ID ||| TEXT ||| FEATURES ||| SCORE")
    elif _FAIRSEQ_START.match(first):
        yield from _read_fairseq(path, lines)
    else:
        yield from ([line] for line in lines)


def json_line(segment: int, text: str, **details: object) -> str:
    """One candidate in our JSON Lines format."""
    return json.dumps({"id": segment, "text": text, **details}, ensure_ascii=False)


def _parse_moses(line: str) -> tuple[int | None, str] | None:
    match = _MOSES.fullmatch(line)
    return (int(match[1]), match[2].strip(" ")) if match else None


def _parse_json(line: str) -> tuple[int | None, str] | None:
    try:
        entry = json.loads(line)
        segment, text = entry.get("id"), one_line(entry["text"])
        text.encode()  # JSON can spell lone surrogates, which no file can hold
    except (ValueError, KeyError, AttributeError, RecursionError):
        return None
    return (segment, text) if segment is None or isinstance(segment, int) else None


def _grouped(
    path: PathLike, lines: Iterable[str], parse: Callable[[str], tuple[int | None, str] | None], expected: str
) -> Iterator[Candidates]:
    """Gather entries that come in segment order. A segment with no entry has one empty candidate."""
    current, candidates = -1, Candidates()
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        entry = parse(line)
        if entry is None:
            raise UnisonoError(f"{path}, line {number}: expected {expected}.")
        segment = current + 1 if entry[0] is None else entry[0]
        if not max(current, 0) <= segment <= current + MAX_MISSING_SEGMENTS:
            raise UnisonoError(
                f"{path}, line {number}: segment {segment} is out of order. Number from 0, and sort by number."
            )
        if segment > current:
            if candidates:
                yield candidates
            yield from ([""] for _ in range(current + 1, segment))
            current, candidates = segment, []
        candidates.append(entry[1])
    if candidates:
        yield candidates


def _read_fairseq(path: PathLike, lines: Iterable[str]) -> Iterator[Candidates]:
    """fairseq prints segments in batch order, among its log. `D-` lines are the detokenised `H-` lines."""
    found: dict[str, dict[int, list[tuple[float, str]]]] = {"H": defaultdict(list), "D": defaultdict(list)}
    for line in lines:
        if match := _FAIRSEQ.fullmatch(line):
            found[match[1]][int(match[2])].append((float(match[3]), match[4] or ""))
    segments = found["D"] or found["H"]
    if not segments or max(segments) > len(segments) + MAX_MISSING_SEGMENTS:
        raise UnisonoError(f"{path}: looks like fairseq's output, but most of its H- and D- lines are missing.")
    for segment in range(max(segments) + 1):
        scored = sorted(segments.get(segment, [(0.0, "")]), key=lambda entry: -entry[0])
        yield [text for _, text in scored]
