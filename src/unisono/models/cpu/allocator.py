"""Keep glibc from returning each step's logits to the system, only to fault them in again a moment later."""

import ctypes
import platform

_TOP_PAD, _MMAP_THRESHOLD = -2, -3  # from malloc.h


def settle() -> None:
    """Call once the weights are loaded. It frees what loading left behind, and applies to the whole process."""
    if platform.system() == "Linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
        libc.mallopt(_TOP_PAD, 64 << 20)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)
