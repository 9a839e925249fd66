"""Where steps run: on this machine's cores or GPUs, or on a cluster."""

import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from functools import cached_property
from importlib.metadata import version
from typing import Protocol

from unisono.cluster import Cluster
from unisono.parallel import core_count
from unisono.recipes.process import Job, run_job

_NEURAL = ("train", "translate", "tune", "synthesize")


class Workers(Protocol):
    def start(self, job: Job, waiting: int) -> Future[int] | None:
        """None if there is no room now. `waiting` counts the jobs that could start, this one too."""


class LocalWorkers:
    def __init__(self, cores: int | None) -> None:
        self._cores, self._running = cores or core_count(), dict[Future[int], Job]()

    @cached_property
    def _gpus(self) -> list[str]:
        """Asked of another process, so that this one never holds PyTorch or a GPU."""
        if version("torch").endswith("+cpu"):  # spares two seconds
            return []
        count = "import gc, torch; print(torch.cuda.device_count()); gc.freeze()"
        found = int(subprocess.run([sys.executable, "-P", "-c", count], capture_output=True).stdout or 0)
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        return (visible.split(",") if visible else list(map(str, range(found))))[:found]

    def start(self, job: Job, waiting: int) -> Future[int] | None:
        self._running = {future: own for future, own in self._running.items() if not future.done()}
        cores = self._cores - sum(own.threads for own in self._running.values())
        needs_gpu = job.action in _NEURAL and bool(self._gpus)
        taken = {own.gpu for own in self._running.values()}
        gpus = [gpu for gpu in self._gpus if gpu not in taken] if needs_gpu else []
        if cores < 1 or (needs_gpu and not gpus):
            return None
        job = job._replace(
            threads=max(1, cores // (len(gpus) if needs_gpu else waiting)), gpu=gpus[0] if needs_gpu else ""
        )
        future: Future[int] = Future()

        def work() -> None:
            try:
                future.set_result(run_job(job))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=work, daemon=True).start()  # a pool's threads would make Ctrl-C wait for the steps
        self._running[future] = job
        return future


class ClusterWorkers:
    """A step takes one of a worker's threads."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def start(self, job: Job, waiting: int) -> Future[int] | None:
        return self._cluster.submit(run_job, job, neural=job.action in _NEURAL)
