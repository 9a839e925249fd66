"""Run sentences in batches of similar length, a whole batch on each thread."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

import torch

from unisono.errors import UnisonoError

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_spare = threading.local()


def plan_batches(lengths: Sequence[int], max_tokens: int, max_sentences: int, workers: int) -> list[list[int]]:
    """Places in `lengths`, longest first so that the threads finish together."""
    order = sorted(range(len(lengths)), key=lambda place: -lengths[place])
    shares = [max(length / max_tokens, 1 / max_sentences) for length in lengths]  # of one batch
    # Batches are evened out to a whole number for each worker.
    count = math.ceil(sum(shares) / workers - 1e-9) * workers
    batches: list[list[int]] = [[] for _ in range(count)]
    filled, size = 0.0, sum(shares) / max(count, 1)
    for place in order:
        batches[min(int((filled + shares[place] / 2) / size), count - 1)].append(place)
        filled += shares[place]
    return [batch for batch in batches if batch]


class Workers:
    """Threads that live as long as the ensemble, since oneDNN keeps generated code for each."""

    def __init__(self, threads: int, on_cpu: bool, split_products: bool) -> None:
        """With fewer batches than threads, the spare ones take members, or with `split_products` parts of a product."""
        self._threads, self._split_products, self.count = threads, split_products, threads if on_cpu else 1
        self._pool = ThreadPoolExecutor(self.count, "unisono")
        self._helpers = ThreadPoolExecutor(threads, "unisono-helper")

    def run(
        self,
        work: Callable[[list[int]], Sequence[Outcome]],
        batches: Sequence[list[int]],
        on_done: Callable[[int], object] = lambda _: None,
    ) -> list[Outcome]:
        """The outcomes in order of place."""
        threads = max(1, self._threads // min(self.count, len(batches) or 1))
        running = {self._pool.submit(self._run_batch, work, batch, threads): batch for batch in batches}
        outcomes: dict[int, Outcome] = {}
        try:
            for future in as_completed(running):
                outcomes.update(zip(running[future], future.result(), strict=True))
                on_done(len(outcomes))
        finally:
            for future in running:
                future.cancel()
        return [outcomes[place] for place in sorted(outcomes)]

    def _run_batch(
        self, work: Callable[[list[int]], Sequence[Outcome]], batch: list[int], threads: int
    ) -> Sequence[Outcome]:
        """A batch that does not fit in memory is halved."""
        _spare.helpers, _spare.count = self._helpers, 0 if self._split_products else threads - 1
        try:
            return _on_threads(threads if self._split_products else 1, work, batch)
        except (MemoryError, RuntimeError) as error:
            if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)):
                raise
        if len(batch) == 1:
            raise UnisonoError("One sentence does not fit in memory. Use a smaller beam, or fewer models or threads.")
        halves = batch[: len(batch) // 2], batch[len(batch) // 2 :]
        return [outcome for half in halves for outcome in self._run_batch(work, half, threads)]


def _on_threads(threads: int, work: Callable[[Task], Outcome], task: Task) -> Outcome:
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    with torch.inference_mode():
        return work(task)


def side_by_side(work: Callable[[int], Outcome], count: int) -> list[Outcome]:
    """`work` for each number below `count`, shared with the threads that the running batch has to spare."""
    spare = min(getattr(_spare, "count", 0), count - 1)
    if not spare:
        return list(map(work, range(count)))
    places, outcomes = iter(range(count)), {}

    def take_turns(_: None) -> None:
        for place in places:
            outcomes[place] = work(place)

    helping = [_spare.helpers.submit(_on_threads, 1, take_turns, None) for _ in range(spare)]
    take_turns(None)
    for future in helping:
        future.result()
    return [outcomes[place] for place in range(count)]
