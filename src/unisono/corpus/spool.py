"""A corpus copied to a scratch file in blocks, so that even a pipe can be read often and by many processes."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from typing import IO, Any

import numpy as np

from unisono.native import Array
from unisono.text.files import DRAFT

Block = Sequence[str]  # for each side, lines that each end in LF
Progress = Callable[[str, int], None]  # what is being done, and to how many lines so far


def lines_of(text: str) -> list[str]:
    return text.split("\n")[:-1]


def text_of(lines: Iterable[str]) -> str:
    return "\n".join([*lines, ""])


def block_of(pairs: Sequence[tuple[str, str]]) -> Block:
    return [text_of(pair[side] for pair in pairs) for side in (0, 1)]


def no_progress(action: str, done: int) -> None:
    pass


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._offsets: list[list[int]] = []  # [blocks, sides + 1]
        self.rows: list[slice] = []  # [blocks]
        self.lines = self.bytes = 0

    def __getstate__(self) -> dict[str, Any]:
        """A cluster's worker opens the file by its name."""
        return self.__dict__ | {"_file": getattr(self._file, "name", self._file)}

    def append(self, block: Block) -> None:
        offsets = [self.bytes]
        for text in block:
            offsets.append(offsets[-1] + self._file.write(text.encode()))
        self._file.flush()
        self._offsets.append(offsets)
        self.rows.append(slice(self.lines, self.lines + block[0].count("\n")))
        self.lines, self.bytes = self.rows[-1].stop, offsets[-1]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: int) -> Block:
        first, *ends = self._offsets[index]
        # Mapped, not read, because forked processes share the file's position.
        data = np.memmap(self._file, np.uint8, "r", first, (ends[-1] - first,))
        return [part.tobytes().decode() for part in np.split(data, np.array(ends[:-1], int) - first)]

    def take(self, wanted: Array) -> Iterator[Block]:
        """The lines with these rising numbers, block by block."""
        for index, rows in enumerate(self.rows):
            start, stop = np.searchsorted(wanted, [rows.start, rows.stop])
            if places := (wanted[start:stop] - rows.start).tolist():
                yield [text_of(map(lines_of(text).__getitem__, places)) for text in self[index]]

    def sample(self, most_lines: int, most_bytes: int) -> Block:
        """About that much of the text, drawn at random, and the same each time."""
        count = min(self.lines, most_lines, max(1, self.lines * most_bytes // self.bytes))
        chosen = np.sort(np.random.default_rng(0).choice(self.lines, count, replace=False))
        return ["".join(texts) for texts in zip(*self.take(chosen), strict=True)]


@contextmanager
def spooled(
    blocks: Iterable[Block], near: Path | None, progress: Progress = no_progress, named: bool = False
) -> Iterator[Spool]:
    """The scratch file lies on the disk of `near`, which must hold the output anyway, and never outlives us.

    One that is `named`, for a cluster's sake, stays behind if we are killed.
    """
    folder = near and next(path for path in (near, *near.absolute().parents) if path.is_dir())
    with (tempfile.NamedTemporaryFile if named else tempfile.TemporaryFile)(dir=folder, prefix=DRAFT) as file:
        spool = Spool(file)
        for block in blocks:
            spool.append(block)
            progress("Reading", spool.lines)
        yield spool


def row_keys(sides: Sequence[list[str]]) -> tuple[Array, Array]:
    """[rows] a hash that equal rows share, and whether each side has text."""
    rows = [list(map(str.strip, row)) for row in zip(*sides, strict=True)]
    keys = b"".join(blake2b("\n".join(row).encode(), digest_size=8).digest() for row in rows)
    return np.frombuffer(keys, np.int64), np.array(list(map(all, rows)))
