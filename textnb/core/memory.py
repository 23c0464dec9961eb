"""Getting memory for large arrays: those that live long and grow, and temporary ones."""

import mmap
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_LARGE_BYTES, _HUGE_BYTES = 1 << 20, 1 << 22
_TEMPORARY_BYTES = 1 << 24

# glibc maps each block afresh until it has seen one as large freed (see M_MMAP_THRESHOLD in
# mallopt(3)). Until then a chunk's temporaries fault their pages in anew, which can double the
# time to label a small batch. This block is never touched; the cost is that each thread may keep
# twice its size of freed memory.
np.empty(_TEMPORARY_BYTES, np.uint8)


def zeros(size: int, kind: DTypeLike) -> NDArray[Any]:
    """Return zeros that take memory only where they are written, and give it back when freed.

    NumPy's come from malloc, which keeps the space of each array that has been outgrown. That adds
    about a tenth to the peak memory of training.
    """
    if (length := size * np.dtype(kind).itemsize) < _LARGE_BYTES:
        return np.zeros(size, kind)
    try:
        pages = mmap.mmap(-1, length, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"unable to allocate {length:,} bytes") from error
    if length >= _HUGE_BYTES:
        # As NumPy does, since look-ups at random are faster. Only Linux has the option.
        with suppress(AttributeError, OSError):
            pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, kind)


def grown(array: NDArray[Any], size: int, kind: "np.dtype[Any] | None" = None) -> NDArray[Any]:
    """Return the array with room for `size` items, in a type that also holds those of `kind`.

    It doubles, so that appends stay cheap.
    """
    kind = array.dtype if kind is None else np.promote_types(array.dtype, kind)
    if size <= len(array) and kind == array.dtype:
        return array
    larger = zeros(len(array) if size <= len(array) else max(size, 2 * len(array)), kind)
    larger[: len(array)] = array
    return larger
