"""How often each value of a column occurs in each class."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from textnb.core.coding import Coded
from textnb.core.csr import Array
from textnb.core.labels import log_shares, regrouped
from textnb.core.targets import Targets
from textnb.io.batch import is_missing
from textnb.io.modelfile import Stored, expect, narrowed
from textnb.naive_bayes.tally import combined

# A table with more than this share of its cells filled is stored whole, which is simpler to read.
_MOST_FILLED = 0.2


def cross_counts(codes: Array, size: int, targets: Targets) -> Array:
    """Return the (classes, size) table of how often each code occurs in each class."""
    classes = len(targets.classes)
    counts = np.bincount(targets.codes * size + codes, targets.weights, classes * size)
    return counts.reshape(classes, size).astype(float)


def stored_counts(counts: Array) -> dict[str, Array]:
    """Return arrays for a (classes, values) table. With many classes, nearly all of it is zero."""
    if np.count_nonzero(counts) >= _MOST_FILLED * counts.size:
        return {"counts": counts}
    cells = np.flatnonzero(counts)
    return {"cells": narrowed(cells), "counts": narrowed(counts.take(cells))}


def restored_counts(stored: Stored, classes: int, values: int) -> Array:
    if "cells" not in stored.arrays:
        return stored.array("counts", "f", classes, values, low=0).astype(float)
    cells = stored.array("cells", "u", None, high=classes * values - 1)
    counts = np.zeros((classes, values))
    counts.put(cells.astype(np.intp), stored.array("counts", "uf", len(cells), low=0))
    return counts


def lookup(evidence: Array) -> Array:
    """Add a last column of zeros to (classes, values) evidence, for the code -1 to find."""
    return np.concatenate([evidence, np.zeros((len(evidence), 1))], axis=1)


def log_likelihoods(counts: Array, alpha: float) -> Array:
    """Return log P(value | class). A class with no cell in the column finds all equally likely."""
    smoothed = counts + alpha
    smoothed[~smoothed.any(axis=1)] = 1
    return log_shares(smoothed / smoothed.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Categories:
    values: list[Any]  # each has a count in some class
    counts: Array  # (classes, values)

    @classmethod
    def of(cls, cells: Coded, targets: Targets) -> Self:
        counts = cross_counts(cells.codes, len(cells.values), targets)
        counts[:, np.fromiter(map(is_missing, cells.values), bool)] = 0
        return cls.trimmed(cells.values, counts)

    @classmethod
    def trimmed(cls, values: list[Any], counts: Array) -> Self:
        """Leave out the values that have no count."""
        if (used := counts.sum(axis=0) > 0).all():
            return cls(values, counts)
        return cls(list(compress(values, used.tolist())), counts.compress(used, axis=1))

    @cached_property
    def _places(self) -> dict[Any, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))

    def places(self, values: Iterable[Any]) -> Array:
        """Return the place of each value, or -1 if it is missing or was never seen."""
        return np.fromiter(map(self._places.get, values, repeat(-1)), np.intp)

    def in_order(self) -> Self:
        """Sort the values, so that nothing shows the order in which they came."""
        try:
            values = sorted(self.values)
        except TypeError:
            values = sorted(self.values, key=repr)
        return type(self)(values, self.counts[:, self.places(values)])

    def regrouped(self, origins: Array) -> Self:
        return self.trimmed(self.values, regrouped(self.counts, origins))

    def plus(self, other: Self, sign: int) -> Self:
        places = self.places(other.values)
        new = places < 0
        places[new] = len(self.values) + np.arange(new.sum())
        counts = np.concatenate([self.counts, np.zeros((len(self.counts), new.sum()))], axis=1)
        counts[:, places] = combined(counts[:, places], other.counts, sign)
        values = [*self.values, *compress(other.values, new.tolist())]
        return type(self)(values, counts) if sign > 0 else self.trimmed(values, counts)

    def occupied(self) -> Array:
        occupied: Array = self.counts.sum(axis=1) > 0
        return occupied

    def stored(self) -> Stored:
        ordered = self.in_order()
        return Stored({"values": list(map(_plain, ordered.values))}, stored_counts(ordered.counts))

    @classmethod
    def restored(cls, stored: Stored, classes: int) -> Self:
        expect(isinstance(stored.header["values"], list), "categories")
        values = list(map(_hashable, stored.header["values"]))
        counts = restored_counts(stored, classes, len(values))
        expect(len(set(values)) == len(values) and not any(map(is_missing, values)), "categories")
        expect(counts.any(axis=0).all(), "category counts")
        return cls(values, counts)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, tuple):
        return list(map(_plain, value))
    is_number = isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    if is_number or value is None or isinstance(value, str):
        return value
    raise ValueError(
        f"cannot save the category {value!r}: a model file holds strings, finite numbers and "
        "tuples of them; convert that column with str, or pickle the model"
    )


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
