"""Tables and columns of any library. No other file knows one library from another.

textnb works on lists, arrays and pandas objects, whose `factorize` is far faster than a list.
narwhals turns the rest into those, and is imported only when one of them arrives.
"""

from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Set
from itertools import chain, repeat
from typing import Any

import numpy as np

from textnb.core.csr import Array
from textnb.core.validation import CellError, is_sparse
from textnb.io.batch import fold, listing

_FORMS = "give a DataFrame, a 2-D NumPy array, a list of dicts or a dict of columns"


def opened(data: Any) -> Any:
    """Return a data frame or column with `shape`, `columns` and `[name]`; all else as it is."""
    is_plain = isinstance(
        data, np.ndarray | Sequence | Mapping | MappingView | Set | Iterator | None
    )
    if is_plain or is_frame_or_column(data) or is_sparse(data):
        return data
    if hasattr(data, "__dask_graph__"):
        if hasattr(data, "iloc") and data.ndim == 2:
            raise TypeError("a Dask DataFrame is lazy; call compute(), or use textnb.distributed")
        return data  # A Series or a Bag is an iterable like any other.
    import narwhals.stable.v2 as nw

    wrapped = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"a {type(data).__name__} is lazy; collect it into a data frame first")
    # narwhals knows Arrow's tables and columns, but not the batches and arrays that make them up.
    if not _is_wrapped(wrapped) and hasattr(data, "__arrow_c_array__"):
        is_table = hasattr(data, "schema")
        return nw.from_arrow(data, backend="pyarrow") if is_table else data.tolist()
    return wrapped


def is_frame(data: Any) -> bool:
    """Tell whether what `opened` returned is a data frame."""
    return is_frame_or_column(data) and len(data.shape) == 2


def column_names(data: Any) -> list[str] | None:
    """Return the names of an opened frame's columns, unless they are only numbered."""
    names = list(data.columns) if is_frame(data) else []
    return names if names and all(isinstance(name, str) for name in names) else None


def columns_of(frame: Any) -> list[tuple[Any, Any]]:
    """Return the name and the cells of each column of an opened frame."""
    if _is_pandas(frame):
        return list(frame.items())
    return [(column.name, cells_of(column)) for column in frame.iter_columns()]


def cells_of(column: Any) -> Any:
    """Return a column of any library as a list, an array or a pandas Series."""
    column = opened(column)
    if not _is_wrapped(column) or is_frame(column):
        return column
    # With a gap among them, whole numbers would become floats and lose digits.
    is_exact = column.dtype.is_float() or (column.dtype.is_integer() and not column.null_count())
    return column.to_numpy() if is_exact else column.to_list()


def take_rows(data: Any, rows: Array) -> Any:
    """Return some rows of a matrix, a data frame or a column, in its own library."""
    data = opened(data)
    return data[rows].to_native() if _is_wrapped(data) else getattr(data, "iloc", data)[rows]


def without_column(frame: Any, name: str) -> Any:
    """Return an opened frame less one column, in its own library."""
    if _is_pandas(frame):
        return frame.loc[:, frame.columns.astype(str) != name]
    return frame.drop(name).to_native()


def is_frame_or_column(data: Any) -> bool:
    """Tell whether what `opened` returned is a data frame or one of its columns."""
    return _is_pandas(data) or _is_wrapped(data)


def _is_pandas(data: Any) -> bool:
    # Asking the type is much faster: a DataFrame would search its columns for the name.
    return hasattr(type(data), "iloc") and not hasattr(type(data), "__dask_graph__")


def _is_wrapped(data: Any) -> bool:
    return type(data).__module__.startswith("narwhals.")


class Frame:
    """A table's columns by name. Each is a list, an array or a pandas Series."""

    def __init__(self, table: Any) -> None:
        pairs, self.height = _columns(table)
        self.columns = {str(name): cells for name, cells in pairs}
        if len(self.columns) < len(pairs):
            names = [str(name) for name, _ in pairs]
            twice = next(name for name in names if names.count(name) > 1)
            raise ValueError(f"two columns are named {twice!r}; rename one")
        for name, cells in self.columns.items():
            if len(cells) != self.height:
                raise ValueError(
                    f"column {name!r} has {len(cells)} cells and the first has {self.height}; "
                    "put None in the missing ones"
                )
        self._by_folded = {fold(name): name for name in reversed(self.columns)}

    def find(self, name: str) -> str | None:
        """Return this table's spelling of a name, which may differ in case and spacing."""
        return name if name in self.columns else self._by_folded.get(fold(name))

    def __getitem__(self, name: str) -> Any:
        if (found := self.find(name)) is not None:
            return self.columns[found]
        if not self.height:
            return []
        raise CellError(
            name,
            0,
            f"the column is missing; add it, with empty cells if it is unknown "
            f"(the rows have {listing(self.columns) or 'no columns'})",
        )


def _columns(table: Any) -> tuple[list[tuple[Any, Any]], int]:
    if is_frame(table := opened(table)):
        return columns_of(table), len(table)
    if isinstance(table, np.ndarray) and table.ndim == 2:
        return list(enumerate(table.T)), len(table)
    if isinstance(table, Mapping):
        pairs = [(name, _column(name, cells)) for name, cells in table.items()]
        return pairs, len(pairs[0][1]) if pairs else 0
    if isinstance(table, str | bytes) or not isinstance(table, Iterable):
        raise TypeError(f"expected a table, not {type(table).__name__}; {_FORMS}")
    records = list(table)
    for kind in set(map(type, records)):
        if not issubclass(kind, Mapping):
            raise TypeError(f"a row is a {kind.__name__}, which has no column names; {_FORMS}")
        if not issubclass(kind, dict):
            records = list(map(dict, records))
    names = dict.fromkeys(chain.from_iterable(records))
    return [(name, list(map(dict.get, records, repeat(name)))) for name in names], len(records)


def _column(name: Any, cells: Any) -> Any:
    cells = cells_of(cells)
    is_many = isinstance(cells, Iterable) and not isinstance(cells, str | bytes | Mapping)
    if not is_many or getattr(cells, "ndim", 1) != 1:
        raise TypeError(
            f"column {name!r} is not a list of cells; for one row, use classify(row) or pass [row]"
        )
    return cells if isinstance(cells, list | np.ndarray) or _is_pandas(cells) else list(cells)
