"""Text columns: the text source, reading cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from textnb.core.csr import Array, Rows
from textnb.core.explanation import Contribution
from textnb.core.source import Evidence, Scorer
from textnb.core.targets import Targets
from textnb.core.threads import in_threads
from textnb.tables.cells import as_texts, checksums
from textnb.tables.column import Column, ColumnScorer
from textnb.text.chunks import chunks
from textnb.text.source import TextSource
from textnb.text.terms import Documents


@dataclass(frozen=True)
class TextColumn(TextSource, Column):
    name: str = ""
    why_silent: ClassVar = "no known word"
    is_whole_record: ClassVar = False

    @property
    def shown_type(self) -> str:
        return "text"

    def encode(self, cells: Any, learn: bool = True) -> Documents:
        texts, codes = as_texts(self.name, cells)
        scans = in_threads(self.finder.scan, chunks(texts or [""]), busy=True)
        return Documents.joined([self.documents(scanned, learn) for scanned in scans]).take(codes)

    def scorable(self, cells: Any) -> Documents:
        return self.encode(cells, learn=False)

    def keys(self, encoded: Documents, cells: Any) -> Array:
        texts = as_texts(self.name, cells)
        return checksums(texts.renamed([text.strip().casefold() for text in texts.values]))

    def near_copies(self, encoded: Documents) -> None:
        """Rows with the same text may differ in every other column."""

    def weight(self, coefficients: Array, unit: float) -> float:
        default, _, signed = self.parts(unit)
        return float(coefficients[~signed].sum() / default[~signed].sum())

    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        return _TextScorer(
            self, super().scorer(coefficients, unit), self.table.totals.occurrences > 0
        )

    def held_out(
        self, encoded: Documents, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        has_text = self.table.totals.occurrences > 0
        return (
            _filled_in(own, has_text) for own in super().held_out(encoded, targets, folds, unit)
        )

    def _weighted(self, terms: Rows, targets: Targets) -> tuple[Targets, Array | None]:
        # A blank cell is missing, and no document.
        filled = targets._replace(weights=targets.row_weights() * (terms.lengths > 0))
        return super()._weighted(terms, filled)

    def named(self, name: str) -> Self:
        return replace(self, name=name)


def _filled_in(evidence: Evidence, has_text: Array) -> Evidence:
    """Give a class that the column has never seen the others' average."""
    if has_text.any() and not has_text.all():
        evidence.scores[:, ~has_text] = evidence.scores[:, has_text].mean(axis=1, keepdims=True)
    return evidence


@dataclass(frozen=True)
class _TextScorer(ColumnScorer):
    text: Scorer
    has_text: Array  # by class

    def __call__(self, encoded: Documents) -> Evidence:
        return _filled_in(self.text(encoded), self.has_text)

    def top_terms(self, place: int, count: int) -> list[Contribution]:
        terms = self.text.top_terms(place, count) if self.has_text[place] else []
        return [Contribution(f"{self.column.name} has {words}", weight) for words, weight in terms]
