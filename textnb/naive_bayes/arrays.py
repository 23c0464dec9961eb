"""The base of the textbook models on arrays."""

from abc import abstractmethod
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Generic, Self

import numpy as np

from textnb.core.classifier import Classifier, Scored
from textnb.core.csr import Array
from textnb.core.estimator import check_whole
from textnb.core.frames import cells_of, column_names, opened
from textnb.core.labels import Label, class_shares, plain_priors, sorted_classes
from textnb.core.relabelling import Relabelling
from textnb.core.source import Statistic
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.tally import S, Tally


@dataclass(frozen=True)
class Features(Statistic, Generic[S]):
    """A statistic of columns that are known by position, and by name if they came with names."""

    width: int
    names: list[str] | None
    counts: S
    # What scoring derives. Kept here, it cannot outlive the counts behind it.
    derived: dict[Any, Any] = field(default_factory=dict, init=False, compare=False)

    def check_columns(self, width: int, names: list[str] | None, owner: str) -> None:
        if width != self.width:
            raise ValueError(
                f"X has {width} features, but {owner} is expecting {self.width} features as input; "
                "give the columns that it was trained on"
            )
        if names and self.names and names != self.names:
            got, wanted = next(p for p in zip(names, self.names, strict=True) if p[0] != p[1])
            raise ValueError(
                f"got the column {got!r} where {owner} has {wanted!r}; "
                "give the columns that it was trained on, in the same order"
            )

    def regrouped(self, origins: Array) -> Self:
        return replace(self, counts=self.counts.regrouped(origins))

    def plus(self, other: Self, sign: int) -> Self:
        self.check_columns(other.width, other.names, "the model")
        return replace(self, counts=self.counts.plus(other.counts, sign))

    def commit(self) -> None:
        self.counts.commit()

    def occupied(self) -> Array:
        return self.counts.occupied()

    def stored(self) -> Stored:
        stored = Stored({"width": self.width, "names": self.names})
        stored.nest("counts", self.counts.stored())
        return stored


def with_prior(evidence: Array, informed: Array, log_prior: Array) -> Scored:
    """Add the prior to (rows, classes) evidence; a row that rules out every class gets it alone."""
    scores = evidence + log_prior
    if scores.min() == -np.inf:
        impossible = scores.max(axis=1) == -np.inf
        scores[impossible] = log_prior
        informed = informed & ~impossible
    return Scored(scores, informed)


class ArrayClassifier(Classifier, Generic[S]):
    """An event model supplies how to read a matrix, count it and score it."""

    _tally: Tally[Features[S]] | None = None

    @abstractmethod
    def _matrix(self, X: Any, names: list[str] | None) -> Any:
        """Return the input checked, in the form that `_counts` and `_scores` take."""

    @abstractmethod
    def _counts(self, matrix: Any, targets: Targets) -> S: ...

    @abstractmethod
    def _scores(self, matrix: Any) -> Iterator[Scored]: ...

    @abstractmethod
    def _restore_counts(self, stored: Stored, classes: int, width: int) -> S: ...

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone, replacing whatever was learned before."""
        tally = self._count(X, y, sample_weight, None)
        if not tally.classes:
            raise ValueError("there are no rows to learn from; give rows of at least two classes")
        tally.check_classes("rows")
        class_shares(self.priors, tally.classes, tally.class_counts)
        return self._update(None, tally, 1)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. New classes may come at any time; `classes` only announces them early."""
        tally = self._count(X, y, sample_weight, self._tally.statistic if self._tally else None)
        if tally.classes and classes is not None:
            tally = tally.with_classes(sorted_classes([*tally.classes, *cells_of(classes)]))
        return self._update(self._tally, tally, 1)

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Subtract rows that were learned. Only what the counts contradict is refused."""
        known = self._fitted()
        return self._update(known, self._count(X, y, sample_weight, known.statistic), -1)

    def merge(self, other: Self) -> Self:
        """Add all that another model with the same settings has learned."""
        self._check_mergeable(other)
        if not other._tally:
            return self
        return self._update(self._tally, other._tally if self._tally else deepcopy(other._tally), 1)

    @property
    def class_count_(self) -> Array:
        return self._fitted().class_counts.copy()

    @property
    def n_features_in_(self) -> int:
        return self._fitted().statistic.width

    @property
    def feature_names_in_(self) -> Array:
        if (names := self._fitted().statistic.names) is None:
            raise AttributeError("the model was trained on columns without names")
        return np.array(names, object)

    @property
    def _learned(self) -> S:
        return self._fitted().statistic.counts

    @property
    def _classes(self) -> list[Label]:
        return self._tally.classes if self._tally else []

    def _fitted(self) -> Tally[Features[S]]:
        if (tally := self._tally) is None:
            raise self._not_fitted()
        return tally

    def _relabel(self, change: Relabelling) -> None:
        self._tally = self._fitted().relabelled(change)

    def _check_settings(self) -> None:
        plain_priors(self.priors)

    def _update(
        self, before: Tally[Features[S]] | None, batch: Tally[Features[S]], sign: int
    ) -> Self:
        if batch.classes:
            if before:
                batch = before.updated(batch, sign)
            batch.statistic.commit()
            self._tally = batch if batch.total else None
        return self

    def _read(self, X: Any, known: Features[S] | None) -> tuple[Any, list[str] | None]:
        names = column_names(X := opened(X))
        matrix = self._matrix(X, names)
        if known:
            known.check_columns(matrix.shape[1], names, type(self).__name__)
        return matrix, names

    def _count(
        self, X: Any, y: Any, sample_weight: Any, known: Features[S] | None
    ) -> Tally[Features[S]]:
        self._check_settings()
        matrix, names = self._read(X, known)
        targets = Targets.of(y, sample_weight, matrix.shape[0])
        return Tally.of(targets, Features(matrix.shape[1], names, self._counts(matrix, targets)))

    def _scored(self, X: Any) -> Iterator[Scored]:
        known = self._fitted().statistic
        self._check_settings()
        return self._scores(self._read(X, known)[0])

    def _store(self) -> Stored:
        return self._fitted().stored()

    def _restore(self, stored: Stored) -> None:
        self._check_settings()
        self._tally = Tally.restored(stored, self._restore_statistic)
        expect(self._tally.total and not self._tally.multilabel, "class counts")

    def __copy__(self) -> Self:
        # Updates may change the counts in place, so two models cannot share them.
        return deepcopy(self)

    def _restore_statistic(self, stored: Stored, classes: int) -> Features[S]:
        width, names = check_whole("width", stored.header["width"], 1), stored.header["names"]
        if names is not None:
            is_list = isinstance(names, list) and len(names) == width
            expect(is_list and all(isinstance(name, str) for name in names), "column names")
        return Features(width, names, self._restore_counts(stored.part("counts"), classes, width))
