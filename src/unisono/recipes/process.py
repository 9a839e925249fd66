"""Run a step in a process of its own, so that no failure, leak or device setting reaches another."""

import gc
import json
import logging
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path
from typing import NamedTuple

from unisono.errors import UnisonoError
from unisono.parallel import WATCHER
from unisono.recipes.steps import Stamp, read_stamp, stamp_path
from unisono.text.claims import locking

_RESUMABLE = ("train", "synthesize")


class Job(NamedTuple):
    action: str
    folder: str
    arguments: str  # JSON
    threads: int = 1
    gpu: str | None = None  # None leaves the choice to the worker's environment


def log_path(folder: Path | str) -> Path:
    return Path(f"{folder}.log")


def last_words(folder: Path | str) -> str:
    """The last line of a step's log."""
    try:
        with log_path(folder).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2000))
            return file.read().decode(errors="replace").strip().rpartition("\n")[2]
    except FileNotFoundError:
        return ""


def run_job(job: Job) -> int:
    """Returns the exit status. The process ends when we do, however we end, as its input then closes."""
    if not Path(job.folder).parent.is_dir():
        raise UnisonoError(f"A worker cannot see {Path(job.folder).parent}. The cluster must share a file system.")
    environment = os.environ | {"OMP_NUM_THREADS": str(job.threads), "OPENBLAS_NUM_THREADS": "1"}
    environment |= {} if job.gpu is None else {"CUDA_VISIBLE_DEVICES": job.gpu}
    with (
        log_path(job.folder).open("ab") as log,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment
        ) as process,
    ):
        assert process.stdin
        process.stdin.write(json.dumps(job).encode() + b"\n")
        process.stdin.flush()
        return process.wait()


def work(job: Job) -> None:
    from unisono.recipes import actions

    folder = Path(job.folder)
    with locking(Path(f"{folder}.lock"), folder, wait=True):  # an earlier try may still be ending
        if read_stamp(folder):
            return
        if job.action not in _RESUMABLE or stamp_path(folder).exists():
            shutil.rmtree(folder, ignore_errors=True)
            stamp_path(folder).unlink(missing_ok=True)
        getattr(actions, job.action)(folder, job.threads, **json.loads(job.arguments))
        Stamp.of(folder).save(stamp_path(folder))


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    given = Job(*json.loads(sys.stdin.buffer.readline()))
    threading.Thread(target=_end_with_parent, daemon=True, name=WATCHER).start()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("unisono").setLevel(logging.INFO)
    try:
        work(given)
    except (UnisonoError, OSError) as error:
        sys.exit(str(error))
    gc.freeze()  # spares the interpreter a last sweep
