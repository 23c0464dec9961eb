"""Naive Bayes for columns of categories."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from textnb.core.classifier import Scored
from textnb.core.coding import Coded, coded
from textnb.core.csr import Array, row_blocks
from textnb.core.estimator import check_number
from textnb.core.frames import columns_of, is_frame
from textnb.core.labels import Label, Priors
from textnb.core.source import Statistic
from textnb.core.targets import Targets
from textnb.core.validation import LARGEST, check_shape, is_sparse
from textnb.io.modelfile import Stored
from textnb.io.terminal import aligned
from textnb.naive_bayes.arrays import ArrayClassifier, with_prior
from textnb.naive_bayes.categories import Categories


@dataclass(frozen=True)
class _CodedTable:
    columns: list[Coded]
    shape: tuple[int, int]


@dataclass(frozen=True)
class _CategoryTable(Statistic):
    columns: list[Categories]

    def regrouped(self, origins: Array) -> Self:
        return type(self)([column.regrouped(origins) for column in self.columns])

    def plus(self, other: Self, sign: int) -> Self:
        pairs = zip(self.columns, other.columns, strict=True)
        return type(self)([ours.plus(theirs, sign) for ours, theirs in pairs])

    def occupied(self) -> Array:
        occupied: Array = np.logical_or.reduce([column.occupied() for column in self.columns])
        return occupied

    def stored(self) -> Stored:
        stored = Stored()
        for place, column in enumerate(self.columns):
            stored.nest(str(place), column.stored())
        return stored


def _columns_of(cells: Array) -> Array:
    """Transpose in blocks: taking a column at a time would read the whole table for each."""
    columns = np.empty(cells.shape[::-1], cells.dtype)
    for block in row_blocks(*cells.shape):
        columns[:, block] = cells[block].T
    return columns


class CategoricalNB(ArrayClassifier[_CategoryTable]):
    """Each column takes one of a set of values, which may be anything hashable.

    `alpha` is added to every count: 1 is Laplace smoothing and 0 gives raw frequencies. None,
    NaN and values never seen are skipped. A row that is impossible in every class gets the prior.
    """

    def __init__(self, alpha: float = 1.0, priors: Priors = None) -> None:
        self.alpha = alpha
        self.priors = priors

    @property
    def categories_(self) -> list[list[Any]]:
        """Each column's values, sorted."""
        return [column.in_order().values for column in self._learned.columns]

    @property
    def n_categories_(self) -> Array:
        return np.array([len(column.values) for column in self._learned.columns])

    @property
    def category_count_(self) -> list[Array]:
        """Each column's (classes, values) counts."""
        return [column.in_order().counts.dense() for column in self._learned.columns]

    @property
    def feature_log_prob_(self) -> list[Array]:
        """Each column's log P(value | class), as (classes, values)."""
        return [
            column.log_likelihoods(column.places(values), self.alpha)
            for column, values in zip(self._learned.columns, self.categories_, strict=True)
        ]

    def probability_tables(self) -> dict[Any, dict[Any, dict[Label, float]]]:
        """Return P(value | class) as `tables[column][value][class]`."""
        names = self._fitted().statistic.names or range(self.n_features_in_)
        columns = zip(names, self.categories_, self.feature_log_prob_, strict=True)
        return {
            name: {
                value: dict(zip(self._classes, chances, strict=True))
                for value, chances in zip(values, np.exp(logs.T).tolist(), strict=True)
            }
            for name, values, logs in columns
        }

    def describe(self) -> str:
        """Return the priors and the conditional probability tables, laid out for printing."""
        rows: list[Sequence[Any]] = [["", "", *self._classes]]
        rows.append(["(prior)", "", *(f"{share:.4f}" for share in self.class_prior_)])
        for name, table in self.probability_tables().items():
            for value, chances in table.items():
                rows.append([name, value, *(f"{chance:.4f}" for chance in chances.values())])
        return aligned(rows, left=2)

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("alpha", self.alpha, 0, LARGEST)

    def _matrix(self, X: Any, names: list[str] | None) -> _CodedTable:
        if is_sparse(X):
            raise TypeError("CategoricalNB needs dense rows, not sparse; call X.toarray()")
        if isinstance(X, list | tuple) and X and all(isinstance(r, list | tuple) for r in X):
            if len(set(map(len, X))) > 1:
                raise ValueError("the rows differ in length; put None in the missing cells")
            # NumPy would turn numbers beside strings into strings, and take tuples apart.
            cells = (cell for row in X for cell in row)
            X = np.fromiter(cells, object).reshape(len(X), len(X[0]))
        table: Any = X if is_frame(X) else np.asarray(X)
        check_shape(table)
        columns = [c for _, c in columns_of(table)] if is_frame(table) else _columns_of(table)
        try:
            return _CodedTable(list(map(coded, columns)), table.shape)
        except TypeError as error:
            raise TypeError(
                f"each cell of the argument must be hashable, as a string or a number is ({error})"
            ) from None

    def _counts(self, matrix: _CodedTable, targets: Targets) -> _CategoryTable:
        return _CategoryTable([Categories.of(cells, targets) for cells in matrix.columns])

    def _scores(self, matrix: _CodedTable) -> Iterator[Scored]:
        log_prior, tables = self.class_log_prior_, []
        informed = np.zeros(matrix.shape[0], bool)
        for column, cells in zip(self._learned.columns, matrix.columns, strict=True):
            places = column.places(cells.values)
            tables.append(column.log_likelihoods(places, self.alpha).T.copy())
            informed |= (places >= 0).all() or (places >= 0).take(cells.codes)
        for block in row_blocks(matrix.shape[0], len(log_prior)):
            evidence = np.zeros((block.stop - block.start, len(log_prior)))
            for table, cells in zip(tables, matrix.columns, strict=True):
                evidence += table.take(cells.codes[block], axis=0)
            yield with_prior(evidence, informed[block], log_prior)

    def _restore_counts(self, stored: Stored, classes: int, width: int) -> _CategoryTable:
        parts = (stored.part(str(place)) for place in range(width))
        return _CategoryTable([Categories.restored(part, classes) for part in parts])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = True
        return tags
