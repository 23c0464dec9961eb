"""A column of cells as its distinct values and a code for each cell."""

from collections import defaultdict
from itertools import accumulate, count
from typing import Any, NamedTuple

import numpy as np

from textnb.core.csr import Array


class Coded(NamedTuple):
    """Cell `i` is `values[codes[i]]`. Work done on the values is not repeated for each cell."""

    values: list[Any]
    codes: Array

    def take(self, rows: Array | slice) -> "Coded":
        used = coded(self.codes[rows])
        return Coded([self.values[code] for code in used.values], used.codes)

    @classmethod
    def joined(cls, parts: list["Coded"]) -> "Coded":
        values = [value for part in parts for value in part.values]
        starts = accumulate((len(part.values) for part in parts), initial=0)
        codes = [part.codes + start for part, start in zip(parts, starts, strict=False)]
        return Coded(values, np.concatenate(codes)).renamed(values)

    @property
    def nbytes(self) -> int:
        return self.codes.nbytes

    def renamed(self, names: list[Any]) -> "Coded":
        """Replace each value by its name; values with equal names become one."""
        merged = coded(names)
        if len(merged.values) == len(names):
            return Coded(names, self.codes)
        return Coded(merged.values, merged.codes.take(self.codes))


def coded(cells: Any) -> Coded:
    """Code a list, a one-dimensional array or a pandas column of hashable cells."""
    if hasattr(cells, "factorize"):
        codes, distinct = cells.factorize()
        codes, values = np.asarray(codes), distinct.tolist()
        if (gaps := codes < 0).any():
            return Coded([*values, None], np.where(gaps, len(values), codes))
        return Coded(values, codes)
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind in "biuf" and len(cells):
            return _coded_numbers(np.ascontiguousarray(cells))
        cells = cells.tolist()
    places: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return Coded([v.item() if isinstance(v, np.generic) else v for v in places], codes)


def _coded_numbers(cells: Array) -> Coded:
    low, high = cells.min().item(), cells.max().item()
    # Whole numbers in a narrow range are their own codes, which saves sorting them.
    if high - low <= 4 * len(cells) and abs(low) < 2**52:
        whole = cells.astype(np.intp, copy=False)
        if cells.dtype.kind != "f" or (whole == cells).all():
            codes = whole - int(low) if low else whole
            present = np.bincount(codes) > 0
            values = (np.flatnonzero(present) + int(low)).astype(cells.dtype).tolist()
            return Coded(values, codes if present.all() else (present.cumsum() - 1).take(codes))
    distinct, codes = np.unique(cells, return_inverse=True)
    return Coded(distinct.tolist(), codes)
