"""Join real and synthetic pairs into one corpus without duplicates."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import numpy as np

from unisono.corpus.spool import Block, lines_of, row_keys, spooled, text_of
from unisono.text.files import write_whole


def write_mix(
    real: Iterable[Block], synthetic: Iterable[Block], prefix: str, alone: Sequence[Path], mixed: Sequence[Path]
) -> tuple[int, int]:
    """Write the new synthetic pairs to `alone`, and after the real ones to `mixed`, if that names files.

    Synthetic sources get the `prefix`. Returns how many real and synthetic pairs are left.
    """
    real_lines = 0

    def counted() -> Iterator[Block]:
        nonlocal real_lines
        for block in real:
            real_lines += block[0].count("\n")
            yield block

    with spooled(chain(counted(), synthetic), alone[0].parent) as spool, ExitStack() as stack:
        keys, whole = np.empty(spool.lines, np.int64), np.empty(spool.lines, bool)
        for index, rows in enumerate(spool.rows):
            keys[rows], whole[rows] = row_keys(list(map(lines_of, spool[index])))
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        kept = firsts[whole[firsts]]
        old, new = np.split(kept, [np.searchsorted(kept, real_lines)])
        files = [stack.enter_context(write_whole(path)) for path in (*alone, *mixed)]
        for block in spool.take(old):
            for file, text in zip(files[2:], block, strict=True):
                file.write(text)
        for source, target in spool.take(new):
            tagged = text_of(prefix + line for line in lines_of(source))
            for file, text in zip(files, [tagged, target] * 2, strict=False):
                file.write(text)
    return len(old), len(new)
