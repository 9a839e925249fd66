"""Run sentences in batches of similar length, a whole batch on each thread."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

import torch

from unisono.errors import UnisonoError

Outcome = TypeVar("Outcome")


def plan_batches(
    lengths: Sequence[int], max_tokens: int, max_sentences: int, workers: int
) -> list[list[int]]:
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

    def __init__(self, threads: int, on_cpu: bool) -> None:
        self._threads, self.count = threads, threads if on_cpu else 1
        self._pool = ThreadPoolExecutor(self.count, "unisono")

    def run(
        self,
        work: Callable[[list[int]], Sequence[Outcome]],
        batches: Sequence[list[int]],
        on_done: Callable[[int], object] = lambda _: None,
    ) -> list[Outcome]:
        """The outcomes in order of place. With fewer batches than threads, each batch uses several."""
        threads = max(1, self._threads // min(self.count, len(batches) or 1))
        running = {self._pool.submit(_run_batch, work, batch, threads): batch for batch in batches}
        outcomes: dict[int, Outcome] = {}
        try:
            for future in as_completed(running):
                outcomes.update(zip(running[future], future.result(), strict=True))
                on_done(len(running[future]))
        finally:
            for future in running:
                future.cancel()
        return [outcomes[place] for place in sorted(outcomes)]


def _run_batch(
    work: Callable[[list[int]], Sequence[Outcome]], batch: list[int], threads: int
) -> Sequence[Outcome]:
    """A batch that does not fit in memory is halved."""
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    try:
        with torch.inference_mode():
            return work(batch)
    except (MemoryError, RuntimeError) as error:
        if not (isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error)):
            raise
    if len(batch) == 1:
        raise UnisonoError(
            "One sentence does not fit in memory. Use a smaller beam, or fewer models or threads."
        )
    middle = len(batch) // 2
    return [*_run_batch(work, batch[:middle], threads), *_run_batch(work, batch[middle:], threads)]
