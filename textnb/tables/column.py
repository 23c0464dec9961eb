"""A table's column as a source of evidence."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.explanation import Contribution, Reasons, along
from textnb.core.labels import log_shares
from textnb.core.source import Evidence, Parts, Scorer, Source
from textnb.core.targets import Targets
from textnb.io.terminal import cut_short
from textnb.naive_bayes.moments import ratio
from textnb.tables.cells import is_blank

_SHOWN_CHARACTERS = 40
# Columns overlap, so a column starts at somewhat less than the textbook's weight.
DEFAULT_WEIGHT = 0.7
# The prior's standard deviation around each default coefficient.
_SPREAD = 0.7


class Column(Source):
    name: str
    why_silent: ClassVar[str]  # why a cell that is not missing may give no evidence
    default: ClassVar[tuple[float, ...]]  # the coefficients of its parts

    @property
    @abstractmethod
    def shown_type(self) -> str: ...

    @abstractmethod
    def encode(self, cells: Any) -> Any:
        """Check and encode cells that are to be learned or forgotten."""

    def scorable(self, cells: Any) -> Any:
        """Check cells, and return them as the scorer takes them."""
        return self.for_scoring(self.encode(cells))

    @abstractmethod
    def counted(self, encoded: Any, targets: Targets) -> Self:
        """Return a batch's own statistics."""

    @abstractmethod
    def keys(self, encoded: Any, cells: Any) -> Array:
        """Return 64 bits for each cell, the same in any process."""

    @abstractmethod
    def without_singles(self, unit: float) -> Self:
        """Return a copy without what only one row has given it."""

    def parts(self, unit: float) -> Parts:
        size = len(self.default)
        return Parts(np.array(self.default), np.full(size, _SPREAD), np.zeros(size, bool))

    def weight(self, coefficients: Array, unit: float) -> float:
        """Return how much the column counts, where the textbook's count 1."""
        return float(coefficients.sum())


class Finding(NamedTuple):
    """Something that a column can show, for reports."""

    words: str
    evidence: Array  # (classes,)
    counts: Array  # (classes,)


@dataclass(frozen=True)
class ColumnScorer(Scorer):
    column: Column

    def reasons(self, value: Any, direction: Array) -> Reasons:
        """`value` is a column of one cell."""
        (cell,), name = value, self.column.name
        evidence = self(self.column.scorable(value))
        shown = name if is_blank(cell) else f"{name} = {_short(cell)}"
        if evidence.coverage[0]:
            return Reasons([Contribution(shown, along(evidence.scores[0], direction))], 0.0)
        why = "missing" if is_blank(cell) else self.column.why_silent
        return Reasons([Contribution(f"{shown} ({why}: no evidence)", 0.0)], 0.0)


class FindingScorer(ColumnScorer):
    """The scorer of a column whose top terms are its categories or ranges."""

    @abstractmethod
    def class_totals(self) -> Array:
        """Return how many of the column's cells each class has."""

    @abstractmethod
    def findings(self, place: int) -> Iterable[Finding]:
        """Return at least those that the class at this place has shown."""

    def top_terms(self, place: int, count: int) -> list[Contribution]:
        totals = self.class_totals()
        others = totals * (np.arange(len(totals)) != place)
        if not (totals[place] and others.any()):
            return []
        terms = []
        for words, evidence, counts in self.findings(place):
            excess = counts[place] / totals[place] - (counts.sum() - counts[place]) / others.sum()
            if excess > 0:
                lead = evidence[place] - np.logaddexp.reduce(
                    evidence + log_shares(others / others.sum())
                )
                terms.append(Contribution(f"{self.column.name} {words}", float(lead * excess)))
        return [term for term in terms if term.contribution > 0]


def by_class(scores: Array, informed: Array) -> Evidence:
    """Wrap (classes, rows) scores, or (parts, classes, rows); NumPy sweeps long rows fastest."""
    return Evidence(scores.T, informed)


def lift(counts: Array, class_totals: Array, smoothing: float) -> Array:
    """Return log P(value | class) / P(value), as if each value had a few more typical rows.

    Unlike Laplace smoothing, this does not make a rare value speak for the rare classes.
    """
    extra = smoothing * len(counts)
    shares = ratio(class_totals[:, None], class_totals.sum())
    lifts: Array = np.log((ratio(counts, shares) + extra) / (counts.sum(axis=0) + extra))
    lifts[shares[:, 0] == 0] = 0
    return lifts


def is_single(counts: Array, unit: float) -> Array:
    return counts <= unit * (1 + 1e-9)


def _short(cell: Any) -> str:
    return cut_short(str(cell).strip(), _SHOWN_CHARACTERS)
