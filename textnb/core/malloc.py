"""Tuning glibc's allocator. It affects the whole process, so only commands and Dask tasks do."""

import sys
from contextlib import suppress

# The parameters of mallopt(3).
TRIM_THRESHOLD, MMAP_THRESHOLD, ARENA_MAX = -1, -3, -8


def mallopt(settings: dict[int, int]) -> None:
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):  # Only glibc has it.
            for parameter, value in settings.items():
                ctypes.CDLL(None).mallopt(parameter, value)
