"""Checking the matrices that users give.

Several messages contain phrases that scikit-learn's estimator checks look for.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from textnb.io.batch import is_missing

# Sums of squares of such numbers still fit a float.
LARGEST = 1e100


class CellError(ValueError):
    """A cell cannot be used. `row` counts from zero."""

    def __init__(self, column: Any, row: int, problem: str) -> None:
        super().__init__(column, row, problem)
        self.column, self.row, self.problem = column, row, problem

    def __str__(self) -> str:
        return f"column {self.column!r}, row {self.row}: {self.problem}"


def is_sparse(X: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X)


def check_shape(X: Any) -> None:
    if len(X.shape) != 2:
        raise ValueError(
            f"expected rows and columns but got shape {X.shape}. Reshape your data: "
            "[row] is one row, and X.reshape(-1, 1) is one column. For text, use TextClassifier"
        )
    if not X.shape[1]:
        raise ValueError(f"got 0 feature(s) (shape={X.shape}) while a minimum of 1 is required.")
    if getattr(X, "dtype", np.dtype(float)).kind == "c":
        raise ValueError("Complex data not supported; give real numbers")


def number_matrix(X: Any, names: Sequence[Any] | None) -> Any:
    """Return a real two-dimensional array, or a CSR array if `X` is sparse."""
    if is_sparse(X):
        from scipy.sparse import csr_array

        check_shape(X)
        return X if X.format == "csr" else csr_array(X)
    cells = np.asarray(X)
    check_shape(cells)
    if cells.dtype.kind in "biuf":
        return cells
    try:
        return cells.astype(float)
    except (TypeError, ValueError):
        numbers = np.empty(cells.shape)
    for (row, column), cell in np.ndenumerate(cells.astype(object)):
        try:
            numbers[row, column] = np.nan if is_missing(cell) else float(cell)
        except ValueError:
            problem = f"{cell!r} is not a number; correct it, or use TableClassifier"
            raise CellError(names[column] if names else column, row, problem) from None
    return numbers


def check_range(X: Any, names: Sequence[Any] | None, *, negative: bool, missing: bool) -> None:
    """Refuse infinity, and negative or missing cells unless they are allowed."""
    values = X.data if is_sparse(X) else X
    if not values.size:
        return
    low = -LARGEST if negative else 0
    # Read as unsigned integers, negative floats, infinity and NaN are all huge: one pass does.
    is_counts = values.dtype == float and not (negative or missing)
    if is_counts and values.view(np.uint64).max() <= np.float64(LARGEST).view(np.uint64):
        return
    least, most = (np.fmin, np.fmax) if missing else (np.minimum, np.maximum)
    fits_above = values.dtype.kind != "f" or float(most.reduce(values, axis=None)) <= LARGEST
    if fits_above and float(least.reduce(values, axis=None)) >= low:
        return
    values = values.astype(float).ravel()
    bad = np.flatnonzero((values < low) | (values > LARGEST) | (np.isnan(values) & (not missing)))
    if not len(bad):
        return
    if is_sparse(X):
        row, column = X.indptr.searchsorted(bad[0], "right") - 1, X.indices[bad[0]]
    else:
        row, column = divmod(bad[0], X.shape[1])
    if np.isnan(value := values[bad[0]]):
        problem = "the cell is NaN, and this model cannot skip cells; fill it, with 0 for none"
    elif abs(value) > LARGEST:
        problem = f"{value} is infinite or beyond {LARGEST:g}; correct or rescale it"
    else:
        problem = f"Negative values in data, such as {value:g}, cannot be counts; correct it"
    raise CellError(names[column] if names else int(column), int(row), problem)
