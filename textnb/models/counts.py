"""The table of counts by term and class, and the one way to change it."""

import copy
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from textnb.io.modelfile import Stored, expect, narrowed
from textnb.models.labels import Label, positions, sorted_classes, stored_classes
from textnb.models.rows import (
    Array,
    Rows,
    grown,
    index_type,
    offsets,
    ranges,
    run_starts,
    segment_sums,
)
from textnb.models.textbook import Totals

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LARGEST_COUNT = 2**48


class TermCounts(NamedTuple):
    """Some terms' rows of a table."""

    by_class: Rows
    everywhere: Array  # the row's sum, unless documents can have several tags or none

    def plus(self, other: "TermCounts", width: int, sign: int) -> "TermCounts":
        by_class = self.by_class.plus(other.by_class, width, sign)
        return TermCounts(by_class, self.everywhere + sign * other.everywhere)

    def take(self, rows: Array) -> "TermCounts":
        return TermCounts(self.by_class.take(rows), self.everywhere.take(rows))


class Margins(NamedTuple):
    """The totals of a table: all that a term's weights depend on beside its own row."""

    by_class: Totals
    documents: int
    occurrences: int

    def plus(self, other: "Margins", sign: int, new_terms: int) -> "Margins":
        ours, theirs = self.by_class, other.by_class
        return Margins(
            Totals(
                ours.documents + sign * theirs.documents,
                ours.occurrences + sign * theirs.occurrences,
                ours.terms + new_terms,
            ),
            self.documents + sign * other.documents,
            self.occurrences + sign * other.occurrences,
        )

    def spread(self, columns: Array, width: int) -> "Margins":
        """Move the classes to those columns of a wider table."""
        wide = np.zeros((2, width), np.int64)
        wide[:, columns] = self.by_class.documents, self.by_class.occurrences
        return self._replace(by_class=Totals(wide[0], wide[1], self.by_class.terms))


class Delta(NamedTuple):
    """The counts of a batch, apart from any table."""

    classes: list[Label]
    terms: Array
    counts: TermCounts
    margins: Margins

    @classmethod
    def tally(cls, documents: Rows, members: Rows, classes: list[Label], multilabel: bool) -> Self:
        """Count the entries of documents under the classes that `members` gives them."""
        width = max(len(classes), 1)
        tagged = documents.take(members.owners()) if multilabel else documents
        cells = tagged.columns.astype(index_type((int(tagged.columns.max(initial=0)) + 1) * width))
        cells *= width
        cells += members.columns.repeat(tagged.lengths)
        cells, counts = _runs(cells)
        owners = cells // width
        if multilabel:
            terms, everywhere = _runs(documents.columns.copy())
            bounds = np.append(owners.searchsorted(terms), len(cells))
        else:
            bounds = np.append(run_starts(owners).nonzero()[0], len(cells))
            terms, everywhere = owners.take(bounds[:-1]), segment_sums(counts, bounds)
        by_class = Rows(bounds, (cells - owners * width).astype(np.int32, copy=False), counts)
        totals = Totals(
            np.bincount(members.columns, minlength=len(classes)),
            np.bincount(members.columns, tagged.lengths, len(classes)).astype(np.int64),
            len(terms),
        )
        margins = Margins(totals, documents.height, len(documents.columns))
        return cls(classes, terms.astype(np.intp), TermCounts(by_class, everywhere), margins)

    def among(self, classes: list[Label]) -> "Delta":
        """Return the same counts with columns for a superset of the classes."""
        if classes == self.classes:
            return self
        columns, rows = positions(self.classes, classes), self.counts.by_class
        moved = rows._replace(columns=columns.take(rows.columns))
        counts = self.counts._replace(by_class=moved)
        return Delta(classes, self.terms, counts, self.margins.spread(columns, len(classes)))


def _runs(values: Array) -> tuple[Array, Array]:
    """Sort in place; return the distinct values and how often each occurs."""
    values.sort()
    starts = np.append(run_starts(values).nonzero()[0], len(values))
    return values.take(starts[:-1]), starts[1:] - starts[:-1]


def not_learned(reason: str) -> ValueError:
    return ValueError(
        f"cannot forget what was not learned: {reason}; "
        "give the same texts and labels that the model was given"
    )


class CountTable:
    """Sparse counts whose updates cost only as much as the rows that they touch.

    Adding to a CSR matrix rewrites all of it. Here a changed row is appended to the arrays
    instead, and the gaps are closed once they outweigh the rest.
    """

    def __init__(self) -> None:
        self.classes: list[Label] = []
        nothing = np.zeros(0, np.int64)
        self.margins = Margins(Totals(nothing, nothing, 0), 0, 0)
        self.dropped = 0  # terms that were pruned, which the margins still count
        self.entries = 0
        # These three are by term, and end in a spare zero that stands for all later terms.
        self._starts = np.zeros(1, np.int64)
        self._lengths = np.zeros(1, np.int32)
        self._everywhere = np.zeros(1, np.int64)
        self._columns, self._values = np.zeros(0, np.int32), np.zeros(0, np.int64)
        self._used = 0

    @property
    def size(self) -> int:
        """The number of terms that have counts."""
        return self.margins.by_class.terms - self.dropped

    def terms(self) -> Array:
        return (self._everywhere > 0).nonzero()[0]

    def everywhere(self, terms: Array) -> Array:
        return self._everywhere.take(terms, mode="clip")

    def rows(self, terms: Array) -> TermCounts:
        starts, lengths = (part.take(terms, mode="clip") for part in (self._starts, self._lengths))
        places, bounds = ranges(starts, lengths)
        by_class = Rows(bounds, self._columns.take(places), self._values.take(places))
        return TermCounts(by_class, self.everywhere(terms))

    def first_entries(self, terms: Array) -> tuple[Array, Array, Array]:
        """Return each term's first class and count, and whether they are all there is to it."""
        if not self.entries:
            return terms, terms, np.zeros(len(terms), bool)
        starts = self._starts.take(terms)
        values = self._values.take(starts, mode="clip")
        alone = (self._lengths.take(terms) == 1) & (values == self._everywhere.take(terms))
        return self._columns.take(starts, mode="clip"), values, alone

    def column(self, place: int) -> tuple[Array, Array]:
        """Return the terms that have a count in one class, and those counts."""
        terms = self._lengths.nonzero()[0]
        terms = terms[self._starts.take(terms).argsort()]
        entries = (self._columns[: self._used] == place).nonzero()[0]
        owners = terms.take(self._starts.take(terms).searchsorted(entries, "right") - 1)
        # Some entries lie in the gaps between rows.
        within = entries - self._starts.take(owners)
        current = (within >= 0) & (within < self._lengths.take(owners))
        return owners[current], self._values.take(entries[current])

    def matrix(self, terms: Array) -> "csr_array[Any]":
        return self.rows(terms).by_class.matrix(len(self.classes))

    def as_delta(self, terms: Array) -> Delta:
        return Delta(self.classes, terms, self.rows(terms), self.margins)

    def copy(self) -> Self:
        return copy.deepcopy(self)

    def update(self, delta: Delta, sign: int = 1, binary: bool = False) -> None:
        """Add a delta, or subtract it if the counts allow. Classes come and go with their documents."""
        classes = self.classes
        if not set(delta.classes) <= set(classes):
            if sign < 0:
                raise not_learned(f"it has no class {min({*delta.classes} - {*classes})!r}")
            classes = sorted_classes([*classes, *delta.classes])
        before, delta = self.as_delta(delta.terms).among(classes), delta.among(classes)
        after = delta.counts
        if self.margins.documents or sign < 0:
            after = before.counts.plus(delta.counts, max(len(classes), 1), sign)
        new_terms = np.count_nonzero(after.everywhere) - np.count_nonzero(before.counts.everywhere)
        margins = before.margins.plus(delta.margins, sign, int(new_terms))
        if sign < 0:
            self._check(Delta(classes, delta.terms, after, margins), binary)

        self._move_classes(classes)
        self._write(delta.terms, after)
        self.margins = margins
        if sign < 0 and not (kept := margins.by_class.documents > 0).all():
            self._move_classes([label for label, keep in zip(classes, kept, strict=True) if keep])
            documents, occurrences, terms = margins.by_class
            self.margins = margins._replace(
                by_class=Totals(documents[kept], occurrences[kept], terms)
            )

    def absorb(self, other: "CountTable", terms: Array, numbers: Array) -> None:
        """Add those terms of another table, under their numbers here; its others count as dropped."""
        dropped = other.margins.by_class.terms - len(terms)
        self.update(other.as_delta(terms)._replace(terms=numbers.take(terms).astype(np.intp)))
        totals = self.margins.by_class
        self.margins = self.margins._replace(by_class=totals._replace(terms=totals.terms + dropped))
        self.dropped += dropped

    def _check(self, left: Delta, binary: bool) -> None:
        """Refuse a remainder that no set of documents could have produced."""
        documents, occurrences, _ = left.margins.by_class
        rows, everywhere = left.counts
        if documents.min(initial=0) < 0 or left.margins.documents < documents.max(initial=0):
            raise not_learned("the model has fewer documents of that label")
        if (
            (rows.values < 0).any()
            or (everywhere.repeat(rows.lengths) < rows.values).any()
            or (everywhere < 0).any()
        ):
            raise not_learned("a text holds words that the model has not counted for its label")
        if occurrences[documents == 0].any() or (
            left.margins.occurrences and not left.margins.documents
        ):
            raise not_learned("words would be left without any document to hold them")
        if binary:
            changed = documents[documents < self.margins.by_class.documents]
            common = self._everywhere > changed.min(initial=left.margins.documents)
            common[left.terms] = False
            for counts in (rows, self.rows(common.nonzero()[0]).by_class):
                if (counts.values > documents[counts.columns]).any():
                    raise not_learned("a text lacks a word that every text of its label held")

    def _move_classes(self, classes: list[Label]) -> None:
        if classes != self.classes:
            # A class that is leaving has entries only in the gaps, so any column will do for it.
            places = {label: place for place, label in enumerate(classes)}
            moved = np.array([places.get(label, 0) for label in self.classes] + [0], np.int32)
            self._columns, self.classes = moved.take(self._columns), classes

    def _write(self, terms: Array, counts: TermCounts) -> None:
        size = int(terms.max(initial=0)) + 2
        self._starts, self._lengths = grown(self._starts, size), grown(self._lengths, size)
        self._everywhere = grown(self._everywhere, size)
        rows = counts.by_class
        self.entries += len(rows.values) - int(self._lengths.take(terms).sum())
        if self._used > 2 * self.entries + 1024:
            self._lengths[terms] = 0
            self._starts, self._columns, self._values = self.rows(
                np.arange(len(self._starts))
            ).by_class
            self._starts, self._used = self._starts[:-1], len(self._values)
        start, self._used = self._used, self._used + len(rows.values)
        self._columns, self._values = (
            grown(self._columns, self._used),
            grown(self._values, self._used),
        )
        self._columns[start : self._used], self._values[start : self._used] = rows[1:]
        self._starts[terms] = np.add(rows.bounds[:-1], start, dtype=np.int64)
        self._lengths[terms], self._everywhere[terms] = rows.lengths, counts.everywhere

    def stored(self, terms: Array, multilabel: bool) -> Stored:
        """Return the table with its rows in that order. Only these terms may have counts."""
        rows, everywhere = self.rows(terms)
        by_class, documents, occurrences = self.margins
        arrays = {
            "lengths": rows.lengths,
            "columns": rows.columns,
            "values": rows.values,
            "class_documents": by_class.documents,
            "class_occurrences": by_class.occurrences,
        } | ({"everywhere": everywhere} if multilabel else {})
        header = {"classes": self.classes, "totals": [documents, occurrences, self.dropped]}
        return Stored(header, {name: narrowed(array) for name, array in arrays.items()})

    @classmethod
    def restored(cls, stored: Stored, size: int, multilabel: bool) -> Self:
        def counts(
            name: str, length: int | None, low: int = 0, high: int = _LARGEST_COUNT
        ) -> Array:
            return stored.array(name, "u", length, low=low, high=high)

        table = cls()
        table.classes = stored_classes(stored.header["classes"])
        width = len(table.classes)
        table._lengths = _with_spare(counts("lengths", size, high=width), np.int32)
        bounds = offsets(table._lengths)
        table._starts = bounds[:-1]
        table._used = table.entries = int(bounds[-1])
        table._columns = counts("columns", table.entries, high=width - 1).astype(np.int32)
        table._values = counts("values", table.entries, low=1).astype(np.int64)
        falls = (table._columns[1:] <= table._columns[:-1]).nonzero()[0] + 1
        opens_row = np.zeros(table.entries + 1, bool)
        opens_row[bounds] = True
        expect(opens_row.take(falls).all(), "order of counts")
        table._everywhere = np.diff(offsets(table._values).take(bounds))
        if multilabel:
            table._everywhere = _with_spare(counts("everywhere", size), np.int64)
            expect((table._everywhere.repeat(table._lengths) >= table._values).all(), "counts")
        documents, occurrences, table.dropped = totals = stored.header["totals"]
        expect(
            all(type(total) is int and 0 <= total <= _LARGEST_COUNT for total in totals), "totals"
        )
        by_class = Totals(
            counts("class_documents", width, low=1, high=documents).astype(np.int64),
            counts("class_occurrences", width, high=occurrences).astype(np.int64),
            int(np.count_nonzero(table._everywhere)) + table.dropped,
        )
        expect(multilabel or by_class.documents.sum() == documents, "totals")
        counted = int(table._everywhere.sum())
        expect(counted == occurrences or (table.dropped and counted < occurrences), "totals")
        table.margins = Margins(by_class, documents, occurrences)
        return table


def _with_spare(array: Array, kind: type) -> Array:
    longer: Array = np.zeros(len(array) + 1, kind)
    longer[:-1] = array
    return longer
