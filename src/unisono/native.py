"""What the compiled loops share: the compiler's settings and the array type."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
_SETTINGS: dict[str, Any] = {"cache": True, "nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    return cast(Function, numba.njit(**_SETTINGS)(function))


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that they vectorise. Infinities keep their meaning."""
    return cast(Function, numba.njit(**_SETTINGS, fastmath={"reassoc", "contract", "nsz", "arcp"})(function))


def inlined(function: Function) -> Function:
    """A piece of a kernel, compiled into each caller so that the caller's constants reach it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


class _FirstCompile(event.Listener):
    """Explains the pause of a first run."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("unisono"):
            self.announced = True
            logging.getLogger("unisono").info("Compiling for this CPU. This takes some seconds, once.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _FirstCompile())
