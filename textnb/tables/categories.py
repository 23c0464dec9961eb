"""Category columns. Their parts are the counts under strong and under weak smoothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self

import numpy as np

from textnb.core.coding import Coded
from textnb.core.csr import Array
from textnb.core.source import Evidence, Scorer
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.categories import Categories
from textnb.naive_bayes.crosstab import CrossTab
from textnb.tables.cells import as_categories, checksums
from textnb.tables.column import (
    DEFAULT_WEIGHT,
    Column,
    Finding,
    FindingScorer,
    by_class,
    is_single,
    lift,
)

# Evidence is worked out beforehand for every value if that takes no more cells than this, or than
# so many for each count.
_SMALL_TABLE, _CELLS_FOR_EACH_COUNT = 1 << 20, 8


@dataclass(frozen=True)
class CategoryColumn(Column):
    name: str
    alpha: float  # the textbook's smoothing
    categories: Categories = field(default_factory=Categories.empty)
    smoothing: tuple[float, ...] = (1.0, 0.05)  # of each part, in rows for each class
    default: ClassVar = (DEFAULT_WEIGHT, 0.0)
    why_silent: ClassVar = "never seen"

    @property
    def shown_type(self) -> str:
        return "category"

    def encode(self, cells: Any) -> Coded:
        return as_categories(self.name, cells)

    def counted(self, encoded: Coded, targets: Targets) -> Self:
        return replace(self, categories=Categories.of(encoded, targets))

    def keys(self, encoded: Coded, cells: Any) -> Array:
        return checksums(encoded)

    def missing(self, records: int) -> Coded:
        return Coded([None], np.zeros(records, np.intp))

    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        categories = self.categories
        if coefficients is None:
            return _Lookup(self, categories, partial(categories.log_likelihoods, alpha=self.alpha))

        def blended(places: Array) -> Array:
            parts = self._lifts(categories.counts, places, unit)
            # Not BLAS, which rounds differently by batch size.
            evidence: Array = np.einsum("p,pcv->cv", coefficients, parts)
            return evidence

        return _Lookup(self, categories, blended)

    def held_out(
        self, encoded: Coded, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        counts, places = self.categories.counts, self.for_scoring(encoded)
        for fold in folds:
            own = targets.take(known := fold[places[fold] >= 0])
            left = counts.less(
                CrossTab.of(own.codes, places[known], own.weights, counts.classes, counts.values)
            )
            seen = np.append(left.by_value > 0, False).take(places[fold])
            yield by_class(self._lifts(left, places[fold], unit), seen)

    def without_singles(self, unit: float) -> Self:
        counts = self.categories.counts
        counts = counts.where(~is_single(counts.by_value, unit).take(counts.places))
        counts = counts.where(~is_single(counts.by_class, unit).take(counts.codes))
        return replace(self, categories=Categories.trimmed(self.categories.values, counts))

    def regrouped(self, origins: Array) -> Self:
        return replace(self, categories=self.categories.regrouped(origins))

    def plus(self, other: Self, sign: int) -> Self:
        return replace(self, categories=self.categories.plus(other.categories, sign))

    def occupied(self) -> Array:
        return self.categories.occupied()

    def stored(self) -> Stored:
        stored = self.categories.stored()
        stored.header |= {"alpha": self.alpha, "smoothing": list(self.smoothing)}
        return stored

    @classmethod
    def restored(cls, name: str, stored: Stored, classes: int) -> Self:
        categories = Categories.restored(stored, classes)
        expect(all(isinstance(value, str) for value in categories.values), "categories")
        smoothing = stored.numbers("smoothing", len(cls.default), low=1e-9, high=1e9)
        return cls(name, stored.number("alpha"), categories, smoothing)

    def for_scoring(self, encoded: Coded) -> Array:
        """Return each cell's place among the values counted, or -1."""
        return self.categories.places(encoded.values).take(encoded.codes)

    def _lifts(self, counts: CrossTab, places: Array, unit: float) -> Array:
        """Return (parts, classes, places). A value without counts gives no evidence."""
        dense, totals = counts.dense(places) / unit, counts.by_class / unit
        return np.stack([lift(dense, totals, smoothing) for smoothing in self.smoothing])


@dataclass(frozen=True)
class _Lookup(FindingScorer):
    categories: Categories
    evidence: Callable[[Array], Array]  # from places to (classes, places)

    def __call__(self, encoded: Array) -> Evidence:
        scores = self.evidence(encoded) if self._table is None else self._table.take(encoded, 1)
        return by_class(scores, encoded >= 0)

    def class_totals(self) -> Array:
        return self.categories.counts.by_class

    def findings(self, place: int) -> Iterator[Finding]:
        counts = self.categories.counts
        places = counts.places[counts.codes == place]
        words = (f"= {self.categories.values[value]}" for value in places.tolist())
        return map(Finding, words, self(places).scores, counts.dense(places).T)

    @cached_property
    def _table(self) -> Array | None:
        """The evidence of every value, and last that of the place -1."""
        counts = self.categories.counts
        most = max(_SMALL_TABLE, _CELLS_FOR_EACH_COUNT * len(counts.counts))
        is_small = counts.classes * counts.values <= most
        return self.evidence(np.append(np.arange(counts.values), -1)) if is_small else None
