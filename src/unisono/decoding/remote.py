"""An ensemble whose searches are shared among a cluster's workers."""

import os
import threading
import weakref
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from unisono.cluster import Cluster
from unisono.decoding.ensemble import Ensemble
from unisono.decoding.legs import Models, read_models
from unisono.decoding.profile import EnsembleProfile
from unisono.decoding.settings import Translation
from unisono.parallel import batched

_FEWEST_LINES = 32  # in a task
_loaded: dict[str, Ensemble] = {}  # in a worker: the latest, by its description
_loading = threading.Lock()


def open_ensemble(models: Models, cluster: str | None = None, **options: Any) -> Ensemble:
    return RemoteEnsemble(models, Cluster(cluster), **options) if cluster else Ensemble(models, **options)


class RemoteEnsemble(Ensemble):
    """The models are loaded here too, so that a wrong one is refused at once."""

    def __init__(self, models: Models, cluster: Cluster, **options: Any) -> None:
        if isinstance(options.get("profile"), str | os.PathLike):
            options["profile"] = EnsembleProfile.load(options["profile"])
        here: dict[str, Any] = options | {"device": "cpu"}
        super().__init__(models, **here)
        names = read_models(models)
        self._cluster, self._arguments = cluster, {"models": names} | options | {"threads": options.get("threads") or 1}
        weakref.finalize(self, cluster.close)
        self.window *= cluster.slots()

    def search(
        self, lines: Iterable[str], on_progress: Callable[[int], object] = lambda _: None, **settings: Any
    ) -> list[list[Translation]]:
        lines, found = list(lines), list[list[Translation]]()
        size = max(_FEWEST_LINES, -(-len(lines) // (2 * self._cluster.slots())))
        work = partial(_search, f"{self.describe()} {self._arguments}", self._arguments, settings)
        for part in self._cluster.map(work, batched(lines, size), neural=True):
            found += part
            on_progress(len(found))
        return found


def _search(key: str, arguments: dict[str, Any], settings: dict[str, Any], lines: list[str]) -> list[list[Translation]]:
    with _loading:
        if key not in _loaded:
            _loaded.clear()
            _loaded[key] = Ensemble(**arguments)
        ensemble = _loaded[key]
    return ensemble.search(lines, **settings)
