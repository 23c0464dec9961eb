"""Counts by value and class. With many classes nearly all are zero, so only the others are held."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from textnb.core.csr import Array, ranges
from textnb.io.modelfile import Stored, narrowed
from textnb.naive_bayes.tally import combined, difference

# A table with more than this share of its cells filled is stored whole, which is simpler to read.
_MOST_FILLED = 0.2
# Going over this many cells takes no longer than a call to sort a few.
_FEW_CELLS = 1024


@dataclass(frozen=True)
class CrossTab:
    """Class `codes[i]` has `counts[i]` of value `places[i]`, in order of value and then class."""

    codes: Array
    places: Array
    counts: Array
    classes: int
    values: int

    @classmethod
    def of(
        cls, codes: Array, places: Array, weights: Array | None, classes: int, values: int
    ) -> Self:
        """Sum records, or entries, that are in any order."""
        cells = np.multiply(places, classes, dtype=np.intp)
        cells += codes
        distinct, numbers = _numbered(cells, classes * values)
        return cls._of_cells(distinct, np.bincount(numbers, weights), classes, values)

    @classmethod
    def of_dense(cls, counts: Array) -> Self:
        return cls._of_cells(np.arange(counts.size), counts.T.ravel(), *counts.shape)

    @classmethod
    def _of_cells(cls, cells: Array, counts: Array, classes: int, values: int) -> Self:
        filled = counts.nonzero()[0]
        places, codes = np.divmod(cells.take(filled), classes)
        return cls(codes, places, counts.take(filled).astype(float), classes, values)

    @cached_property
    def by_class(self) -> Array:
        return np.bincount(self.codes, self.counts, self.classes).astype(float)

    @cached_property
    def by_value(self) -> Array:
        return np.bincount(self.places, self.counts, self.values).astype(float)

    def dense(self, places: Array | None = None) -> Array:
        """Return (classes, places), with zeros for the place -1. By default, of every value."""
        places = np.arange(self.values) if places is None else places
        starts = self.places.searchsorted(places)
        lengths = self.places.searchsorted(places, "right") - starts
        entries, table = ranges(starts, lengths)[0], np.zeros((self.classes, len(places)))
        table[self.codes[entries], np.arange(len(places)).repeat(lengths)] = self.counts[entries]
        return table

    def where(self, keep: Array) -> Self:
        if np.count_nonzero(keep) == len(keep):
            return self
        entries = self.codes[keep], self.places[keep], self.counts[keep]
        return type(self)(*entries, self.classes, self.values)

    def moved(self, places: Array, values: int) -> Self:
        """Value `v` is now `places[v]`, of that many."""
        return self.of(self.codes, places.take(self.places), self.counts, self.classes, values)

    def regrouped(self, origins: Array) -> Self:
        codes = np.full(self.classes + 1, -1)
        codes[origins] = np.arange(len(origins))
        kept = self.where(codes.take(self.codes) >= 0)
        return self.of(codes.take(kept.codes), kept.places, kept.counts, len(origins), self.values)

    def plus(self, other: Self, sign: int) -> Self:
        """`other` may have more values, and its entries may be in any order."""
        cells, ours, theirs = self._beside(other)
        return self._of_cells(cells, combined(ours, theirs, sign), other.classes, other.values)

    def less(self, other: Self) -> Self:
        """Subtract, stopping at zero."""
        cells, ours, theirs = self._beside(other)
        left = np.maximum(difference(ours, theirs), 0)
        return self._of_cells(cells, left, other.classes, other.values)

    def _beside(self, other: Self) -> tuple[Array, Array, Array]:
        """Return the cells of both, and each side's counts there."""
        both = np.concatenate([side.places * other.classes + side.codes for side in (self, other)])
        cells, numbers = _numbered(both, other.classes * other.values)
        ours, theirs = np.zeros((2, len(cells)))
        ours[numbers[: len(self.counts)]] = self.counts
        theirs[numbers[len(self.counts) :]] = other.counts
        return cells, ours, theirs

    def stored(self) -> dict[str, Array]:
        if len(self.counts) >= _MOST_FILLED * self.classes * self.values:
            return {"counts": self.dense()}
        order = (cells := self.codes * self.values + self.places).argsort()
        return {"cells": narrowed(cells[order]), "counts": narrowed(self.counts[order])}

    @classmethod
    def restored(cls, stored: Stored, classes: int, values: int) -> Self:
        if "cells" not in stored.arrays:
            return cls.of_dense(stored.array("counts", "f", classes, values, low=0))
        cells = stored.array("cells", "u", None, high=classes * values - 1).astype(np.intp)
        counts = stored.array("counts", "uf", len(cells), low=0).astype(float)
        return cls.of(*np.divmod(cells, values), counts, classes, values)


def _numbered(cells: Array, size: int) -> tuple[Array, Array]:
    """Return rising cells that include these, and the place of each among them."""
    if size <= len(cells) + _FEW_CELLS:
        return np.arange(size), cells
    return np.unique(cells, return_inverse=True)
