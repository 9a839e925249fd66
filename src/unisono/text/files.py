"""The one reader and the one writer of text files."""

import hashlib
import os
import secrets
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TypeVar

import webencodings
from xopen import xopen

from unisono.errors import UnisonoError

PathLike = str | os.PathLike[str]
Item = TypeVar("Item")
MAX_LINE_LENGTH, MAX_SETTINGS_BYTES = 1_000_000, 256 << 20
DRAFT = ".unisono-"  # begins the name of whatever is not yet whole


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[str]:
    """Yield the lines of a file, a pipe or `-`, plain or compressed. Only LF ends a line."""
    if webencodings.lookup(encoding) is None:
        raise UnisonoError(f"Unknown encoding {encoding!r}. Try utf-8, utf-16le, gbk, shift_jis or latin1.")
    done, rest = 0, ""
    try:
        chunks, _ = webencodings.iter_decode(_read_bytes(path), encoding, errors="strict")
        for chunk in chunks:
            *lines, rest = (rest + chunk).split("\n")
            for line in lines:
                done += 1
                yield _checked(line, path, done)
            _checked(rest, path, done + 1)
    except UnicodeDecodeError as error:
        number = done + 1 + error.object[: error.start].count(b"\n")
        raise UnisonoError(
            f"{path}, line {number}: this is not {encoding} text. "
            "Name the file's encoding with --encoding (such as gbk or latin1), or save it as UTF-8."
        ) from None
    if not done and "\r" in rest.rstrip("\r"):
        raise UnisonoError(f"{path}: its lines end in CR alone. Save it with LF or CRLF line ends.")
    if rest:
        yield rest.rstrip("\r")


def _read_bytes(path: PathLike) -> Iterator[bytes]:
    try:
        with xopen(path, "rb", threads=0) as file:
            # read1 returns what a pipe has now, so that a slow writer is answered line by line.
            while chunk := file.read1(1 << 16):  # type: ignore[attr-defined]
                yield chunk
    except (OSError, EOFError, zlib.error) as error:
        raise UnisonoError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _checked(line: str, path: PathLike, number: int) -> str:
    if len(line) > MAX_LINE_LENGTH:
        raise UnisonoError(f"{path}, line {number}: over {MAX_LINE_LENGTH:,} characters. Put one segment on each line.")
    if number == 1 and "\0" in line:
        raise UnisonoError(f"{path}, line 1: holds NUL characters. If it is UTF-16 text, pass --encoding utf-16le.")
    return line.rstrip("\r")


def digest(path: PathLike) -> str:
    """Changes when a file's content does."""
    hasher = hashlib.sha256()
    for chunk in _read_bytes(path):
        hasher.update(chunk)
    return hasher.hexdigest()[:32]


def read_text(path: PathLike) -> str:
    """A whole file of settings."""
    content = bytearray()
    for chunk in _read_bytes(path):
        content += chunk
        if len(content) > MAX_SETTINGS_BYTES:
            raise UnisonoError(f"{path} is too large for a file of settings: over {MAX_SETTINGS_BYTES >> 20} MB.")
    try:
        return str(webencodings.decode(bytes(content), "utf-8", errors="strict")[0])
    except UnicodeDecodeError:
        raise UnisonoError(f"{path} is not UTF-8 text.") from None


def as_paths(paths: Iterable[Item] | PathLike) -> list[Item | PathLike]:
    """One path is a list of one, and never a list of its letters."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def is_regular(path: PathLike) -> bool:
    """Whether `path` is an ordinary file or none yet, rather than a pipe, a device or a folder."""
    return Path(path).is_file() or not Path(path).exists()


def one_line(text: str) -> str:
    """`text` without the line feeds that would shift every later segment of a file."""
    return text.replace("\r\n", " ").replace("\n", " ")


@contextmanager
def write_whole(path: PathLike | None, locked: bool = False) -> Iterator[IO[str]]:
    """Write UTF-8 text that appears whole or not at all. `None` or `-` is standard output.

    A caller that has `locked` the path gets the same draft each time, so that killed runs leave no pile of them.
    """
    if path is None or str(path) == "-":
        with _spooled_to(sys.stdout) as file:
            yield file
    elif not is_regular(path):  # a pipe or a device must not be replaced
        with Path(path).open("w", encoding="utf-8", newline="\n") as device, _spooled_to(device) as file:
            yield file
    else:
        with replacing(path, locked) as draft, xopen(draft, "wt", newline="\n", threads=0) as file:
            yield file


def write_lines(path: PathLike | None, lines: Iterable[str]) -> None:
    with write_whole(path) as file:
        file.writelines(line + "\n" for line in lines)


def copy_whole(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        shutil.copyfile(source, draft)


@contextmanager
def _spooled_to(stream: IO[str]) -> Iterator[IO[str]]:
    with tempfile.SpooledTemporaryFile(1 << 24, "w+", encoding="utf-8", newline="\n") as file:
        yield file
        file.seek(0)
        shutil.copyfileobj(file, stream)


@contextmanager
def replacing(path: PathLike, locked: bool = False) -> Iterator[Path]:
    """Yield a draft beside `path` that takes its place if the block succeeds."""
    target = Path(path).resolve()
    mark = zlib.crc32(os.fsencode(target.name)) if locked else secrets.token_hex(6)
    draft = target.with_name(f"{DRAFT}{mark}{target.suffix}")  # the suffix picks the codec
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=locked)
    except OSError as error:
        raise UnisonoError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("ab") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """Yield a draft folder that becomes `path` if the block succeeds. Nothing that exists is replaced."""
    target = Path(path).resolve()
    if target.exists() and not (target.is_dir() and all(own.name.startswith(DRAFT) for own in target.iterdir())):
        raise UnisonoError(f"{path} exists already. Choose another path, or remove it.")
    # An empty folder may be a mount point or somebody's current folder, so it is filled rather than replaced.
    draft = (target if target.exists() else target.parent) / f"{DRAFT}{secrets.token_hex(6)}"
    try:
        draft.mkdir(parents=True)
    except OSError as error:
        raise UnisonoError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        yield draft
        if draft.parent != target:
            draft.replace(target)
        elif any(not own.name.startswith(DRAFT) for own in target.iterdir()):
            raise UnisonoError(f"Another run is writing {path}. Wait for it, or choose another path.")
        else:
            for own in sorted(draft.iterdir(), key=lambda own: own.suffix == ".json"):  # settings mark it as whole
                own.rename(target / own.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
