"""Turn the commands' arguments into what the library takes."""

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, cast

from unisono.errors import UnisonoError

if TYPE_CHECKING:
    from unisono.combining.combiner import Reranker


def open_systems(files: list[str], encoding: str) -> tuple[dict[str, Iterator[list[str]]], list[str]]:
    """Each system's segments by name, read as they are needed, and the files' paths."""
    from unisono.text.systems import name_files, read_system

    paths = name_files(files)
    return {name: read_system(path, encoding) for name, path in paths.items()}, list(paths.values())


def open_lines(path: str | None, encoding: str) -> Iterator[str] | None:
    from unisono.text.files import read_lines

    return None if path is None else read_lines(path, encoding)


def read_references(paths: list[str] | None, encoding: str) -> list[list[str]]:
    from unisono.text.files import read_lines

    return [list(read_lines(path, encoding)) for path in paths or ()]


def parse_weights(weights: str | None) -> list[float] | None:
    try:
        return None if weights is None else list(map(float, weights.split(",")))
    except ValueError:
        raise UnisonoError(f"--weights takes numbers between commas, such as 0.7,0.3, not {weights!r}.") from None


def load_reranker(name: str | None, source_language: str | None, to: str) -> "Reranker | None":
    if name is None:
        return None
    if not name.startswith("python:"):
        from unisono import Ensemble

        return Ensemble([name], source_language=source_language, target_language=to).rerank
    module, _, function = name.removeprefix("python:").partition(":")
    sys.path.append("")  # the user's own module usually lies in the current folder
    try:
        return cast("Reranker", getattr(import_module(module), function))
    except (ImportError, AttributeError, ValueError) as error:
        raise UnisonoError(f"Cannot load {name}: {error}. Write it as python:MODULE:FUNCTION.") from None
