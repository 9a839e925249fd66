"""Steps, and the record of those that are done.

A step's folder is named by a hash of its settings and of the content of its inputs. A stamp beside the folder,
written last, lists what the step left there. Without a stamp that still fits, the step is not done.
"""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from unisono.errors import UnisonoError
from unisono.text.files import DRAFT, digest
from unisono.text.stored import Stored


@dataclass(frozen=True)
class Made:
    """Another step's folder, or a file in it."""

    step: str
    file: str = ""


@dataclass(frozen=True)
class Step:
    name: str
    action: str  # a function in `actions`
    arguments: Mapping[str, Any]  # JSON, but for `Made` and for the `Path` of a user's file or folder

    def needs(self) -> set[str]:
        found: set[str] = set()
        self.spelled(lambda value: found.add(value.step) if isinstance(value, Made) else None)
        return found

    def spelled(self, spell: Callable[[Made | Path], Any]) -> str:
        return json.dumps(self.arguments, default=spell)


class Stamp(Stored):
    files: dict[str, tuple[int, int, str]]  # size, time and digest

    @classmethod
    def of(cls, folder: Path) -> "Stamp":
        files = (file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith(DRAFT))
        return cls(files={file.relative_to(folder).as_posix(): (*_marks(file), digest(file)) for file in files})

    def fits(self, folder: Path) -> bool:
        """A file whose time has changed, as in a copy, is read again."""
        found = ((folder / name, own) for name, own in self.files.items())
        return all(file.is_file() and (_marks(file) == own[:2] or digest(file) == own[2]) for file, own in found)

    def content(self, file: str = "") -> str:
        return self.files[file][2] if file else _hashed([(name, own[2]) for name, own in self.files.items()])


def _marks(file: Path) -> tuple[int, int]:
    return file.stat().st_size, file.stat().st_mtime_ns


def _hashed(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]


def stamp_path(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.json")


def read_stamp(folder: Path) -> Stamp | None:
    """None unless the step is done and its files are whole."""
    try:
        stamp = Stamp.load(stamp_path(folder))
    except UnisonoError:
        return None
    return stamp if stamp.fits(folder) else None


class Ledger:
    """The steps that are known to be done, from which follow the folders of those that need them."""

    def __init__(self, root: Path) -> None:
        self._root, self.done = root, dict[str, tuple[Path, Stamp]]()
        self._given = cache(lambda path: Stamp.of(path).content() if path.is_dir() else digest(path))

    def folder(self, step: Step) -> Path:
        def content(value: Made | Path) -> str:
            return self.done[value.step][1].content(value.file) if isinstance(value, Made) else self._given(value)

        key = _hashed([version("unisono"), step.action, step.spelled(content)])
        return self._root / f"{step.name.rpartition('/')[2]}@{key}"

    def arguments(self, step: Step) -> str:
        return step.spelled(
            lambda value: str(self.done[value.step][0] / value.file if isinstance(value, Made) else value)
        )

    def check_off(self, step: Step, folder: Path | None = None) -> bool:
        """Whether it is done."""
        if step.needs() <= self.done.keys() and (stamp := read_stamp(found := folder or self.folder(step))):
            self.done[step.name] = found, stamp
        return step.name in self.done
