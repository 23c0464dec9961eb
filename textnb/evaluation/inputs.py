"""The inputs of every kind of model, in a form whose rows can be picked out."""

from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.classifier import Classifier
from textnb.core.csr import Array
from textnb.core.frames import Frame, columns_of, is_frame, is_frame_or_column, opened, take_rows
from textnb.core.labels import one_column
from textnb.core.targets import check_one_label_each
from textnb.core.validation import check_shape, is_sparse
from textnb.text.chunks import chunks
from textnb.text.classifier import TextClassifier


def input_kind(model: object) -> str | None:
    """Return what a textnb model takes, or None for a classifier of another library."""
    return model.input_kind if isinstance(model, Classifier) else None


class LabelledInputs(NamedTuple):
    """`X` is a list, a matrix, a Series, a DataFrame or a dict of columns."""

    X: Any
    labels: list[Any]

    @classmethod
    def of(cls, model: object, X: Any, y: Any) -> Self:
        kind = input_kind(model)
        if isinstance(model, TextClassifier):
            X, y, _ = model._examples(X, y)
            X = list(chain.from_iterable(chunks(X)))
            height = len(X)
        elif kind == "table":
            frame = Frame(X)
            X, height = frame.columns, frame.height
        elif is_frame_or_column(view := opened(X)):
            if kind:
                check_shape(view)
            height = len(view)
        elif isinstance(X, list) or (kind is None and not hasattr(X, "shape")):
            # An array would turn the numbers in a row that also has words into strings.
            X = list(one_column(X, "inputs"))
            height = len(X)
        else:
            X = X.tocsr() if is_sparse(X) else np.asarray(X)
            if kind:
                check_shape(X)
            height = X.shape[0]
        labels = list(one_column(y, "labels"))
        check_one_label_each(height, len(labels))
        return cls(X, labels)

    def take(self, rows: Array) -> "LabelledInputs":
        return LabelledInputs(_take(self.X, rows), _take(self.labels, rows))

    def input(self, row: int) -> Any:
        """Return one text, a table's row as a dict, or a matrix's row."""
        return _item(self.X, row)


def _take(X: Any, rows: Array) -> Any:
    if isinstance(X, dict):
        return {name: _take(cells, rows) for name, cells in X.items()}
    if isinstance(X, list):
        return list(map(X.__getitem__, rows.tolist()))
    return take_rows(X, rows)


def _item(X: Any, row: int) -> Any:
    if isinstance(X, dict):
        return {name: _item(cells, row) for name, cells in X.items()}
    if isinstance(X, list):
        return X[row]
    if is_sparse(X):
        return X[[row]]
    one = opened(take_rows(X, np.array([row])))
    if is_frame(one):
        return {name: _item(cells, 0) for name, cells in columns_of(one)}
    return (one.tolist() if isinstance(one, np.ndarray) else list(one_column(one, "inputs")))[0]
