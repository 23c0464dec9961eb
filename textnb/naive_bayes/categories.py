"""How often each value of a column occurs in each class."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, repeat
from typing import Any, Self

import numpy as np

from textnb.core.coding import Coded
from textnb.core.csr import Array
from textnb.core.labels import log_shares
from textnb.core.targets import Targets
from textnb.io.batch import is_missing
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.crosstab import CrossTab


@dataclass(frozen=True)
class Categories:
    values: list[Any]  # each has a count in some class
    counts: CrossTab

    @classmethod
    def empty(cls) -> Self:
        return cls([], CrossTab.of_dense(np.zeros((0, 0))))

    @classmethod
    def of(cls, cells: Coded, targets: Targets) -> Self:
        shape = len(targets.classes), len(cells.values)
        counts = CrossTab.of(targets.codes, cells.codes, targets.weights, *shape)
        is_present = ~np.fromiter(map(is_missing, cells.values), bool)
        return cls.trimmed(cells.values, counts.where(is_present.take(counts.places)))

    @classmethod
    def trimmed(cls, values: list[Any], counts: CrossTab) -> Self:
        """Leave out the values that have no count."""
        if (used := counts.by_value > 0).all():
            return cls(values, counts)
        values = list(compress(values, used.tolist()))
        return cls(values, counts.moved(used.cumsum() - 1, len(values)))

    @cached_property
    def _places(self) -> dict[Any, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))

    def places(self, values: Iterable[Any]) -> Array:
        """Return the place of each value, or -1 if it is missing or was never seen."""
        return np.fromiter(map(self._places.get, values, repeat(-1)), np.intp)

    def log_likelihoods(self, places: Array, alpha: float) -> Array:
        """Return log P(value | class) as (classes, places), and zero for the place -1."""
        smoothed, totals = self.counts.dense(places) + alpha, self.counts.by_class
        totals = totals + alpha * len(self.values)
        # A class with no cell in the column finds all values equally likely.
        smoothed[totals == 0], totals[totals == 0] = 1, max(len(self.values), 1)
        return np.where(places < 0, 0, log_shares(smoothed / totals[:, None]))

    def in_order(self) -> Self:
        """Sort the values, so that nothing shows the order in which they came."""
        try:
            values = sorted(self.values)
        except TypeError:
            values = sorted(self.values, key=repr)
        return type(self)(values, self.counts.moved(self.places(values).argsort(), len(values)))

    def regrouped(self, origins: Array) -> Self:
        return self.trimmed(self.values, self.counts.regrouped(origins))

    def plus(self, other: Self, sign: int) -> Self:
        places = self.places(other.values)
        new = places < 0
        places[new] = len(self.values) + np.arange(new.sum())
        values = [*self.values, *compress(other.values, new.tolist())]
        theirs = replace(other.counts, places=places.take(other.counts.places), values=len(values))
        counts = self.counts.plus(theirs, sign)
        return type(self)(values, counts) if sign > 0 else self.trimmed(values, counts)

    def occupied(self) -> Array:
        occupied: Array = self.counts.by_class > 0
        return occupied

    def stored(self) -> Stored:
        ordered = self.in_order()
        return Stored({"values": list(map(_plain, ordered.values))}, ordered.counts.stored())

    @classmethod
    def restored(cls, stored: Stored, classes: int) -> Self:
        expect(isinstance(stored.header["values"], list), "categories")
        values = list(map(_hashable, stored.header["values"]))
        counts = CrossTab.restored(stored, classes, len(values))
        expect(len(set(values)) == len(values) and not any(map(is_missing, values)), "categories")
        expect(counts.by_value.all(), "category counts")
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
