"""What the compiled loops share: the compiler's settings and the array type."""

import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])
_SETTINGS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the GIL while running."""
    return _compiled(function)


def vector_kernel(function: Function) -> Function:
    """A `kernel` whose sums may be reordered, so that they vectorise. Infinities keep their meaning."""
    return _compiled(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def _compiled(function: Function, **settings: Any) -> Function:
    # Numba's cache watches only a kernel's own file, and outlives an upgrade. It is filed under this name.
    function.__qualname__ += f"_{_stamp(function.__module__):x}"
    try:
        return cast(Function, numba.njit(cache=True, **_SETTINGS, **settings)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return cast(Function, numba.njit(**_SETTINGS, **settings)(function))


@cache
def _stamp(module: str) -> int:
    """Changes with the source of a module, and of those of ours that it imports."""
    namespace = vars(sys.modules[module])
    homes = {
        str(getattr(own, "__name__" if isinstance(own, ModuleType) else "__module__", "")) for own in namespace.values()
    }
    stamps = [_stamp(home) for home in sorted(homes - {module}) if home.startswith("unisono.")]
    return zlib.crc32(Path(namespace["__file__"]).read_bytes() + repr(stamps).encode())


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
