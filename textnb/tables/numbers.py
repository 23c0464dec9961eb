"""Number columns. Their parts are a normal or Poisson curve, a few quantile bins, and fine bins."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.source import Evidence, Scorer
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored
from textnb.naive_bayes.gaussian import Normals
from textnb.naive_bayes.moments import (
    VARIANCE_FLOOR,
    CentralMoments,
    Distributions,
    Moments,
    evidence_of,
)
from textnb.naive_bayes.poisson import Poissons
from textnb.tables.cells import as_numbers
from textnb.tables.column import (
    DEFAULT_WEIGHT,
    Column,
    Finding,
    FindingScorer,
    by_class,
    is_single,
    lift,
)
from textnb.tables.histogram import Histogram, rounded, search
from textnb.tables.inference import NUMERIC

# A Poisson's variance is its mean. A count column may be this many times off, either way.
_MOST_DISPERSION = 3
_RANGES_TO_REPORT = 5


class NumberRules(NamedTuple):
    """How a number column's counts become its parts. A model file holds these."""

    # Smoothing, in rows for each class.
    curve_smoothing: float = 0.2
    coarse_smoothing: float = 1.0
    fine_smoothing: float = 0.5
    curve_limit: float = 8.0  # the most log-odds that a curve can give for one cell
    coarse_power: float = 1 / 3  # there are rows ** this coarse bins
    fine_factor: float = 3.0  # and this times the root of the rows fine ones


@dataclass(frozen=True)
class NumberColumn(Column):
    name: str
    kind: str  # "number", "count" or NUMERIC
    moments: Moments
    histogram: Histogram
    rules: NumberRules = NumberRules()  # noqa: RUF009
    default: ClassVar = (DEFAULT_WEIGHT, 0.0, 0.0)
    why_silent: ClassVar = "constant in training"

    @classmethod
    def empty(cls, name: str, kind: str) -> Self:
        moments = Moments.of(np.zeros((0, 1)), Targets([], np.zeros(0, np.intp)))
        return cls(name, kind, moments, Histogram(np.zeros(0), np.zeros((0, 0)), 0))

    @cached_property
    def shown_type(self) -> str:
        """An inferred count is whole, starts at zero and is spread about as a Poisson's is."""
        if self.kind != NUMERIC:
            return self.kind
        values, moments = self.histogram.values, self.moments
        is_whole = len(values) and values[0] == 0 and (values == values.round()).all()
        total, spread = (moments.weight * moments.mean).sum(), moments.squares.sum()
        fits = is_whole and spread <= _MOST_DISPERSION * total
        return (
            "count"
            if fits and (values[-1] == 1 or total <= _MOST_DISPERSION * spread)
            else "number"
        )

    def encode(self, cells: Any) -> Array:
        return as_numbers(self.name, cells, negative=self.kind != "count")

    def counted(self, encoded: Array, targets: Targets) -> Self:
        moments = Moments.of(encoded[:, None], targets)
        return replace(self, moments=moments, histogram=Histogram.of(encoded, targets))

    def keys(self, encoded: Array, cells: Any) -> Array:
        # NaN has many spellings, and zero two.
        keys: Array = (np.fmin(encoded, np.inf) + 0.0).view(np.uint64)
        return keys

    def missing(self, records: int) -> Array:
        return np.full(records, np.nan)

    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        if coefficients is None:
            return _Curve(self, self.histogram, self._curve(self.moments))
        values, counts = self.histogram.values, self.histogram.counts / unit
        binnings = self._binnings(unit)
        starts = np.union1d(*binnings)
        table = np.tensordot(
            coefficients[1:], self._lifts(counts, binnings, np.append(starts, -1)), 1
        )
        edges = (values[starts[1:] - 1] + values[starts[1:]]) / 2
        curve = self._smoothed_curve(counts), self.rules.curve_limit, coefficients[0]
        return _CurveAndBins(self, self.histogram, *curve, edges, table)

    def held_out(
        self, encoded: Array, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        places, binnings = self.histogram.places(encoded), self._binnings(unit)
        cells = rounded(encoded, self.histogram.dropped)
        for fold in folds:
            counts = self.histogram.counts_without(places[fold], targets.take(fold)) / unit
            curve, informed = _tempered(
                self._smoothed_curve(counts), self.rules.curve_limit, cells[fold]
            )
            bins = self._lifts(counts, binnings, places[fold])
            yield by_class(np.concatenate([curve[None], bins]) * informed, informed)

    def without_singles(self, unit: float) -> Self:
        lone = is_single(self.histogram.counts.sum(axis=1), unit)
        blanked = self.regrouped(np.where(lone, -1, np.arange(len(lone))))
        singles = is_single(blanked.histogram.counts.sum(axis=0), unit)
        return replace(blanked, kind=self.shown_type, histogram=blanked.histogram.paired(singles))

    def regrouped(self, origins: Array) -> Self:
        moments, histogram = self.moments.regrouped(origins), self.histogram.regrouped(origins)
        return replace(self, moments=moments, histogram=histogram)

    def plus(self, other: Self, sign: int) -> Self:
        return replace(
            self,
            kind=other.kind if self.kind == NUMERIC else self.kind,
            moments=self.moments.plus(other.moments, sign),
            histogram=self.histogram.plus(other.histogram, sign),
        )

    def occupied(self) -> Array:
        return self.moments.occupied()

    def stored(self) -> Stored:
        stored = Stored({"rules": self.rules._asdict()})
        stored.nest("moments", self.moments.stored())
        stored.nest("histogram", self.histogram.stored())
        return stored

    @classmethod
    def restored(cls, name: str, kind: str, stored: Stored, classes: int) -> Self:
        moments = Moments.restored(stored.part("moments"), classes, 1)
        rules = (stored.part("rules").number(rule, 1e-9, 100) for rule in NumberRules._fields)
        histogram = Histogram.restored(stored.part("histogram"), classes)
        return cls(name, kind, moments, histogram, NumberRules(*rules))

    def _binnings(self, unit: float) -> list[Array]:
        rows = self.histogram.counts.sum() / unit
        coarse, fine = rows ** min(self.rules.coarse_power, 1), self.rules.fine_factor * rows**0.5
        starts = self.histogram.starts
        return [starts(max(round(coarse), 2), 1), starts(max(round(fine), 2), 0.5)]

    def _lifts(self, counts: Array, binnings: list[Array], places: Array) -> Array:
        """Return each binning's evidence for those values of the histogram; none for -1."""
        tables, totals = [], counts.sum(axis=1)
        smoothings = self.rules.coarse_smoothing, self.rules.fine_smoothing
        for starts, smoothing in zip(binnings, smoothings, strict=True):
            binned = np.column_stack([np.zeros(len(counts)), np.add.reduceat(counts, starts, 1)])
            lifts = lift(binned, totals, smoothing)
            tables.append(lifts.take(starts.searchsorted(places, "right"), axis=1))
        return np.stack(tables)

    def _smoothed_curve(self, counts: Array) -> Distributions:
        moments = CentralMoments.of_counts(self.histogram.values, counts)
        # A fraction of a typical row keeps a class that has been constant from being certain.
        return self._curve(moments.smoothed(self.rules.curve_smoothing))

    def _curve(self, moments: CentralMoments) -> Distributions:
        family = Poissons if self.shown_type == "count" else Normals
        return family.of(moments, VARIANCE_FLOOR)


def _tempered(curve: Distributions, limit: float, cells: Array) -> tuple[Array, Array]:
    """Limit what one cell can say: real columns have far longer tails than these curves."""
    evidence, informed = evidence_of(curve, cells[:, None])
    np.maximum(evidence, -1e12, out=evidence)
    evidence -= evidence.max(axis=0)
    evidence /= 1 - evidence / limit
    return evidence, informed


@dataclass(frozen=True)
class _Curve(FindingScorer):
    histogram: Histogram
    curve: Distributions

    def __call__(self, encoded: Array) -> Evidence:
        return by_class(*evidence_of(self.curve, encoded[:, None]))

    def class_totals(self) -> Array:
        # Asked once for each class, and the ranges are far fewer than the histogram's values.
        totals: Array = sum(
            (one.counts for one in self._ranges), np.zeros(len(self.histogram.counts))
        )
        return totals

    def findings(self, place: int) -> list[Finding]:
        return self._ranges

    @cached_property
    def _ranges(self) -> list[Finding]:
        values, counts = self.histogram.values, self.histogram.counts
        evidence = self(values).scores
        starts, found = self.histogram.starts(_RANGES_TO_REPORT, 1), []
        for span in np.split(np.arange(len(values)), starts[1:]):
            if len(span):
                low, high = values[span[[0, -1]]]
                words = f"= {low:g}" if low == high else f"from {low:g} to {high:g}"
                average = np.average(evidence[span], 0, counts[:, span].sum(axis=0))
                found.append(Finding(words, average, counts[:, span].sum(axis=1)))
        return found


@dataclass(frozen=True)
class _CurveAndBins(_Curve):
    curve_limit: float
    curve_weight: float
    edges: Array  # rising
    table: Array  # (classes, bins + 1)

    def __call__(self, encoded: Array) -> Evidence:
        cells = rounded(encoded, self.histogram.dropped)
        evidence, informed = _tempered(self.curve, self.curve_limit, cells)
        evidence *= self.curve_weight
        evidence += self.table.take(search(self.edges, cells), axis=1) * informed
        return by_class(evidence, informed)
