"""Keep a command from replacing what is not its own: an input, a stranger's file, or another run's work."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from unisono.errors import UnisonoError
from unisono.text.files import DRAFT, PathLike

LOCK = f"{DRAFT}lock"  # in an output folder


def refuse_overwriting(inputs: Iterable[PathLike | None], outputs: Iterable[PathLike | None]) -> None:
    """Stop before an output replaces an input or another output."""
    taken = {Path(path).resolve() for path in inputs if path and Path(path).is_file()}
    for path in outputs:
        if not path or str(path) == "-" or Path(path).is_char_device():
            continue
        if Path(path).resolve() in taken:
            raise UnisonoError(f"{path} is already an input or output of this command. Choose another path.")
        taken.add(Path(path).resolve())


def refuse_file(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise UnisonoError(f"{folder} is a file. The output must be a folder.")


def refuse_strangers(folder: Path, names: Iterable[str], ours: Collection[str], command: str) -> None:
    """Of the files `names` in `folder`, only those that an earlier run recorded as `ours` may exist."""
    refuse_file(folder)
    for name in names:
        if name not in ours and (folder / name).exists():
            raise UnisonoError(f"{folder / name} exists, and `{command}` did not write it. Choose another folder.")


@contextmanager
def locking(lock_file: Path, output: PathLike, wait: bool = False) -> Iterator[None]:
    """Keep a second run away from `output`. The lock goes with its process, however that ends."""
    from filelock import FileLock, Timeout

    lock_file.parent.mkdir(parents=True, exist_ok=True)
    while True:
        try:
            with lock_file.open("a") as before, FileLock(lock_file, blocking=wait):
                if not os.fstat(before.fileno()).st_nlink:  # its last holder removed it while we waited
                    continue
                try:
                    yield
                finally:
                    with suppress(OSError):
                        lock_file.unlink()
                return
        except Timeout:
            raise UnisonoError(f"Another run is writing {output}. Wait for it, or choose another path.") from None
