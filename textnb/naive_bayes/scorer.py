"""Summing weights over documents, deriving only as many weights as pays."""

import threading
from collections.abc import Callable
from typing import Protocol

import numpy as np

from textnb.core.csr import (
    Array,
    Rows,
    blocks,
    marked,
    row_blocks,
    run_starts,
    sort_in_place,
    take_scattered,
)
from textnb.core.memory import grown, zeros
from textnb.core.threads import in_threads
from textnb.naive_bayes.counts import CountTable, TermCounts
from textnb.naive_bayes.weights import Weights, WeightTable

# Deriving the weights of any batch, however small, costs about as much as this many entries.
_CALL_COST = 8000
# Rows that hold one count up to this are worked out once for all the terms that share them.
_SHARED_UP_TO = 4
_UNSHARED = 1  # the kind of every other row; kind 0 is that of unknown terms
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
            places = take_scattered(rows, np.minimum(documents.indices, len(rows) - 1))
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
        parts = in_threads(self.weights, [terms[piece] for piece in pieces] or [terms])
        weights = WeightTable.of(parts, len(terms))
        round_to_grid(weights.full)
        return weights

    def _distinct_rows(self) -> tuple[Array, Array]:
        """Return a term for each distinct row, and each term's row; row 0 is for unknown terms."""
        terms, width = self.table.terms(), self.table.width
        # At first `rows` holds each term's kind: its group, its one count and its class.
        rows = zeros(int(terms.max(initial=0)) + 2, np.int32)
        examples = np.zeros(_UNSHARED + 1, np.int32)  # a term of each kind
        for block in blocks(len(terms)):
            some = terms[block].astype(np.intp)
            columns, values, alone = self.table.first_entries(some)
            counts = np.minimum(values, _SHARED_UP_TO).astype(np.uint8)
            kinds = (self._groups(some) * np.intp(_SHARED_UP_TO + 1) + counts) * width + columns
            kinds *= alone & (counts == values)
            kinds += _UNSHARED
            examples = grown(examples, int(kinds.max()) + 1)
            rows[some], examples[kinds] = kinds, some
        examples[_UNSHARED] = 0
        own, shared = marked(rows == _UNSHARED), np.append(0, examples.nonzero()[0])
        listed = np.append(examples[shared], own)
        examples[shared] = np.arange(len(shared))
        for block in blocks(len(rows)):
            rows[block] = examples.take(rows[block])
        rows[own] = np.arange(len(shared), len(listed), dtype=np.int32)
        return listed, rows


def round_to_grid(weights: Array) -> None:
    weights += _GRID
    weights -= _GRID


def renumbered(documents: Rows) -> tuple[Array, Rows]:
    """Return the distinct terms of the documents, and the documents with places among those."""
    origins = sort_in_place(terms := documents.indices.astype(np.int64))
    first, places = run_starts(terms), np.empty(len(terms), np.int32)
    places[origins] = first.cumsum() - 1
    return terms[first], documents._replace(indices=places)
