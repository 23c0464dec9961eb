"""The base of the models that count features by class: multinomial, Bernoulli and complement."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import coo_array, csr_array

from textnb.core.classifier import Scored
from textnb.core.csr import Array, Rows, row_blocks
from textnb.core.estimator import check_number
from textnb.core.labels import Priors
from textnb.core.targets import Targets
from textnb.core.threads import in_threads
from textnb.core.validation import LARGEST, check_range, is_sparse, number_matrix
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.arrays import ArrayClassifier, with_prior
from textnb.naive_bayes.counts import CountTable, Totals
from textnb.naive_bayes.textbook import settled
from textnb.naive_bayes.weights import Weights, WeightTable

_MOST_SUMS = 1 << 17


def _counted(X: Any, targets: Targets) -> "csr_array[Any]":
    """Return the (features, classes) sums, with no stored zeros."""
    if not is_sparse(X):
        return csr_array((targets.members() @ X).T)
    rows, shape = Rows.of(X), (X.shape[1], len(targets.classes))
    data = rows.data.astype(float, copy=False)
    if targets.weights is not None:
        data = data * targets.weights.repeat(rows.lengths)
    classes = targets.codes.astype(np.int32).repeat(rows.lengths)
    cells = coo_array((data, (rows.indices, classes)), shape)
    # Repeated cells add up either way, but in a dense table they need no sorting.
    matrix = csr_array(cells.toarray() if shape[0] * shape[1] <= len(data) else cells)
    matrix.eliminate_zeros()
    return matrix


def _sums(table: WeightTable, X: Any, classes: int) -> Iterator[Array]:
    """Yield the rows' sums of weights, in blocks that stay in cache."""

    def of_dense(block: slice) -> Array:
        if table.thin:
            return table.sums(Rows.of(csr_array(X[block])))
        # This way round each class's sums lie together, which later steps sweep faster.
        sums: Array = (table.full.T @ X[block].T).T
        return sums

    def of_sparse(start: int) -> Array:
        return table.sums(Rows.of(X).between(start, start + step))

    if not is_sparse(X):
        yield from in_threads(of_dense, row_blocks(len(X), (classes + X.shape[1]) // 2))
        return
    step = max(_MOST_SUMS // classes, 1)
    for sums in in_threads(of_sparse, range(0, X.shape[0], step)):
        yield from (sums[block] for block in row_blocks(*sums.shape))


class FrequencyClassifier(ArrayClassifier[CountTable]):
    def __init__(self, alpha: float = 1.0, priors: Priors = None) -> None:
        self.alpha = alpha
        self.priors = priors

    @abstractmethod
    def _weigh(self, counts: Rows, totals: Totals) -> Weights: ...

    def _start(self, counts: Rows, totals: Totals) -> Array | float:
        """Return the evidence of a row of zeros."""
        return 0

    def _with_prior(self, evidence: Array, informed: Array, log_prior: Array) -> Scored:
        return with_prior(evidence, informed, log_prior)

    @property
    def feature_count_(self) -> Array:
        """The (classes, features) counts, made dense."""
        return self._counts_and_totals()[0].matrix(len(self._classes)).T.toarray()

    @property
    def feature_log_prob_(self) -> Array:
        """The (classes, features) weights, made dense."""
        weights = self._weigh(*self._counts_and_totals()).dense().T
        return np.where(weights.imag == 0, weights.real, np.copysign(np.inf, -weights.imag))

    def _check_settings(self) -> None:
        super()._check_settings()
        check_number("alpha", self.alpha, 0, LARGEST)

    def _matrix(self, X: Any, names: list[str] | None) -> Any:
        matrix = number_matrix(X, names)
        check_range(matrix, names, negative=False, missing=False)
        return matrix

    def _counts(self, matrix: Any, targets: Targets) -> CountTable:
        return CountTable.of_rows(Rows.of(_counted(matrix, targets)), targets)

    def _counts_and_totals(self) -> tuple[Rows, Totals]:
        table, width = self._learned, self.n_features_in_
        return table.rows(np.arange(width)).by_class, table.totals._replace(terms=width)

    def _scores(self, matrix: Any) -> Iterator[Scored]:
        derived = self._fitted().statistic.derived
        if self.alpha not in derived:
            counts = self._counts_and_totals()
            weights = WeightTable.of([self._weigh(*counts)], self.n_features_in_)
            derived[self.alpha] = weights, self._start(*counts)
        table, start = derived[self.alpha]
        log_prior = self.class_log_prior_
        for sums in _sums(table, matrix, len(log_prior)):
            evidence = sums + start if np.any(start) else sums
            if not (informed := evidence[:, 0] != 0).all():
                informed = evidence.any(axis=1)
            yield self._with_prior(settled(evidence), informed, log_prior)

    def _restore_counts(self, stored: Stored, classes: int, width: int) -> CountTable:
        table = CountTable.restored(stored, width, classes)
        expect(not table.multilabel, "counts")
        return table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        # The checks measure accuracy on Gaussian blobs, which are not counts.
        tags.classifier_tags.poor_score = True
        return tags
