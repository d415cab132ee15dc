"""How glibc's allocator treats freed memory. Other C libraries are left alone."""

import ctypes
import platform

from app.settings import MEGABYTE

# From malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
# The most that glibc accepts. A larger array is still mapped on its own.
_LARGEST_KEPT = 32 * MEGABYTE
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed(megabytes: int) -> None:
    """Keep so much for reuse, in one heap for all threads. Call it before they start.

    Each pass of a fit, and each batch of predictions, makes arrays of the same sizes as the last. Having
    the system zero their pages every time takes a third of a large fit.
    """
    if _glibc:
        _glibc.mallopt(_ARENA_MAX, 1)
        _glibc.mallopt(_MMAP_THRESHOLD, _LARGEST_KEPT)
        _glibc.mallopt(_TRIM_THRESHOLD, min(megabytes, 1024) * MEGABYTE)


def release_freed() -> None:
    if _glibc:
        _glibc.malloc_trim(0)
