"""Read a corpus in blocks, from line-aligned files or from one TSV."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee

from unisono.corpus.spool import Block, lines_of, text_of
from unisono.errors import UnisonoError
from unisono.text.files import PathLike, is_regular, read_lines
from unisono.text.languages import language_code

_STEP = 250  # lines
_BLOCK_CHARACTERS = 1_500_000
_BLOCK_LINES = 20_000
_HEADINGS = [
    re.compile(rf"(?:{names})(?:[ _-]?(?:text|sentence|segment))?|(?:sentence|text|lang)[ _]?{number}")
    for number, names in enumerate(["source|src|original", "target|tgt|trg|translation"], 1)
]
_TAG = re.compile(r"[a-z]{2,3}(?:[_-][a-z]{2,4})?")
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


def read_aligned(paths: Sequence[PathLike], encoding: str) -> Iterator[Block]:
    if sum(str(path) == "-" for path in paths) > 1:
        raise UnisonoError("Standard input can be only one of the files.")
    return _in_blocks([read_lines(path, encoding) for path in paths], paths)


def rows_with_text(paths: Sequence[PathLike], encoding: str) -> Iterator[tuple[str, ...]]:
    """The stripped rows that have text in every file."""
    for block in read_aligned(paths, encoding):
        yield from filter(all, zip(*(map(str.strip, lines_of(text)) for text in block), strict=True))


def check_aligned(paths: Sequence[PathLike], encoding: str = "utf-8") -> None:
    """Fail now on a bad file, rather than after hours of work. A pipe cannot be read twice, and is passed over."""
    if all(str(path) != "-" and is_regular(path) for path in paths):
        deque(read_aligned(paths, encoding), 0)


def _in_blocks(sides: Sequence[Iterator[str]], paths: Sequence[PathLike]) -> Iterator[Block]:
    parts: list[list[str]] = []
    done = size = 0
    while any(step := [list(islice(side, _STEP)) for side in sides]):
        if len(set(map(len, step))) > 1:
            counts = [done + len(lines) + sum(1 for _ in side) for lines, side in zip(step, sides, strict=True)]
            sizes = " and ".join(f"{path} has {count:,}" for path, count in zip(paths, counts, strict=True))
            raise UnisonoError(f"The files must have the same number of lines, but {sizes}.")
        parts.append(list(map(text_of, step)))
        done, size = done + len(step[0]), size + sum(map(len, parts[-1]))
        if size > _BLOCK_CHARACTERS or len(parts) * _STEP >= _BLOCK_LINES:
            yield list(map("".join, zip(*parts, strict=True)))
            parts, size = [], 0
    if parts:
        yield list(map("".join, zip(*parts, strict=True)))
    if not done:
        raise UnisonoError(f"{paths[0]} is empty.")


class Table:
    """A TSV with a pair in each row. Every row is a line of the corpus, so that line numbers stay true."""

    def __init__(self, path: PathLike, languages: Sequence[str], columns: tuple[int, int] | None, encoding: str):
        if columns and (min(columns) < 1 or columns[0] == columns[1]):
            raise UnisonoError("--columns takes two different column numbers, counted from 1.")
        self.malformed: list[int] = []  # rows, from 0, as far as they have been read
        self._opened: tuple[int, bool] | None = None  # a row that ends inside quotes, and whether it is short
        self._path, lines = path, read_lines(path, encoding)
        head = list(islice(lines, 1000))
        self._lines = chain(head, lines)
        rows = [cells for line in head if len(cells := line.rstrip("\t").split("\t")) > 1]
        if 2 * len(rows) < sum(bool(line.strip()) for line in head):
            raise UnisonoError(f"{path}: most lines have no tab. Give two files, or one with a tab between the sides.")
        self._all_quoted = all(_QUOTED.fullmatch(cell) for cells in rows for cell in cells)
        self._header, named = _find_header(head, languages)
        width = sorted(map(len, rows))[len(rows) // 2] if rows else 2
        if not (columns or named) and width > 2:
            raise UnisonoError(f"{path} has {width} columns. Name the source's and the target's, as in --columns 1 2.")
        if columns and max(columns) > max(map(len, rows), default=2):
            raise UnisonoError(f"{path} has {width} columns, so --columns cannot name column {max(columns)}.")
        self._columns = (columns[0] - 1, columns[1] - 1) if columns else named or (0, 1)
        self._width = max(width, max(self._columns) + 1)

    def blocks(self) -> Iterator[Block]:
        first, second = tee(map(self._pair, enumerate(self._lines)))
        return _in_blocks([(pair[0] for pair in first), (pair[1] for pair in second)], [self._path] * 2)

    def _pair(self, row: tuple[int, str]) -> Sequence[str]:
        number, line = row
        cells = line.split("\t")
        short = len(cells) <= max(self._columns)
        # A quoted cell with a line break spoils the row where it opens and the row where it closes.
        opened, closes = self._opened, cells[0].endswith('"') and cells[0].count('"') % 2
        if cells[-1].startswith('"') and cells[-1].count('"') % 2:
            self._opened = number, short
        elif len(cells) > 1 or closes:
            self._opened = None
        if opened and closes and (short or opened[1]):
            self.malformed.append(opened[0])
            short = True
        if number <= self._header or short or any(cells[self._width :]):
            if line.strip():
                self.malformed.append(number)
            return line.partition("\t")[::2]
        return [self._unquoted(cells[column]) for column in self._columns]

    def _unquoted(self, cell: str) -> str:
        """Spreadsheets quote a cell and double its quotes. A plain "Hello" is more likely speech, and stays."""
        if cell[:1] == '"' and (self._all_quoted or '""' in cell) and (match := _QUOTED.fullmatch(cell)):
            return match[1].replace('""', '"')
        return cell


def _find_header(lines: Iterable[str], languages: Sequence[str]) -> tuple[int, tuple[int, int] | None]:
    """The row that names both sides, or -1, and their columns. Only title rows may come before it."""
    for number, line in enumerate(lines):
        cells = [cell.strip(' "').lower() for cell in line.split("\t")]
        source, target = (
            [place for place, cell in enumerate(cells) if heading.fullmatch(cell) or _names(cell, language)]
            for heading, language in zip(_HEADINGS, languages, strict=True)
        )
        if source and target and source[0] != target[-1]:
            return number, (source[0], target[-1])
        if sum(map(bool, cells)) > 1:
            break
    return -1, None


def _names(cell: str, language: str) -> bool:
    try:
        return bool(_TAG.fullmatch(cell)) and language_code(cell) == language
    except UnisonoError:
        return False
