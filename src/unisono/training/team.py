"""The processes of one run: one alone, or those that torchrun started."""

import atexit
import os
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from unisono.errors import UnisonoError
from unisono.models.placement import parse_devices
from unisono.parallel import core_count

Outcome = TypeVar("Outcome")


class Team:
    def __init__(self, device: str, threads: int | None) -> None:
        self.size, self.rank = int(os.environ.get("WORLD_SIZE", 1)), int(os.environ.get("RANK", 0))
        devices = parse_devices(device)
        devices = parse_devices("auto") if devices == [torch.device("cuda")] else devices  # one for each process
        self.device = devices[int(os.environ.get("LOCAL_RANK", 0)) % len(devices)]
        self.threads = threads or max(1, core_count() // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        if self.threads < 1:
            raise UnisonoError("threads must be at least 1.")
        if self.size > 1 and not distributed.is_initialized():
            if self.device.type == "cuda":
                torch.cuda.set_device(self.device.index or 0)
            # The others wait while the first prepares the data, which can take hours.
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo", timeout=timedelta(days=1))
            atexit.register(distributed.destroy_process_group)

    def by_first(self, work: Callable[[], Outcome]) -> Outcome:
        """Only the first process does the work. All get its outcome, or its refusal."""
        if self.size == 1:
            return work()
        box: list[Any] = [None]
        if not self.rank:
            try:
                box = [work()]
            except UnisonoError as error:
                box = [error]
        distributed.broadcast_object_list(box)
        if isinstance(box[0], UnisonoError):
            raise box[0]
        return box[0]  # type: ignore[no-any-return]

    def total(self, values: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            distributed.all_reduce(values := values.to(self.device))
        return values
