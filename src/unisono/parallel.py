"""Ordered, bounded maps over several cores."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # `map`, `forked_map` or a cluster's
_MAX_PROCESSES = 8  # one process reads and screens for them all
WATCHER = "unisono-watcher"  # names a thread that only waits, and so holds no lock that a fork could copy
_work: Callable[[Any], Any]  # set in a worker


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def batched(items: Iterable[Task], size: int) -> Iterator[list[Task]]:
    stream = iter(items)
    while batch := list(islice(stream, size)):
        yield batch


def in_order(futures: Iterable[Future[Outcome]], workers: int) -> Iterator[Outcome]:
    """Their results. Only enough are drawn ahead to keep the workers busy."""
    running: deque[Future[Outcome]] = deque()
    for future in futures:
        running.append(future)
        if len(running) > 3 * workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def forked_map(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> Iterator[Outcome]:
    """Like `map`, in forked processes where forking is safe. For work that holds the GIL too much for threads.

    The first task runs here, so that the workers inherit its compiled code and small jobs start none.
    """
    pending = iter(tasks)
    yield from map(work, islice(pending, 1))
    ahead, workers = list(islice(pending, 2)), min(core_count(), _MAX_PROCESSES)
    alone = sum(thread.name != WATCHER for thread in threading.enumerate()) == 1
    safe = sys.platform == "linux" and alone and not multiprocessing.parent_process()
    if len(ahead) < 2 or workers == 1 or not safe:
        yield from map(work, chain(ahead, pending))
        return
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    try:
        yield from in_order((pool.submit(_run, task) for task in chain(ahead, pending)), workers)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=_die_with_parent, daemon=True).start()


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: Any) -> Any:
    return _work(task)
