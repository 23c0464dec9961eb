"""Sparse rows as the three bare arrays of a CSR matrix.

Importing scipy.sparse takes longer than opening a model and labelling a text, and each of its
constructors costs as much as tokenising one. So rows travel bare, and become SciPy matrices,
without a copy, for arithmetic in bulk.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Array = NDArray[Any]

# Up to this many cells, working on them directly beats building a SciPy matrix.
_FEW_CELLS = 1 << 15
_WIDEST = 2**31 - 1
# SciPy's product is slow with a table this narrow. It is faster a column at a time, and for long
# rows of ones it is faster still to gather and sum.
_NARROW, _LONG_ROW = 4, 16
# Blocks of this many numbers stay in cache while they are worked on.
_BLOCK_CELLS = 1 << 16
# The odd constants of SplitMix64.
_MIXERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_HALF = np.uint64(32)


def offsets(lengths: Array) -> Array:
    """Return where each run starts, then where the last one ends: [2, 3] gives [0, 2, 5]."""
    indptr = np.zeros(len(lengths) + 1, np.int64)
    indptr[1:] = lengths
    return np.add.accumulate(indptr, out=indptr)


def ranges(starts: Array, lengths: Array) -> tuple[Array, Array]:
    """Return every position in the runs, end to end, and the runs' offsets among them."""
    indptr = offsets(lengths)
    positions = (starts - indptr[:-1]).repeat(lengths)
    positions += np.arange(indptr[-1])
    return positions, indptr


def index_type(limit: int) -> "np.dtype[Any]":
    """Return the integer type for values below the limit. Half the width sorts twice as fast."""
    return np.dtype(np.int32 if limit < 2**31 else np.int64)


def run_starts(ordered: Array) -> Array:
    """Mark each value that differs from the one before it."""
    first = np.empty(len(ordered), bool)
    first[:1] = True
    np.not_equal(ordered[1:], ordered[:-1], out=first[1:])
    return first


def sort_in_place(keys: Array) -> Array:
    """Sort int64 keys of zero or more, and return where each came from."""
    bits = len(keys).bit_length()
    if bits > 31 or keys.max(initial=0) >> (63 - bits):
        keys[:] = keys.take(places := keys.argsort())
        return places
    # Sorting with the place in the low bits is several times faster than argsort.
    keys <<= bits
    places = np.arange(len(keys), dtype=np.int32)
    keys |= places
    # A merge sort is much the faster on what is nearly in order, as a loaded model's terms are.
    is_ordered = 64 * np.count_nonzero(keys[1:] < keys[:-1]) < len(keys)
    keys.sort(kind="stable" if is_ordered else None)
    np.bitwise_and(keys, (1 << bits) - 1, out=places, casting="unsafe")
    keys >>= bits
    return places


def ranks_within(groups: Array, order: Array | None = None) -> Array:
    """Number the members of each group from zero, by `order` or else as they stand."""
    ranked = np.lexsort((groups,) if order is None else (order, groups))
    ranks = np.empty(len(groups), np.intp)
    ranks[ranked] = np.arange(len(groups)) - offsets(np.bincount(groups))[groups[ranked]]
    return ranks


def blocks(size: int) -> Iterator[slice]:
    """Cut a long array into pieces whose temporaries stay in cache."""
    return row_blocks(size, 1)


def gathered(starts: Array, lengths: Array, *arrays: Array) -> list[Array]:
    """Return the runs of each array, end to end, without holding every position at once."""
    results, done = [np.empty(int(lengths.sum()), array.dtype) for array in arrays], 0
    for block in row_blocks(len(starts), len(results[0]) // max(len(starts), 1)):
        positions = ranges(starts[block], lengths[block])[0]
        for array, result in zip(arrays, results, strict=True):
            result[done : done + len(positions)] = array.take(positions)
        done += len(positions)
    return results


def take_scattered(array: Array, places: Array) -> Array:
    """Like `take`, for valid places all over a large array.

    NumPy's loop for this mode waits less on memory, which makes labelling a tenth faster.
    """
    return array.take(places, mode="wrap")


def marked(mask: Array) -> Array:
    """Return the places where a long mask is true, in half the memory that `nonzero` takes."""
    places, done = np.empty(np.count_nonzero(mask), index_type(len(mask))), 0
    for block in blocks(len(mask)):
        found = mask[block].nonzero()[0]
        places[done : done + len(found)] = found + block.start
        done += len(found)
    return places


def row_blocks(rows: int, width: int, least: int = 64) -> Iterator[slice]:
    step = max(_BLOCK_CELLS // max(width, 1), least)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))


def mixed(values: Array) -> Array:
    """Scramble uint64 values in place, one to one."""
    values *= _MIXERS[0]
    values ^= values >> _HALF
    values *= _MIXERS[1]
    values ^= values >> _HALF
    return values


class Rows(NamedTuple):
    """Row `i` holds `data[j]` in column `indices[j]`, for j from `indptr[i]` to `indptr[i + 1]`."""

    indptr: Array
    indices: Array
    data: Array

    @classmethod
    def of(cls, matrix: "csr_array[Any]") -> Self:
        return cls(matrix.indptr, matrix.indices, matrix.data)

    @classmethod
    def of_ones(cls, indptr: Array, columns: Array) -> Self:
        ones = np.empty(len(columns), np.int8)
        ones.fill(1)
        return cls(indptr, columns, ones)

    @classmethod
    def stack(cls, parts: Sequence["Rows"]) -> Self:
        return cls(
            offsets(np.concatenate([part.lengths for part in parts])),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.data for part in parts]),
        )

    @property
    def height(self) -> int:
        return len(self.indptr) - 1

    @property
    def lengths(self) -> Array:
        lengths: Array = self.indptr[1:] - self.indptr[:-1]
        return lengths

    def matrix(self, width: int) -> "csr_array[Any]":
        from scipy.sparse import csr_array

        # SciPy would widen the long array of columns to match the short one of indptr.
        fits = self.indices.dtype == np.int32 and len(self.indices) < 2**31
        indptr = self.indptr.astype(np.int32, copy=False) if fits else self.indptr
        return csr_array((self.data, self.indices, indptr), shape=(self.height, width))

    def owners(self) -> Array:
        """Return the row of each entry."""
        return np.arange(self.height).repeat(self.lengths)

    def take(self, rows: Array) -> "Rows":
        starts = self.indptr[rows]
        if (lengths := self.indptr[rows + 1] - starts).sum() > _FEW_CELLS:
            return Rows.of(self.matrix(_WIDEST)[rows])
        positions, indptr = ranges(starts, lengths)
        return Rows(indptr, self.indices.take(positions), self.data.take(positions))

    def between(self, start: int, stop: int) -> "Rows":
        indptr = self.indptr[start : stop + 1]
        span = slice(indptr[0], indptr[-1])
        return Rows(indptr - indptr[0], self.indices[span], self.data[span])

    def where(self, keep: Array) -> "Rows":
        """Return the same rows with only the entries for which `keep` is not zero."""
        if np.count_nonzero(keep) == len(keep):
            return self
        kept = keep.astype(bool, copy=False).nonzero()[0]
        return Rows(kept.searchsorted(self.indptr), self.indices.take(kept), self.data.take(kept))

    def sums(self) -> Array:
        return segment_sums(self.data, self.indptr)

    def sorted(self, width: int) -> "Rows":
        """Return the same rows, each with its columns rising."""
        order = (self.owners() * width + self.indices).argsort(kind="stable")
        return Rows(self.indptr, self.indices.take(order), self.data.take(order))

    def plus(self, other: "Rows", width: int) -> "Rows":
        if not len(self.data):
            return other
        if self.height * width > _FEW_CELLS:
            return Rows.of(self.matrix(width) + other.matrix(width))
        floors = np.arange(0, (self.height + 1) * width, width)
        cells = np.zeros(floors[-1], self.data.dtype)
        cells[floors[:-1].repeat(self.lengths) + self.indices] = self.data
        cells[floors[:-1].repeat(other.lengths) + other.indices] += other.data
        kept = cells.nonzero()[0]
        return Rows(kept.searchsorted(floors), (kept % width).astype(np.int32), cells.take(kept))

    def times(self, table: Array) -> Array:
        """Multiply by a dense table that has a row for each of these columns."""
        entries, (height, width) = len(self.indices), table.shape
        is_ones = self.data.itemsize == 1 and not np.count_nonzero(self.data != 1)
        is_long = entries >= _LONG_ROW * self.height
        if entries * width <= _FEW_CELLS or (is_ones and width <= _NARROW and is_long):
            cells = table.take(self.indices, axis=0)
            return segment_sums(cells if is_ones else cells * self.data[:, None], self.indptr)
        values = self.data.astype(np.result_type(self.data, table), copy=False)
        matrix = Rows(self.indptr, self.indices, values).matrix(height)
        if width < _NARROW and height < 2 * entries:
            return np.array([matrix @ column for column in table.T]).T
        product: Array = matrix @ table
        return product

    def transposed_times(self, table: Array, width: int) -> Array:
        """Multiply the transpose by a dense table that has a row for each of these rows."""
        if len(self.indices) * (columns := table.shape[1]) <= _FEW_CELLS:
            cells = self.indices[:, None] * columns + np.arange(columns)
            values = table.take(self.owners(), axis=0) * self.data[:, None]
            sums = np.bincount(cells.ravel(), values.ravel(), width * columns)
            return sums.reshape(width, columns).astype(table.dtype)
        return np.asarray(self._replace(data=self.data.astype(table.dtype)).matrix(width).T @ table)


def segment_sums(values: Array, indptr: Array) -> Array:
    """Sum `values[indptr[i] : indptr[i + 1]]` for each i; an empty segment gives zero."""
    starts = indptr[:-1]
    filled = (starts < indptr[1:]).nonzero()[0]
    if len(filled) == len(starts):
        return np.add.reduceat(values, starts)
    # reduceat answers an empty segment with its neighbour's first value.
    sums = np.zeros((len(starts), *values.shape[1:]), values.dtype)
    sums[filled] = np.add.reduceat(values, starts[filled])
    return sums
