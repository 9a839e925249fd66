"""The layout of benchmark data: SET/{dev,test}/{source.txt,reference.txt,systems/NAME.txt[,mqm/NAME.txt]}.

A set's name ends in its target language, as in wmt22-zh-en.
"""

from pathlib import Path
from typing import NamedTuple

from unisono.text.files import read_lines


class Split(NamedTuple):
    systems: dict[str, list[str]]
    source: list[str]
    reference: list[str]
    ratings: dict[str, list[float]]


def read_split(folder: Path) -> Split:
    return Split(
        {path.stem: list(read_lines(path)) for path in sorted(folder.glob("systems/*.txt"))},
        list(read_lines(folder / "source.txt")),
        list(read_lines(folder / "reference.txt")),
        {path.stem: list(map(float, read_lines(path))) for path in sorted(folder.glob("mqm/*.txt"))},
    )
