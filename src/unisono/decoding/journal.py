"""Translate a stream of lines a window at a time, and keep finished windows so that a killed job resumes."""

import hashlib
import json
import logging
import queue
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from unisono.decoding.settings import Translation
from unisono.errors import UnisonoError
from unisono.text.claims import locking
from unisono.text.files import PathLike

WINDOW = 2000  # lines that are sorted by length together
_PATIENCE = 0.1  # seconds
Translate = Callable[[Sequence[str]], list[list[Translation]]]


def arriving_windows(lines: Iterable[str]) -> Iterator[list[str]]:
    """Windows from a pipe or a terminal. One closes when the writer pauses, who may be waiting for the answer."""
    arrived: queue.Queue[str | Exception | None] = queue.Queue(WINDOW)

    def read() -> None:
        try:
            for line in lines:
                arrived.put(line)
            arrived.put(None)
        except Exception as error:
            arrived.put(error)

    threading.Thread(target=read, daemon=True).start()
    window: list[str] = []
    while True:
        try:
            item = arrived.get(timeout=_PATIENCE if window else None)
        except queue.Empty:
            yield window
            window = []
            continue
        if not isinstance(item, str):
            break
        window.append(item)
        if len(window) == WINDOW:
            yield window
            window = []
    if window:
        yield window
    if item:
        raise item


@contextmanager
def resumable(translate: Translate, output: PathLike, settings: str) -> Iterator[Translate]:
    """`translate`, with its results kept in OUTPUT.partial until the block succeeds.

    A kept line is used again only for the same place, source text and `settings`.
    """
    path = Path(f"{output}.partial")
    with locking(Path(f"{path}.lock"), output):
        try:
            with path.open("a+b") as file:
                file.seek(0)
                if not _MARK.startswith(file.read(len(_MARK))):
                    raise UnisonoError(f"{path} is in the way, and Unisono did not write it. Move it.")
                file.seek(0)
                yield _Journal(file, translate, settings).translate
            path.unlink()
        finally:
            if path.exists() and not path.stat().st_size:
                path.unlink()


_MARK = b'{"unisono": "'


class _Journal:
    def __init__(self, file: IO[bytes], translate: Translate, settings: str) -> None:
        self._file, self._translate, self._settings, self._replaying = file, translate, settings, True

    def _key(self, line: str) -> str:
        return hashlib.blake2b(f"{self._settings}\n{line}".encode(), digest_size=8).hexdigest()

    def _replay(self, line: str) -> list[Translation] | None:
        start, entry = self._file.tell(), self._file.readline()
        if entry.startswith(_MARK + self._key(line).encode()) and entry.endswith(b"}\n"):
            return [Translation(*own) for own in json.loads(entry)["translations"]]
        if start:
            logging.getLogger("unisono").info("Resuming after the lines that an earlier run finished.")
        self._file.truncate(start)
        self._replaying = False
        return None

    def translate(self, lines: Sequence[str]) -> list[list[Translation]]:
        results: list[list[Translation]] = []
        while self._replaying and len(results) < len(lines):
            if kept := self._replay(lines[len(results)]):
                results.append(kept)
        rest = lines[len(results) :]
        for line, found in zip(rest, self._translate(rest), strict=True):
            self._file.write(json.dumps({"unisono": self._key(line), "translations": found}).encode() + b"\n")
            results.append(found)
        self._file.flush()
        return results
