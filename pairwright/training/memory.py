"""Reusing memory, and running out of it."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from pairwright.core.errors import InputError, first_line

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGEST_HEAP_BLOCK = 32 << 20
# Only CUDA has an exception class of its own. These are the messages of CUDA, MPS and the CPU.
_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


@contextmanager
def enough_memory(doing: str, advice: str = "Choose a smaller model.") -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not any(words in str(error) for words in _OUT_OF_MEMORY):
            raise
        raise InputError(
            f"Out of memory while {doing}. {advice} Other programs may also be using the memory. "
            f"Cause: {first_line(error)[:200]}"
        ) from error


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """Each step frees and allocates the same large tensors, which glibc would request from the OS again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, _LARGEST_HEAP_BLOCK)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_TRIM_THRESHOLD, 2 * _LARGEST_HEAP_BLOCK)  # Where glibc's own tuning ends up.
        libc.malloc_trim(0)
