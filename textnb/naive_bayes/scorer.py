"""Summing weights over documents, deriving only as many weights as pays."""

import threading
from collections.abc import Callable
from typing import Protocol

import numpy as np

from textnb.core.csr import Array, Rows, blocks, row_blocks, run_starts, sort_in_place
from textnb.core.threads import in_threads
from textnb.naive_bayes.counts import CountTable, TermCounts
from textnb.naive_bayes.weights import Weights, WeightTable

# Deriving the weights of any batch, however small, costs about as much as this many entries.
_CALL_COST = 8000
# Rows that hold one count up to this are worked out once for all the terms that share them.
_SHARED_UP_TO = 4
# Adding and taking away this rounds a weight to a multiple of 2⁻⁴⁰. Sums of such numbers are
# exact, so a score does not depend on how the terms happen to be numbered.
_GRID = 6144.0


class Rule(Protocol):
    """An event model: how counts become weights, and sums of weights become scores."""

    def weigh(self, counts: TermCounts, groups: Array) -> Weights: ...

    def uncorrected(self) -> "Rule":
        """Return the rule without any weights that ignore a term's counts by class."""

    def evidence(self, sums: Array, known: Array) -> Array:
        """Return scores without the prior, given each document's number of known terms."""

    def scale(self, sums: Array, known: Array) -> Array:
        """Return what `evidence` multiplies each document's sums by."""


class TermScorer:
    """Scores against one state of the counts.

    Every update changes every weight. So weights are derived just for the terms in hand, until
    that has cost as much as deriving all of them, and only then for the whole table.
    """

    def __init__(self, table: CountTable, rule: Rule, groups: Callable[[Array], Array]) -> None:
        self.rule = rule
        self.table, self._groups = table, groups
        self._spent = 0
        self._whole: tuple[WeightTable, Array] | None = None
        self._lock = threading.Lock()

    def weights(self, terms: Array, rule: Rule | None = None) -> Weights:
        return (rule or self.rule).weigh(self.table.rows(terms), self._groups(terms))

    def evidence(self, documents: Rows) -> tuple[Array, Array]:
        """Return the documents' scores without the prior, and their numbers of known terms."""
        if self._whole is None:
            self._spent += _CALL_COST + 8 * len(documents.indices)
            if self._spent > self.table.entries + 2 * _CALL_COST:
                self.prepare()
        if self._whole is None:
            terms, documents = renumbered(documents.where(self.table.knows(documents.indices)))
            weights = self._laid_out(terms)
        else:
            weights, rows = self._whole
            places = rows.take(documents.indices, mode="clip")
            documents = Rows(documents.indptr, places, documents.data).where(places)
        known = documents.lengths
        return self.rule.evidence(weights.sums(documents), known), known

    def prepare(self) -> None:
        """Derive the weights of the whole table."""
        with self._lock:
            if self._whole is None:
                terms, rows = self._distinct_rows()
                self._whole = self._laid_out(terms), rows

    def _laid_out(self, terms: Array) -> WeightTable:
        # Deriving takes some hundred bytes for each count, so it goes a block at a time.
        pieces = row_blocks(len(terms), 4 * self.table.entries // max(self.table.size, 1))
        parts = list(in_threads(self.weights, [terms[piece] for piece in pieces] or [terms]))
        weights = WeightTable.of(Weights.stack(parts))
        round_to_grid(weights.full)
        return weights

    def _distinct_rows(self) -> tuple[Array, Array]:
        """Return a term for each distinct row, and each term's row; row 0 is for unknown terms."""
        terms, width = self.table.terms(), self.table.width
        rows, own = np.zeros(terms.max(initial=0) + 2, np.int32), [np.zeros(1, np.intp)]
        # By group, count and class. A group is a byte, and few of these are ever touched.
        shared_rows, count = np.zeros(256 * _SHARED_UP_TO * width, np.int32), 1
        for block in blocks(len(terms)):
            some = terms[block].astype(np.intp)
            columns, values, alone = self.table.first_entries(some)
            shared = alone & (values <= _SHARED_UP_TO) & (values % 1 == 0)
            sharing, places = some[shared], shared.nonzero()[0]
            kinds = self._groups(sharing).astype(np.intp) * _SHARED_UP_TO
            kinds = (kinds + values.take(places).astype(np.intp) - 1) * width + columns.take(places)
            unseen = (shared_rows.take(kinds) == 0).nonzero()[0]
            new_kinds, firsts = np.unique(kinds.take(unseen), return_index=True)
            own.append(np.append(sharing.take(unseen.take(firsts)), some[~shared]))
            rows[own[-1]] = numbers = np.arange(count, count + len(own[-1]))
            count += len(numbers)
            shared_rows[new_kinds] = numbers[: len(new_kinds)]
            rows[sharing] = shared_rows.take(kinds)
        return np.concatenate(own), rows


def round_to_grid(weights: Array) -> None:
    weights += _GRID
    weights -= _GRID


def renumbered(documents: Rows) -> tuple[Array, Rows]:
    """Return the distinct terms of the documents, and the documents with places among those."""
    origins = sort_in_place(terms := documents.indices.astype(np.int64))
    first, places = run_starts(terms), np.empty(len(terms), np.int32)
    places[origins] = first.cumsum() - 1
    return terms[first], documents._replace(indices=places)
