"""What the compiled loops share: the compiler's settings, the array type and the core count."""

import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that they vectorise. Infinities keep their meaning."""
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    return cast(
        Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=fastmath)(function)
    )


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
