"""One weight for each term and class, held in space that follows the counts."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from textnb.core.csr import Array, Rows

# A row that has counts in this share of the classes is stored dense, where it adds up fastest.
_DENSE_SHARE = 1 / 32
_SMALL_TABLE = 1 << 22


@dataclass(frozen=True)
class Weights:
    """weight[term, class] = seen[term, class] + factors[term] @ basis[:, class].

    Smoothing gives every class a weight for every term, but where the count is zero that weight
    is a product of a number for the term and a number for the class.
    """

    seen: Rows  # has the pattern of the counts
    factors: Array  # (terms, rank)
    basis: Array  # (rank, classes)

    @classmethod
    def stack(cls, parts: list["Weights"]) -> "Weights":
        if len(parts) == 1:
            return parts[0]
        factors = np.concatenate([part.factors for part in parts])
        return cls(Rows.stack([part.seen for part in parts]), factors, parts[0].basis)

    @property
    def dtype(self) -> "np.dtype[Any]":
        return np.result_type(self.factors, self.basis, self.seen.data)

    def dense(self) -> Array:
        table: Array = (self.factors @ self.basis).astype(self.dtype, copy=False)
        cells = self.seen.owners() * table.shape[1] + self.seen.indices
        table.reshape(-1)[cells] += self.seen.data
        return table

    def take(self, terms: Array) -> "Weights":
        return Weights(self.seen.take(terms), self.factors[terms], self.basis)

    def sums(self, documents: Rows) -> Array:
        """Return each document's sum of weights for each class."""
        terms, classes = len(self.factors), self.basis.shape[1]
        seen = documents.matrix(terms) @ self.seen.matrix(classes)
        sums: Array = documents.times(self.factors) @ self.basis + seen.toarray()
        return sums


class WeightTable(NamedTuple):
    """Weights laid out for scoring: the well-filled rows dense, the others as they were."""

    full: Array  # (rows, classes)
    thin: Weights | None
    full_row: Array | None  # each term's row in `full`; thin terms get its last, which is zero

    @classmethod
    def of(cls, blocks: Iterable[Weights], terms: int) -> "WeightTable":
        """Join the weights of consecutive blocks, which hold that many terms in all."""
        first = next(blocks := iter(blocks))
        blocks, classes = chain([first], blocks), first.basis.shape[1]
        if terms * classes <= _SMALL_TABLE or classes * _DENSE_SHARE <= 1:
            full, done = np.empty((terms, classes), first.dtype), 0
            for block in map(Weights.dense, blocks):
                full[done : done + len(block)] = block
                done += len(block)
            return cls(full, None, None)
        weights = Weights.stack(list(blocks))
        is_full = weights.seen.lengths >= classes * _DENSE_SHARE
        full = np.vstack([weights.take(is_full.nonzero()[0]).dense(), np.zeros(classes)])
        seen = weights.seen.where(~is_full.repeat(weights.seen.lengths))
        thin = Weights(seen, weights.factors * ~is_full[:, None], weights.basis)
        full_row = np.where(is_full, is_full.cumsum() - 1, len(full) - 1).astype(np.int32)
        return cls(full, thin, full_row)

    def sums(self, documents: Rows) -> Array:
        """Return each document's sum of weights for each class."""
        if self.thin is None or self.full_row is None:
            return documents.times(self.full)
        in_full = documents._replace(indices=self.full_row.take(documents.indices))
        sums: Array = self.thin.sums(documents)
        sums += in_full.where(in_full.indices < len(self.full) - 1).times(self.full)
        return sums
