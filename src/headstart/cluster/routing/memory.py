"""Let a worker reuse its memory within a step.

Dask starts workers with `MALLOC_TRIM_THRESHOLD_`, under which glibc gives every array of 128 kB or
more back to the system. Each temporary array then costs page faults, which outweigh its sums.
"""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # as in malloc.h
_USUAL_MMAP, _REUSED = 2**17, 2**24


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Afterwards the worker's own settings return, and what is free goes back to the system."""
    trim = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    tuned = {"MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"} & os.environ.keys()
    if tuned or not trim.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_MMAP_THRESHOLD, _REUSED)
    libc.mallopt(_TRIM_THRESHOLD, 2 * _REUSED)
    try:
        yield
    finally:
        libc.mallopt(_MMAP_THRESHOLD, _USUAL_MMAP)
        libc.mallopt(_TRIM_THRESHOLD, min(int(trim), 2**31 - 1))
        libc.malloc_trim(0)
