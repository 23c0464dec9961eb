"""The sums of embeddings that give class means and one shared covariance."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.labels import regrouped
from textnb.core.relabelling import Relabelling
from textnb.core.source import Statistic
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.tally import combined, difference

# Embeddings are rounded to multiples of this. Under whole weights their sums and products are then
# exact for two million texts at the least, so that no order of learning or forgetting shows.
_GRID = 2.0**-16
_LARGEST = 1e250


@dataclass(frozen=True)
class Sums(Statistic):
    """The last row of `counts` and `sums` is for all texts, since tags do not partition them."""

    counts: Array  # (classes + 1,): sums of sample weights, without the blank texts
    sums: Array  # (classes + 1, dimensions)
    products: Array  # (dimensions, dimensions), over all texts

    @classmethod
    def empty(cls, dimensions: int) -> Self:
        return cls(np.zeros(1), np.zeros((1, dimensions)), np.zeros((dimensions, dimensions)))

    @classmethod
    def of(cls, embeddings: Array, targets: Targets) -> Self:
        rows = np.rint(embeddings.astype(float) / _GRID) * _GRID
        weights = targets.row_weights() * embeddings.any(axis=1)
        targets, weighted = targets._replace(weights=weights), rows * weights[:, None]
        products = weighted.T @ rows
        return cls(
            np.append(targets.class_counts(), weights.sum()),
            np.vstack([targets.members() @ rows, weighted.sum(axis=0)]),
            (products + products.T) / 2,
        )

    def plus(self, other: Self, sign: int) -> Self:
        return self._updated(combined(self.counts, other.counts, sign), other, sign)

    def without(self, other: Self) -> Self:
        """Subtract for holding out, which unlike forgetting is never refused."""
        return self._updated(np.maximum(difference(self.counts, other.counts), 0), other, -1)

    def _updated(self, counts: Array, other: Self, sign: int) -> Self:
        # An encoder's rounding differs from batch to batch, so forgetting can leave a trace.
        sums = np.where(counts[:, None] > 0, self.sums + sign * other.sums, 0)
        return type(self)(counts, sums, (self.products + sign * other.products) * (counts[-1] > 0))

    def regrouped(self, origins: Array) -> Self:
        rows = np.append(origins, len(self.counts) - 1)
        return replace(self, counts=regrouped(self.counts, rows), sums=regrouped(self.sums, rows))

    def relabelled(self, change: Relabelling) -> Self:
        counts, sums = (
            np.concatenate([change.summed(rows[:-1]), rows[-1:]])
            for rows in (self.counts, self.sums)
        )
        return replace(self, counts=counts, sums=sums)

    def occupied(self) -> Array:
        return self.counts[:-1] > 0

    def without_singles(self, unit: float) -> Self:
        """Take out each text that is alone in a class, whose sum is that text's embedding."""
        lone = np.flatnonzero(self.occupied() & (self.counts[:-1] <= unit * (1 + 1e-9)))
        # One text may be alone under several tags.
        distinct = lone[np.unique(self.sums[lone], axis=0, return_index=True)[1]]
        weights, theirs = self.counts[distinct], self.sums[distinct]
        counts, sums = self.counts.copy(), self.sums.copy()
        counts[lone], sums[lone] = 0, 0
        counts[-1] = max(counts[-1] - weights.sum(), 0)
        sums[-1] -= theirs.sum(axis=0)
        return type(self)(counts, sums, self.products - (theirs.T / weights) @ theirs)

    def stored(self) -> Stored:
        triangle = self.products[np.triu_indices_from(self.products)]
        # Adding zero turns -0.0 into 0.0, so that equal sums give equal files.
        arrays = {"counts": self.counts, "sums": self.sums + 0.0, "products": triangle + 0.0}
        return Stored({}, arrays)

    @classmethod
    def restored(cls, stored: Stored, classes: int, dimensions: int) -> Self:
        counts = stored.array("counts", "f", classes + 1, low=0, high=_LARGEST).astype(float)
        # Embeddings have unit length; the rest is room for what forgetting heavy texts may leave.
        most = 1e6 * counts.max() + 1
        sums = stored.array("sums", "f", classes + 1, dimensions, low=-most, high=most)
        expect((np.abs(sums).max(axis=1) <= 1e6 * counts + 1e-6).all(), "sums of embeddings")
        size = dimensions * (dimensions + 1) // 2
        triangle = stored.array("products", "f", size, low=-most, high=most)
        products, upper = np.zeros((dimensions, dimensions)), np.triu_indices(dimensions)
        products[upper] = products.T[upper] = triangle
        return cls(counts, sums.astype(float), products)
