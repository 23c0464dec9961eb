"""Several columns of text, such as a title and a body, read as the command line reads them."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from textnb.core.frames import Frame, column_names, is_frame, opened
from textnb.core.indicators import described, indicator_tags, tag_lists
from textnb.core.labels import one_column
from textnb.core.validation import CellError, is_sparse
from textnb.io.batch import RecordBatch, joined_texts, listing
from textnb.text.tokenizer import check_text

# Enough rows to tell whether a column repeats the labels.
_SAMPLE = 1000
# With fewer rows to a class, a column of real text can follow the labels by chance.
_ROWS_TO_A_CLASS = 5


class TextColumns(Frame):
    """A table whose rows are texts. Columns without names are numbered from 1, as a file's are."""

    def __init__(self, table: Any) -> None:
        super().__init__(table)
        self.named = bool(column_names(table)) or isinstance(table, Mapping | Sequence)
        if not self.named:
            self.columns = {str(n): cells for n, cells in enumerate(self.columns.values(), 1)}

    @classmethod
    def of(cls, X: Any) -> "TextColumns | None":
        """Return None unless `X` is a table."""
        X = opened(X)
        is_rows = isinstance(X, list | tuple) and len(X) and isinstance(X[0], Mapping)
        is_matrix = isinstance(X, np.ndarray) and X.ndim == 2
        return cls(X) if is_rows or is_matrix or is_frame(X) or isinstance(X, Mapping) else None

    def description(self) -> dict[str, Any]:
        """Return what a model that learns from all these columns keeps in `trained_on`."""
        return {"text": list(self.columns), "names": list(self.columns), "named": self.named}

    def texts(self, trained_on: Mapping[str, Any]) -> list[str]:
        """Join the columns that stand for those that a model was trained on."""
        if not self.height:
            return []
        columns = {name: self._cells(name) for name in self._matching(trained_on)}
        for name, cells in columns.items():
            for kind in set(map(type, cells)):
                if issubclass(kind, bytes | list | dict | np.ndarray):
                    problem = f"{kind.__name__} is not text; make it a str, or leave the column out"
                    raise CellError(name, list(map(type, cells)).index(kind), problem)
        return joined_texts(list(columns.values()))

    def check_labels_left_out(self, labels: Any) -> None:
        """Refuse a column that holds the labels, and warn of one that only follows them."""
        if len(self.columns) == 1 or not self.height or labels is None:
            return
        if is_sparse(labels):
            labels = labels.tocsr()[_spread(self.height)].toarray()
        targets = TextColumns.of(labels) or TextColumns({"": one_column(labels, "labels")})
        samples = {name: self._sample(name) for name in self.columns}
        remedy = "pass only the columns of text, as in X[['title', 'body']]"
        for theirs in map(targets._sample, targets.columns):
            for name, ours in samples.items():
                if ours == theirs:
                    raise ValueError(f"the column {name!r} holds the labels themselves; {remedy}")
                if name == getattr(labels, "name", None) or _is_renaming(ours, theirs):
                    message = f"the column {name!r} seems to give away the labels; {remedy}"
                    warnings.warn(message, stacklevel=5)

    def _matching(self, trained_on: Mapping[str, Any]) -> list[str]:
        # It brings the file readers with it, which a program that gives strings need not load.
        from textnb.io.guess.columns import ColumnFinder

        wanted, here = trained_on.get("text", []), list(self.columns)
        finder = ColumnFinder(RecordBatch("", [], 0, self.columns, named=self.named), trained_on)
        found = [name for name in map(finder.remembered, wanted) if name is not None]
        if wanted and len(found) == len(wanted):
            return found
        by_position = not (self.named and trained_on.get("named", True))
        if not found and (len(here) == 1 or (by_position and len(here) == len(wanted))):
            return here
        if not wanted:
            raise ValueError(
                f"the model was trained on single texts, and this table has {listing(here, 8)}; "
                "select one column, or train on a table"
            )
        raise ValueError(
            f"the model's text is in {listing(wanted)}, and this table has {listing(here, 8)}; "
            "give those columns, with empty cells where there is no text"
        )

    def _cells(self, name: str) -> list[Any]:
        return list(one_column(self.columns[name], "texts"))

    def _sample(self, name: str) -> list[str]:
        cells = self.columns[name]
        return list(map(str, getattr(cells, "iloc", cells)[_spread(self.height)]))


def texts_of(X: Any, trained_on: Mapping[str, Any] | None) -> Any:
    """Return the rows of a table as texts, and anything else as it is."""
    table = TextColumns.of(X)
    return table.texts(trained_on or {}) if table else X


def text_of(text: Any, trained_on: Mapping[str, Any] | None) -> str:
    """Return one text, which may be given as a row of cells by name."""
    if hasattr(type(text), "columns"):
        raise TypeError("expected one text or one row as a dict; give a table to classify_many")
    return check_text(texts_of([dict(text)], trained_on)[0] if hasattr(text, "keys") else text)


def first_examples(X: Any, y: Any) -> tuple[Any, Any, dict[str, Any] | None]:
    """Return the texts and labels that a model starts from, and what it keeps in `trained_on`."""
    trained_on: dict[str, Any] = {}
    if table := TextColumns.of(X):
        y = list(y) if isinstance(y, Iterator) else y
        table.check_labels_left_out(y)
        trained_on = table.description()
        X = table.texts(trained_on)
    if tags := indicator_tags(y):
        trained_on |= described(tags)
    elif table and isinstance(name := getattr(y, "name", None), str) and name not in table.columns:
        trained_on["label"] = name
    return X, tag_lists(y), trained_on or None


def _spread(rows: int) -> slice:
    # Not the first rows, which are often of one label.
    return slice(None, None, max(-(-rows // _SAMPLE), 1))


def _is_renaming(cells: list[str], labels: list[str]) -> bool:
    pairs = len(set(zip(cells, labels, strict=False)))
    return 1 < pairs == len(set(cells)) == len(set(labels)) <= len(labels) / _ROWS_TO_A_CLASS
