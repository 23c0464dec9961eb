"""Tags as a matrix of 0 and 1, with a row for each record and a column for each tag."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from textnb.core.csr import Array
from textnb.core.frames import column_names, opened
from textnb.core.labels import Label, class_array, positions
from textnb.core.validation import CellError, is_sparse, number_matrix

INDICATORS = "indicators"  # in a model's `trained_on`: the tag of each column


def indicator_tags(y: Any, known: Sequence[Label] = ()) -> list[Label] | None:
    """Return the tag of each column, or None if `y` is no indicator matrix.

    Columns without names stand for the `known` tags, or else for their own numbers.
    """
    shape: Any = getattr(y := opened(y), "shape", ())
    if len(shape) != 2 or (shape[1] == 1 and not is_sparse(y)):
        return None
    tags: list[Label] = [*(column_names(y) or known or range(shape[1]))]
    if len(set(tags)) != shape[1]:
        raise ValueError(
            f"the labels have {shape[1]} columns for {len(set(tags))} tags; give one for each"
        )
    return tags


def described(tags: list[Label]) -> dict[str, Any]:
    """Return what `trained_on` keeps of a matrix. The command line finds named columns by it."""
    return {INDICATORS: tags, "label": tags if tags and isinstance(tags[0], str) else None}


def tag_lists(y: Any, known: Sequence[Label] = ()) -> Any:
    """Return an indicator matrix as lists of tags, and other labels as they are."""
    if (tags := indicator_tags(y, known)) is None:
        return y
    from scipy.sparse import csr_array

    remedy = "a table of labels must hold only 0 and 1; select one column, or give lists of tags"
    try:
        matrix = csr_array(number_matrix(opened(y), tags), copy=True)
    except CellError as error:
        raise CellError(error.column, error.row, remedy) from None
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    if len(bad := np.flatnonzero(matrix.data != 1)):
        row = int(matrix.indptr.searchsorted(bad[0], "right")) - 1
        raise CellError(tags[matrix.indices[bad[0]]], row, remedy)
    given = class_array(tags)[matrix.indices].tolist()
    return [given[start:end] for start, end in pairwise(matrix.indptr.tolist())]


def indicator_matrix(lists: Sequence[Sequence[Label]], tags: Sequence[Label]) -> Array:
    matrix = np.zeros((len(lists), len(tags)), np.int8)
    rows = np.arange(len(lists)).repeat(list(map(len, lists)))
    matrix[rows, positions(chain.from_iterable(lists), tags)] = 1
    return matrix
