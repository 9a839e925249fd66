"""Reach the workers of a Dask scheduler. They must see the same files as we do, under the same paths."""

import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from typing import Any, TypeVar

from unisono.errors import UnisonoError, require_extra
from unisono.parallel import in_order

Outcome = TypeVar("Outcome")


class Cluster:
    def __init__(self, address: str) -> None:
        require_extra("cluster", "--cluster")
        from distributed import Client

        try:
            self._client: Any = Client(address, set_as_default=False, timeout=20)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UnisonoError(f"No Dask scheduler answers at {address}: {error}") from None

    def _workers(self) -> list[dict[str, Any]]:
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    def slots(self) -> int:
        """How many tasks can run at once, as of now."""
        return max(1, sum(worker["nthreads"] for worker in self._workers()))

    def submit(self, work: Callable[..., Outcome], *arguments: Any, neural: bool = False) -> Future[Outcome]:
        """Dask runs the work again if its worker dies. A `neural` task takes a GPU, if any worker offers one."""
        gpu = neural and any(worker["resources"].get("GPU") for worker in self._workers())
        executor = self._client.get_executor(pure=False, resources={"GPU": 1} if gpu else None)
        return executor.submit(work, *arguments)  # type: ignore[no-any-return]

    def map(self, work: Callable[[Any], Outcome], tasks: Iterable[Any], neural: bool = False) -> Iterator[Outcome]:
        """Like `map`. The work, which may hold much data, travels to each worker once."""
        shared = self._client.scatter([work], broadcast=True, hash=False)[0]
        return in_order((self.submit(operator.call, shared, task, neural=neural) for task in tasks), self.slots())

    def close(self) -> None:
        self._client.close()
