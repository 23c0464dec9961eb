"""The sparse table of counts by term and class, under both text and arrays."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.csr import (
    Array,
    Rows,
    blocks,
    gathered,
    index_type,
    marked,
    offsets,
    ranges,
    run_starts,
    segment_sums,
)
from textnb.core.labels import regrouped
from textnb.core.memory import grown, zeros
from textnb.core.source import Statistic
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored, expect, narrowed
from textnb.naive_bayes.tally import NotLearnedError, combined, difference

# Gaps are closed once they exceed this share of the entries by this many.
_MOST_GAPS, _SPARE_ENTRIES = 0.5, 1024
_NOT_COUNTED = "it holds words or features that the model has not counted for its label"


class Totals(NamedTuple):
    """All that a term's weights depend on beside its own row."""

    documents: Array  # by class
    occurrences: Array  # by class: the sum of its counts
    terms: int
    # With tags these are not the sums of the first two.
    all_documents: float
    all_occurrences: float

    @classmethod
    def of(cls, lengths: Array, targets: Targets, term_weights: Array | None, terms: int) -> Self:
        """Sum documents that hold so many terms, each of which counts `term_weights` times."""
        sizes = lengths * (1.0 if term_weights is None else term_weights)
        by_class = targets._replace(weights=sizes).class_counts()
        sums = float(targets.row_weights().sum()), float(sizes.sum())
        return cls(targets.class_counts(), by_class, terms, *sums)

    def plus(self, other: "Totals", sign: int, terms: int) -> "Totals":
        ours, theirs = (np.concatenate([*side[:2], side[3:]]) for side in (self, other))
        sums = ours + theirs if sign > 0 else np.maximum(difference(ours, theirs), 0)
        classes = len(self.documents)
        return Totals(sums[:classes], sums[classes:-2], terms, *sums[-2:].tolist())


class TermCounts(NamedTuple):
    """Some terms' rows of a table."""

    by_class: Rows
    # The row's sum, unless documents can have several tags or none. Repeats are in it if they
    # are counted at all.
    document_frequency: Array

    def take(self, rows: Array) -> "TermCounts":
        return TermCounts(self.by_class.take(rows), self.document_frequency.take(rows))

    def minus(self, other: "TermCounts", width: int) -> tuple["TermCounts", bool]:
        """Subtract, stopping at zero; and say whether that stop was needed."""
        ours, theirs = self.by_class, other.by_class
        cells, wanted = (rows.owners() * width + rows.indices for rows in (ours, theirs))
        places = cells.searchsorted(wanted)
        found = np.append(cells, -1).take(places) == wanted
        places, left = places[found], ours.data.copy()
        left[places] = difference(left.take(places), theirs.data[found])
        frequency = difference(self.document_frequency, other.document_frequency)
        overdrawn = not found.all() or min(left.min(initial=0), frequency.min(initial=0)) < 0
        rows = ours._replace(data=left).where(left > 0)
        return TermCounts(rows, np.maximum(frequency, 0)), bool(overdrawn)


class _Pointers(NamedTuple):
    """Where some terms' rows lie in a table's arrays."""

    terms: Array
    starts: Array
    lengths: Array
    document_frequency: Array  # a table keeps this only with tags


@dataclass
class CountTable(Statistic):
    """Sparse counts whose updates cost only as much as the rows that they touch.

    Adding to a CSR matrix rewrites all of it. Here `plus` appends the changed rows to the arrays,
    where the old table does not see them, and `commit` points their terms at them. A batch's own
    counts are a table that is never committed.

    Each array has the narrowest type that holds it exactly, as in a file; `rows` widens them.
    """

    totals: Totals
    multilabel: bool = False
    binary: bool = False  # a document counts a term at most once, which forgetting can check
    lenient: bool = False  # subtraction stops at zero instead of being refused
    dropped: int = 0  # terms that were pruned, which the totals still count
    entries: int = 0
    height: int = 0  # the rows to store, where terms are the columns of a matrix
    # These three are by term, and end in a spare zero that stands for all later terms.
    _starts: Array = field(default_factory=partial(np.zeros, 1, np.int32))
    _lengths: Array = field(default_factory=partial(np.zeros, 1, np.uint8))
    _document_frequency: Array = field(default_factory=partial(np.zeros, 1, np.uint8))
    _indices: Array = field(default_factory=partial(np.zeros, 0, np.uint8))
    _data: Array = field(default_factory=partial(np.zeros, 0, np.uint8))
    _used: int = 0
    _pending: _Pointers | None = None

    @classmethod
    def empty(cls, multilabel: bool = False, binary: bool = False, lenient: bool = False) -> Self:
        return cls(Totals(np.zeros(0), np.zeros(0), 0, 0.0, 0.0), multilabel, binary, lenient)

    @classmethod
    def of_rows(cls, rows: Rows, targets: Targets) -> Self:
        """Take the counts that some records have given, with a row for every term."""
        terms, height = rows.lengths.nonzero()[0], rows.height
        rows = rows._replace(indptr=np.append(rows.indptr.take(terms), len(rows.data)))
        documents = targets.class_counts()
        occurrences = np.bincount(rows.indices, rows.data, len(documents)).astype(float)
        sums = float(documents.sum()), float(occurrences.sum())
        table = cls(Totals(documents, occurrences, len(terms), *sums), height=height)
        return table._of_batch(terms, TermCounts(rows, rows.sums()))

    @classmethod
    def of_documents(cls, documents: Rows, targets: Targets, term_weights: Array | None) -> Self:
        """Count each entry of each document, `term_weights` times, in that document's classes."""
        members, width = targets.rows(), max(len(targets.classes), 1)
        owners = members.owners() if targets.multilabel else slice(None)
        tagged = documents.take(members.owners()) if targets.multilabel else documents
        weights = None if term_weights is None else term_weights[owners]
        cells = tagged.indices.astype(index_type((int(tagged.indices.max(initial=0)) + 1) * width))
        cells *= width
        cells += members.indices.astype(cells.dtype).repeat(tagged.lengths)
        cells, counts = _summed(cells, weights, tagged.lengths)
        rows = cells // width
        if targets.multilabel:
            terms, frequency = _summed(documents.indices.copy(), term_weights, documents.lengths)
            indptr = np.append(rows.searchsorted(terms), len(cells))
        else:
            indptr = np.append(run_starts(rows).nonzero()[0], len(cells))
            terms, frequency = rows.take(indptr[:-1]), segment_sums(counts, indptr)
        by_class = Rows(indptr, (cells - rows * width).astype(np.int32, copy=False), counts)
        totals = Totals.of(documents.lengths, targets, term_weights, len(terms))
        table = cls(totals, targets.multilabel)
        return table._of_batch(terms.astype(np.intp), TermCounts(by_class, frequency))

    @property
    def width(self) -> int:
        return len(self.totals.documents)

    @property
    def size(self) -> int:
        """The number of terms that have counts."""
        return self.totals.terms - self.dropped

    def terms(self) -> Array:
        return marked(self._sizes > 0)

    def knows(self, terms: Array) -> Array:
        """Mark the terms that have counts."""
        return self._sizes.take(terms, mode="clip") > 0

    def document_frequency(self, terms: Array) -> Array:
        frequency = np.empty(len(terms))
        for block in blocks(len(terms)):
            frequency[block] = self.rows(terms[block]).document_frequency
        return frequency

    def rows(self, terms: Array) -> TermCounts:
        starts, lengths = (a.take(terms, mode="clip") for a in (self._starts, self._lengths))
        places, indptr = ranges(starts, lengths)
        rows = _widened(indptr, self._indices.take(places), self._data.take(places))
        if not self.multilabel:
            return TermCounts(rows, rows.sums())
        return TermCounts(rows, self._document_frequency.take(terms, mode="clip").astype(float))

    def contents(self) -> tuple[Array, TermCounts]:
        """Return the terms that have counts, and those counts; of a batch's table too."""
        if self._pending is None:
            return (terms := self.terms()), self.rows(terms)
        terms, starts, _, frequency = self._pending
        rows = _widened(np.append(starts, self._used), self._indices, self._data)
        return terms, TermCounts(rows, frequency)

    def first_entries(self, terms: Array) -> tuple[Array, Array, Array]:
        """Return each term's first class and count, and whether they are all there is to it."""
        if not self.entries:
            return terms, terms, np.zeros(len(terms), bool)
        starts, alone = self._starts.take(terms), self._lengths.take(terms) == 1
        data = self._data.take(starts, mode="clip")
        if self.multilabel:
            alone &= data == self._document_frequency.take(terms)
        return self._indices.take(starts, mode="clip"), data, alone

    def column(self, place: int) -> tuple[Array, Array]:
        """Return the terms that have a count in one class, and those counts."""
        terms, entries = self._owners((self._indices[: self._used] == place).nonzero()[0])
        return terms, self._data.take(entries).astype(float)

    def holding(self, terms: Array, counts: TermCounts, totals: Totals | None = None) -> Self:
        """Return an uncommitted table of these rows alone. Terms left out count as dropped."""
        totals = totals or self.totals
        empty = type(self)(totals, self.multilabel, self.binary, self.lenient, height=self.height)
        empty.dropped = totals.terms - int(np.count_nonzero(counts.document_frequency))
        return empty._with_rows(terms, counts)

    def plus(self, other: Self, sign: int) -> Self:
        terms, theirs = other.contents()
        before = self.rows(terms)
        if sign > 0:
            rows = before.by_class.plus(theirs.by_class, self.width)
            after = TermCounts(rows, before.document_frequency + theirs.document_frequency)
        else:
            after, overdrawn = before.minus(theirs, self.width)
            if overdrawn and not self.lenient:
                raise NotLearnedError(_NOT_COUNTED)
            if not self.multilabel:
                after = TermCounts(after.by_class, after.by_class.sums())
        gained = np.count_nonzero(after[1]) - np.count_nonzero(before[1]) + other.dropped
        table = self._with_rows(terms, after)
        table.dropped += other.dropped
        table.totals = self.totals.plus(other.totals, sign, self.totals.terms + int(gained))
        if sign < 0 and not self.lenient:
            self._check_remainder(terms, after, table.totals)
        return table

    def commit(self) -> None:
        if self._pending is None:
            return
        terms, starts, lengths, frequency = self._pending
        size = int(terms.max(initial=0)) + 2
        self._starts = grown(self._starts, size, index_type(self._used))
        self._lengths = grown(self._lengths, size, np.min_scalar_type(self.width))
        self._starts[terms], self._lengths[terms] = starts, lengths
        if self.multilabel:
            frequency = narrowed(frequency)
            self._document_frequency = grown(self._document_frequency, size, frequency.dtype)
            self._document_frequency[terms] = frequency
        self._pending = None
        if self._used > (1 + _MOST_GAPS) * self.entries + _SPARE_ENTRIES:
            size = self.terms().max(initial=0) + 2
            starts, lengths = self._starts[:size], self._lengths[:size]
            self._indices, self._data = gathered(starts, lengths, self._indices, self._data)
            self._starts, self._lengths, self._used = _starts_of(lengths), lengths, self.entries

    def regrouped(self, origins: Array) -> Self:
        places = np.full(self.width + 1, -1, np.int32)
        places[origins] = np.arange(len(origins))
        documents, occurrences = (regrouped(totals, origins) for totals in self.totals[:2])
        totals = self.totals._replace(documents=documents, occurrences=occurrences)
        kept = places[:-1][places[:-1] >= 0]
        if len(kept) == self.width and (kept[1:] > kept[:-1]).all():
            places = places.astype(np.min_scalar_type(len(origins)))
            return replace(self, totals=totals, _indices=places[self._indices])
        terms, (rows, frequency) = self.contents()
        rows = rows._replace(indices=places.take(rows.indices))
        rows = rows.where(rows.indices >= 0).sorted(len(origins))
        if not self.multilabel:
            frequency = rows.sums()
            totals = totals._replace(
                terms=int(np.count_nonzero(frequency)) + self.dropped,
                all_documents=float(documents.sum()),
                all_occurrences=float(occurrences.sum()),
            )
        table = self.holding(terms, TermCounts(rows, frequency), totals)
        table.commit()
        return table

    def occupied(self) -> Array:
        occupied: Array = (self.totals.occurrences > 0) & (not self.lenient)
        return occupied

    @property
    def _sizes(self) -> Array:
        """By term, zero where it has no counts. With tags, only untagged texts may hold it."""
        return self._document_frequency if self.multilabel else self._lengths

    def _owners(self, entries: Array) -> tuple[Array, Array]:
        """Return the terms of these rising entries, and the entries less those between rows."""
        before = np.zeros(self._used + 1, index_type(self._used))
        before[entries + 1] = 1
        np.add.accumulate(before, out=before, dtype=before.dtype)
        firsts = before[self._starts]
        counts = before[self._starts + self._lengths] - firsts
        terms = counts.nonzero()[0]
        return terms.repeat(counts[terms]), entries.take(ranges(firsts[terms], counts[terms])[0])

    def _of_batch(self, terms: Array, counts: TermCounts) -> Self:
        """Give an empty table these rows as they are."""
        (indptr, indices, data), frequency = counts
        self._pending = _Pointers(terms, indptr[:-1], counts.by_class.lengths, frequency)
        self._indices, self._data, self.entries, self._used = indices, data, len(data), len(data)
        return self

    def _with_rows(self, terms: Array, counts: TermCounts) -> Self:
        rows, start, indices, data = counts.by_class, self._used, self._indices, self._data
        if (used := start + len(rows.data)) > start:
            narrow = narrowed(rows.data)
            indices = grown(indices, used, np.min_scalar_type(self.width))
            data = grown(data, used, narrow.dtype)
            indices[start:used], data[start:used] = rows.indices, narrow
        starts = np.add(rows.indptr[:-1], start, dtype=np.int64)
        replaced = int(self._lengths.take(terms, mode="clip").sum())
        return replace(
            self,
            entries=self.entries + len(rows.data) - replaced,
            _indices=indices,
            _data=data,
            _used=used,
            _pending=_Pointers(terms, starts, rows.lengths, counts.document_frequency),
        )

    def _check_remainder(self, terms: Array, left: TermCounts, totals: Totals) -> None:
        """Refuse rows and totals, left by a subtraction, that no documents could have made."""
        rows, frequency = left
        if (difference(frequency.repeat(rows.lengths), rows.data) < 0).any():
            raise NotLearnedError(_NOT_COUNTED)
        if totals.all_occurrences and not totals.all_documents:
            raise NotLearnedError("counts would be left without any record to hold them")
        if self.binary:
            # A term that was not subtracted may now be in more documents than its class has.
            shrunk = totals.documents[totals.documents < self.totals.documents]
            entries = (self._data[: self._used] > shrunk.min(initial=np.inf)).nonzero()[0]
            entries = entries[self._data[entries] > totals.documents[self._indices[entries]]]
            others = np.setdiff1d(self._owners(entries)[0], terms) if len(entries) else entries
            for part in (rows, self.rows(others).by_class):
                combined(totals.documents.take(part.indices), part.data, -1)

    def stored(self, order: Array | None = None) -> Stored:
        """Return the table with its rows in that order. Only those terms may have counts."""
        order = np.arange(self.height) if order is None else order
        starts, lengths = _in_order(self._starts, order), _in_order(self._lengths, order)
        indices, data = gathered(starts, lengths, self._indices, self._data)
        arrays = {
            "lengths": lengths,
            "indices": indices,
            "data": data,
            "class_documents": self.totals.documents,
            "class_occurrences": self.totals.occurrences,
        }
        if self.multilabel:
            arrays["document_frequency"] = _in_order(self._document_frequency, order)
        header = {
            "documents": self.totals.all_documents,
            "occurrences": self.totals.all_occurrences,
            "dropped": self.dropped,
            "multilabel": self.multilabel,
        }
        return Stored(header, {name: narrowed(array) for name, array in arrays.items()})

    @classmethod
    def restored(cls, stored: Stored, terms: int, classes: int) -> Self:
        def counts(name: str, length: int, low: float = 0) -> Array:
            return stored.array(name, "uf", length, low=low, high=1e250)

        kind = np.min_scalar_type(classes)
        lengths = _with_spare(stored.array("lengths", "u", terms, high=classes), kind)
        starts, entries = _starts_of(lengths), int(lengths.sum())
        indices = stored.array("indices", "u", entries, high=classes - 1).astype(kind, copy=False)
        data = counts("data", entries, low=np.nextafter(0, 1))
        falls = np.zeros(entries + 1, bool)
        np.less_equal(indices[1:], indices[:-1], out=falls[1:-1])
        falls[starts] = False
        expect(not falls.any(), "order of counts")
        frequency = np.zeros(1, np.uint8)
        if multilabel := stored.flag("multilabel"):
            frequency = counts("document_frequency", terms)
            expect((difference(frequency.repeat(lengths[:-1]) * 1.0, data) >= 0).all(), "counts")
            frequency = _with_spare(frequency, frequency.dtype)
        dropped = stored.whole("dropped")
        totals = Totals(
            counts("class_documents", classes).astype(float),
            counts("class_occurrences", classes).astype(float),
            int(np.count_nonzero(frequency if multilabel else lengths)) + dropped,
            stored.number("documents"),
            stored.number("occurrences"),
        )
        expect(totals.documents.all() or totals.documents[indices].all(), "totals")
        arrays = starts, lengths, frequency, indices, data
        return cls(totals, multilabel, False, False, dropped, entries, terms, *arrays, entries)


def _widened(indptr: Array, indices: Array, data: Array) -> Rows:
    return Rows(indptr, indices.astype(np.int32, copy=False), data.astype(float, copy=False))


def _starts_of(lengths: Array) -> Array:
    starts = zeros(len(lengths), index_type(int(lengths.sum())))
    starts[1:] = lengths[:-1]
    return np.add.accumulate(starts, out=starts, dtype=starts.dtype)


def _in_order(by_term: Array, order: Array) -> Array:
    ordered = np.empty(len(order), by_term.dtype)
    for block in blocks(len(order)):
        ordered[block] = by_term.take(order[block], mode="clip")
    return ordered


def _summed(cells: Array, weights: Array | None, lengths: Array) -> tuple[Array, Array]:
    """Return the distinct cells and their counts; each run of `lengths` has one of the weights.

    It may sort `cells` in place.
    """
    # Sorting cells alone is several times faster than carrying weights along, so only the
    # documents whose weight is not 1 are looked up afterwards.
    odd = np.zeros(0, np.intp) if weights is None else (weights != 1).nonzero()[0]
    odd_cells = cells.take(ranges(offsets(lengths).take(odd), lengths.take(odd))[0])
    cells.sort()
    starts = np.append(run_starts(cells).nonzero()[0], len(cells))
    cells, counts = cells.take(starts[:-1]), np.subtract(starts[1:], starts[:-1], dtype=float)
    if weights is not None and len(odd):
        order = odd_cells.argsort()
        places = cells.searchsorted(odd_cells.take(order))
        counts -= np.bincount(places, minlength=len(cells))
        odd_weights = weights.take(odd).repeat(lengths.take(odd)).take(order)
        counts += np.bincount(places, odd_weights, len(cells))
        cells, counts = cells[counts > 0], counts[counts > 0]
    return cells, counts


def _with_spare(array: Array, kind: "np.dtype[Any]") -> Array:
    longer = zeros(len(array) + 1, kind)
    longer[:-1] = array
    return longer
