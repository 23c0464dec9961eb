"""The labels and sample weights of a batch, encoded.

Several messages contain phrases that scikit-learn's estimator checks look for.
"""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.coding import coded
from textnb.core.csr import Array, Rows, offsets, ranges
from textnb.core.frames import cells_of, is_frame
from textnb.core.labels import (
    Label,
    flat_labels,
    is_tag_list,
    one_column,
    positions,
    sorted_classes,
)
from textnb.core.validation import LARGEST


class Targets(NamedTuple):
    """Each record's class, or its tags, as places among `classes`; and its weight."""

    classes: list[Label]
    codes: Array
    weights: Array | None = None
    indptr: Array | None = None  # with tags: record `i` has `codes[indptr[i] : indptr[i + 1]]`

    @classmethod
    def of(cls, y: Any, sample_weight: Any, rows: int) -> Self:
        """Encode one label for each row. A row of weight zero brings no class of its own."""
        if y is None:
            raise ValueError("training requires y to be passed, but the target y is None")
        y = cells_of(y)
        if not (isinstance(y, Iterable) or is_frame(y)) and hasattr(y, "__array__"):
            y = np.asarray(y)
        if getattr(y, "shape", ())[1:] == (1,):
            _warn_of_column_vector()
        is_column = getattr(y, "ndim", None) == 1 and hasattr(y, "take")
        try:
            labels = coded(y if is_column else list(one_column(y, "labels")))
        except TypeError as error:
            raise ValueError(f"give one string or whole number for each row ({error})") from None
        check_one_label_each(rows, len(labels.codes), "rows")
        classes, weights = sorted_classes(labels.values), checked_weights(sample_weight, rows)
        if rows and weights is not None and not weights.any():
            raise ValueError("every sample weight is zero; give some rows a weight")
        places = positions(labels.values, classes).astype(np.intp)
        return cls(classes, places.take(labels.codes), weights).trimmed()

    @classmethod
    def of_labels_or_tags(cls, labels: Sequence[Any], weights: Array | None = None) -> Self:
        """Encode labels, or lists of tags if the first label is a list."""
        multilabel = bool(labels) and is_tag_list(labels[0])
        classes = sorted_classes(flat_labels(labels, multilabel))
        if not multilabel:
            return cls(classes, positions(labels, classes), weights)
        labels = [sorted(set(tags)) for tags in labels]
        indptr = offsets(np.fromiter(map(len, labels), np.int64))
        return cls(classes, positions(flat_labels(labels, True), classes), weights, indptr)

    @classmethod
    def joined(cls, parts: Sequence["Targets"], classes: list[Label]) -> Self:
        parts = [part.among(classes) for part in parts]
        lengths = np.concatenate([part.rows().lengths for part in parts])
        return cls(
            classes,
            np.concatenate([part.codes for part in parts]),
            np.concatenate([part.row_weights() for part in parts]),
            offsets(lengths) if parts[0].multilabel else None,
        )

    @property
    def multilabel(self) -> bool:
        return self.indptr is not None

    @property
    def size(self) -> int:
        return len(self.codes) if self.indptr is None else len(self.indptr) - 1

    def take(self, rows: Array | slice) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        if self.indptr is None:
            return type(self)(self.classes, self.codes[rows], weights)
        places, indptr = ranges(self.indptr[:-1][rows], np.diff(self.indptr)[rows])
        return type(self)(self.classes, self.codes.take(places), weights, indptr)

    def among(self, classes: list[Label]) -> Self:
        """Return the same labels as places among other classes, which must include them."""
        if classes == self.classes:
            return self
        codes = positions(self.classes, classes).astype(np.intp).take(self.codes)
        return self._replace(classes=classes, codes=codes)

    def trimmed(self) -> Self:
        """Leave out the classes that have no weight."""
        if self.weights is None or (weighed := self.class_counts() > 0).all():
            return self
        codes = np.maximum(weighed.cumsum() - 1, 0).take(self.codes)
        return self._replace(classes=[self.classes[c] for c in weighed.nonzero()[0]], codes=codes)

    def row_weights(self) -> Array:
        return np.ones(self.size) if self.weights is None else self.weights

    def rows(self) -> Rows:
        """Return a row for each record, with its weight in each of its classes."""
        if self.indptr is None:
            return Rows(np.arange(self.size + 1), self.codes, self.row_weights())
        return Rows(self.indptr, self.codes, self.row_weights().repeat(np.diff(self.indptr)))

    def class_counts(self) -> Array:
        weights = None if self.weights is None else self.rows().data
        return np.bincount(self.codes, weights, len(self.classes)).astype(float)

    def members(self) -> Any:
        """Return the sparse (classes, records) matrix that sums records by class."""
        rows = self.rows()
        return rows._replace(indices=rows.indices.astype(np.int32)).matrix(len(self.classes)).T

    def indicators(self) -> Array:
        """Return (records, classes), true where the record has the class."""
        table = np.zeros((self.size, len(self.classes)), bool)
        table[self.rows().owners(), self.codes] = True
        return table


def check_one_label_each(
    inputs: int, labels: int, what: str = "inputs", per: str = "label"
) -> None:
    if inputs != labels:
        raise ValueError(f"got {inputs:,} {what} and {labels:,} {per}s; give one {per} for each")


def in_step(batches: Iterable[list[Any]], what: str, **streams: Any) -> Iterator[list[list[Any]]]:
    """Yield each batch of inputs and as many items of each stream, which must end with them.

    in_step(chunks(texts), "texts", label=labels) yields [texts, labels].
    """
    sources = {name: iter(one_column(items, f"{name}s")) for name, items in streams.items()}
    done = 0
    for batch in batches:
        columns = [batch]
        for name, source in sources.items():
            columns.append(drawn := list(islice(source, len(batch))))
            if len(drawn) < len(batch):
                raise ValueError(
                    f"there are more {what} than the {done + len(drawn):,} {name}s; "
                    f"give one {name} for each"
                )
        done += len(batch)
        yield columns
    for name, source in sources.items():
        for _ in source:
            raise ValueError(
                f"there are more {name}s than the {done:,} {what}; give one {name} for each"
            )


def checked_weights(sample_weight: Any, rows: int, first_row: int = 0) -> Array | None:
    if sample_weight is None:
        return None
    try:
        weights = np.asarray(sample_weight, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must be numbers ({error}); give one for each") from None
    if weights.shape != (rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape} for {rows} rows; give one weight for each"
        )
    if len(bad := np.flatnonzero(~((weights >= 0) & (weights <= LARGEST)))):
        raise ValueError(
            f"row {first_row + bad[0]} has the weight {weights[bad[0]]}; "
            "use finite weights of zero or more"
        )
    return weights


def _warn_of_column_vector() -> None:
    # Nothing is amiss, but scikit-learn's tools expect its own warning of every estimator.
    if exceptions := sys.modules.get("sklearn.exceptions"):
        message = "A column-vector y was passed when a 1d array was expected; use y.ravel()"
        warnings.warn(message, exceptions.DataConversionWarning, stacklevel=5)
