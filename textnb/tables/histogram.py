"""Counts of a number column's rounded values, which merge exactly and give its bins."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from textnb.core.csr import Array, row_blocks, run_starts
from textnb.core.estimator import check_whole
from textnb.core.labels import regrouped
from textnb.core.targets import Targets
from textnb.core.validation import LARGEST
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.crosstab import CrossTab
from textnb.naive_bayes.tally import combined, difference

_MOST_VALUES = 2048
# Dropping one bit more would turn NaN into infinity.
_MOST_DROPPED = 51
_TABLE_BITS = 18


def rounded(numbers: Array, dropped: int) -> Array:
    """Clear the last `dropped` bits of each float. Doing so in stages gives the same result."""
    return (numbers.view(np.int64) & (-1 << dropped)).view(float) if dropped else numbers


def _ordinals(numbers: Array) -> Array:
    """Return integers that rise as the floats do."""
    bits = numbers.view(np.int64)
    ordinals: Array = bits ^ ((bits >> 63) & (2**63 - 1))
    return ordinals


def search(edges: Array, numbers: Array) -> Array:
    """Return `edges.searchsorted(numbers)`, several times faster for many numbers.

    A binary search mispredicts a branch at every step. Here a table of leading bits puts each
    number at or just before its place, and only the few that are further off are searched for.
    Fitting 500,000 rows of ten numbers takes 0.54 s with this, and 0.91 s without.
    """
    if len(numbers) < 4096 or not len(edges):
        return edges.searchsorted(numbers)
    ordinals = _ordinals(edges + 0.0)
    shift = max((int(ordinals[-1]) - int(ordinals[0])).bit_length() - _TABLE_BITS, 1)
    slots = (ordinals >> shift) - (ordinals[0] >> shift)
    table = np.arange(len(edges), dtype=np.int16).repeat(np.diff(slots, prepend=-1))
    wanted = (_ordinals(numbers) >> shift) - (ordinals[0] >> shift)
    places: Array = table.take(wanted, mode="clip").astype(np.intp)
    places += edges.take(places) < numbers
    further = np.flatnonzero(~(edges.take(places, mode="clip") >= numbers))
    places[further] = edges.searchsorted(numbers[further])
    return places


def _grid(numbers: Array, dropped: int) -> tuple[Array, int]:
    """Drop as few more bits as leave `_MOST_VALUES`; return those values and the bits dropped."""
    ordered = np.sort(rounded(numbers, dropped))
    ordered = ordered[: ordered.searchsorted(np.nan)]
    values = ordered[run_starts(ordered)] + 0.0  # which makes -0.0 into 0.0
    if len(values) > _MOST_VALUES:
        # Neighbours stay apart until the highest bit in which they differ is dropped.
        differences = values[1:].view(np.uint64) ^ values[:-1].view(np.uint64)
        differences.partition(-_MOST_VALUES)
        dropped = min(int(differences[-_MOST_VALUES]).bit_length(), _MOST_DROPPED)
        values = rounded(values, dropped)
        values = values[run_starts(values)]
    return values, dropped


def _cross_counts(places: Array, size: int, targets: Targets) -> Array:
    classes = len(targets.classes)
    counts = np.bincount(targets.codes * size + places, targets.weights, classes * size)
    return counts.reshape(classes, size).astype(float, copy=False)


@dataclass(frozen=True)
class Histogram:
    values: Array  # rising
    counts: Array  # (classes, values)
    dropped: int

    @classmethod
    def of(cls, numbers: Array, targets: Targets) -> Self:
        values, dropped = _grid(numbers, 0)
        # NaN sorts last, into one more column that is then cut off.
        places = np.empty(len(numbers), np.intp)
        for block in row_blocks(len(numbers), 1):
            places[block] = search(values, rounded(numbers[block], dropped))
        counts = _cross_counts(places, len(values) + 1, targets)
        return cls._trimmed(values, counts[:, :-1], dropped)

    @classmethod
    def _trimmed(cls, values: Array, counts: Array, dropped: int) -> Self:
        used = counts.sum(axis=0) > 0
        return cls(values[used], counts.compress(used, axis=1), dropped)

    def places(self, numbers: Array) -> Array:
        """Return the place of each number's rounded value, or -1 if it has none."""
        numbers = rounded(numbers, self.dropped)
        places = self.values.searchsorted(numbers)
        return np.where(np.append(self.values, np.nan)[places] == numbers, places, -1)

    def counts_without(self, places: Array, targets: Targets) -> Array:
        """Subtract some rows, given each one's place among the values, or -1."""
        taken = _cross_counts(places + 1, len(self.values) + 1, targets)[:, 1:]
        left: Array = np.maximum(difference(self.counts, taken), 0)
        return left

    def starts(self, bins: int, power: float) -> Array:
        """Return the place of each bin's first value.

        Bins hold equal shares of the counts raised to `power`. At 1 they are quantiles; below
        it, a value that fills most of the column leaves more bins for the others.
        """
        mass = self.counts.sum(axis=0) ** power
        middles = (mass.cumsum() - mass / 2) / (mass.sum() or 1)
        return np.flatnonzero(run_starts(np.floor(middles * bins)))

    def regrouped(self, origins: Array) -> Self:
        return self._trimmed(self.values, regrouped(self.counts, origins), self.dropped)

    def paired(self, singles: Array) -> Self:
        """Replace the marked values, two or three at a time, by their mean. One alone is lost."""
        kept = self._trimmed(self.values, self.counts * ~singles, self.dropped)
        if (count := np.count_nonzero(singles)) < 2:
            return kept
        starts = np.arange(0, count - 1, 2)
        means = np.add.reduceat(self.values[singles], starts) / np.diff(starts, append=count)
        counts = np.add.reduceat(self.counts[:, singles], starts, axis=1)
        return kept.plus(type(self)(means, counts, self.dropped), 1)

    def plus(self, other: Self, sign: int) -> Self:
        both = np.concatenate([self.values, other.values])
        values, dropped = _grid(both, max(self.dropped, other.dropped))

        def on_grid(side: Histogram) -> Array:
            counts = np.zeros((len(side.counts), len(values)))
            places = values.searchsorted(rounded(side.values, dropped))
            starts = np.flatnonzero(run_starts(places))
            counts[:, places[starts]] = np.add.reduceat(side.counts, starts, axis=1)
            return counts

        return self._trimmed(values, combined(on_grid(self), on_grid(other), sign), dropped)

    def stored(self) -> Stored:
        counts = CrossTab.of_dense(self.counts).stored()
        return Stored({"dropped": self.dropped}, {"values": self.values, **counts})

    @classmethod
    def restored(cls, stored: Stored, classes: int) -> Self:
        dropped = check_whole("dropped", stored.header["dropped"], 0, _MOST_DROPPED)
        values = stored.array("values", "f", None, low=-LARGEST, high=LARGEST).astype(float)
        expect(len(values) <= 1 << (64 - _MOST_DROPPED), "size of a histogram")
        counts = CrossTab.restored(stored, classes, len(values)).dense()
        on_grid = (rounded(values, dropped) == values).all()
        expect(on_grid and (np.diff(values) > 0).all() and counts.any(axis=0).all(), "histogram")
        return cls(values, counts, dropped)
