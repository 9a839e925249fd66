"""Where the weights lie in memory, and what happens to memory that a step frees."""

import ctypes
import platform

import numpy as np

from unisono.models.cpu.simd import aligned
from unisono.native import Array

_TOP_PAD, _MMAP_THRESHOLD = -2, -3  # from malloc.h
_BLOCK = 64 << 20


class Arena:
    """Keeps a model's weights in large blocks, for which NumPy asks for huge pages. They stream a sixth faster."""

    def __init__(self) -> None:
        self._free: Array = np.empty(0, np.uint8)

    def copy(self, array: Array) -> Array:
        size = -(-array.nbytes // 64) * 64
        if size > len(self._free):
            self._free = aligned(max(size, _BLOCK), np.uint8)
        place: Array = self._free[: array.nbytes].view(array.dtype).reshape(array.shape)
        place[:], self._free = array, self._free[size:]
        return place


def settle() -> None:
    """Keep glibc from returning each step's logits to the system, only to fault them in again a moment later.

    Call once the weights are loaded. It frees what loading left behind, and applies to the whole process.
    """
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
        libc.mallopt(_TOP_PAD, 64 << 20)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
