"""From records to what a model takes: texts or a table's columns, and labels."""

import math
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from operator import length_hint
from typing import Any, NamedTuple

from textnb.io.batch import (
    ERRORS_KEPT,
    ReadError,
    RecordBatch,
    fold,
    is_missing,
    joined_texts,
    listing,
)
from textnb.io.errors import Message, option
from textnb.io.guess.columns import ColumnFinder, as_list
from textnb.io.guess.hints import layout_hint, wrapper_hint
from textnb.io.guess.numbers import Decimals
from textnb.io.labels import LabelMatcher, tags_from_indicators
from textnb.io.records import RecordStream
from textnb.io.source import PIECE, Findings

Columns = str | int | Sequence[str | int] | None
# Tokenising one text takes up to 60 times its size in memory.
TEXT_LIMIT = 16_000_000
# Normalisation spells one character, U+FDFA, in this many bytes.
_WIDEST_CHARACTER = 33


class _ExampleFields(NamedTuple):
    inputs: Any
    """A list of texts or, for a table, a dict of columns."""
    labels: list[Any]
    """Empty if labels were not asked for."""
    batch: RecordBatch


class ExampleBatch(_ExampleFields):
    """One batch of examples, and their records. It unpacks as (inputs, labels, batch)."""

    weights: list[float] | None = None
    """None unless a column of weights was named."""
    beside: Sequence[list[Any]] = ()
    """Every list that has to lose a record when the batch does."""


class ReadReport(NamedTuple):
    """What one pass has read, small enough to send from another process."""

    records: int
    bad_count: int
    first_errors: list[str]
    findings: Findings
    labels: LabelMatcher


class NoRecordsError(ReadError):
    """Labelled examples were wanted from files that are empty."""


def _is_too_long(text: str) -> bool:
    """Measure a text as the tokenizer will see it, a piece at a time so as to stop early."""
    pieces = (text[start : start + PIECE] for start in range(0, len(text), PIECE))
    sizes = (len(unicodedata.normalize("NFKC", p).encode(errors="replace")) for p in pieces)
    return any(total > TEXT_LIMIT for total in accumulate(sizes))


def _within_limit(cells: list[Any], batch: RecordBatch) -> list[Any]:
    """Return the cells with any text that is too long for a model emptied, and reported."""
    safe = TEXT_LIMIT // _WIDEST_CHARACTER
    if batch.size <= safe or max(map(length_hint, cells), default=0) <= safe:
        return cells
    cells = cells.copy()
    for index, cell in enumerate(cells):
        if isinstance(cell, str) and len(cell) > safe and _is_too_long(cell):
            problem = f"one text is over the limit of {TEXT_LIMIT // 10**6} MB, once normalised"
            batch.problems.setdefault(index, f"{problem}; split it or remove it")
            cells[index] = ""
    return cells


def _as_float(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


class Examples:
    """Batches of a reader's records, when iterated. Creating it reads the first batch.

    text, label: columns by name, or by position from 1; several texts are joined by line feeds.
        Several labels are columns of 0 and 1, whose names are the tags.
    weight: the column that says how much each record counts.
    group: a column that only says which records belong together.
    table: give every column but the label, instead of texts.
    labelled: False when predicting.
    trained_on: the `columns` of the examples that a model learned from, to be preferred here.
    classes: a model's classes, which matching labels become.
    split_labels: what stands between several labels in one cell.
    multilabel: give lists of labels; if None, whether the first batch holds any list.
    decimal: a table's decimal mark, for numbers such as 1,234 that do not show it.
    """

    def __init__(
        self,
        reader: RecordStream,
        text: Columns = None,
        label: Columns = None,
        *,
        weight: str | None = None,
        group: str | None = None,
        table: bool = False,
        labelled: bool = True,
        trained_on: Mapping[str, Any] | None = None,
        classes: Iterable[Any] = (),
        split_labels: str | None = None,
        multilabel: bool | None = None,
        decimal: str | None = None,
    ) -> None:
        self.reader, self.is_table = reader, table
        self._labelled, self._decimal = labelled, decimal
        self._text, self._label = as_list(text), as_list(label)
        self._weight = None if weight is None else str(weight)
        self._group = group
        # By file, since the next one may be open before a batch's groups are asked for.
        self._group_names: dict[str, str] = {}
        old = self._trained_on = dict(trained_on or {})
        separator = old.get("split_labels") if split_labels is None else split_labels
        self.labels = LabelMatcher(classes, separator, multilabel)
        labels = [*self._label, *as_list(old.get("label"))]
        wanted = [*self._text, *labels, self._weight, group, *old.get("text", ())]
        names = [name for name in (*wanted, *old.get("names", ())) if name and not name.isdecimal()]
        # A folder's records have a column "file", which may be the label that was asked for.
        needs_labels = labelled and not table and "file" not in labels
        reader.expect(names, answering=not labelled, needs_labels=needs_labels)
        first = reader.peek()
        if labelled and not first:
            raise NoRecordsError(f"{first.file} holds no records")
        self.columns: dict[str, Any] = {}
        """Plain data to keep with a model: "text", "label", "names", "named", "split_labels".

        "label" is a list for columns of 0 and 1. "weight" is there if one was named.
        """
        self._unused: list[str] = []
        self._file: str | None = None
        if first:
            self._open(first)

    @property
    def is_weighted(self) -> bool:
        return self._weight is not None

    def __iter__(self) -> Iterator[ExampleBatch]:
        return (parts[0] for parts in self.alongside())

    def alongside(self, *others: "Examples") -> Iterator[list[ExampleBatch]]:
        """Yield each batch as this and other `Examples` of the same reader see it.

        A record that one of them cannot use is bad for all.
        """
        for batch in filter(None, self.reader.unchecked_batches()):
            parts = [examples._part(batch) for examples in (self, *others)]
            beside = [column for part in parts for column in part.beside]
            if self.reader.settle(batch, *beside):
                for part in parts:
                    part.beside = beside
                yield parts

    def _part(self, batch: RecordBatch) -> ExampleBatch:
        if batch.file != self._file or self._undecided:
            self._open(batch)
        inputs: Any = self._cells(batch) if self.is_table else self._texts(batch)
        weights = None if self._weight is None else self._weights(batch)
        labels = []
        if self._labelled and not self._undecided:
            labels = self.labels.tidy(self._label_cells(batch), batch.problems)
        part = ExampleBatch(inputs, labels, batch)
        part.weights = weights
        part.beside = [labels, weights or [], *(inputs.values() if self.is_table else [inputs])]
        return part

    def groups(self, batch: RecordBatch) -> list[str]:
        """Return a batch's groups, in one spelling; none without `group`."""
        cells = batch.column(name) if (name := self._group_names.get(batch.file)) else []
        return ["" if is_missing(cell) else fold(str(cell)) for cell in cells]

    def reject(self, part: ExampleBatch, problems: dict[int, str]) -> None:
        """Treat rows of a table that a model has refused as bad records, changing `part`."""
        batch, earlier = part.batch, part.batch.problems
        self.reader.count -= len(batch)
        batch.problems = dict(problems)
        for cells in part.inputs.values():
            for index in problems:
                cells[index] = ""
        self.reader.settle(batch, *part.beside)
        batch.problems |= earlier

    def report(self) -> ReadReport:
        reader = self.reader
        return ReadReport(
            reader.count, reader.bad_count, reader.first_errors, reader.findings, self.labels
        )

    def take_over(self, reports: Iterable[ReadReport | None]) -> None:
        """Stand for a whole pass, given the report of each file that other processes read."""
        reader = self.reader
        reader.start_counting()
        for report in filter(None, reports):
            reader.count += report.records
            reader.bad_count += report.bad_count
            reader.first_errors = (reader.first_errors + report.first_errors)[:ERRORS_KEPT]
            reader.findings.formats |= report.findings.formats
            reader.findings.encodings |= report.findings.encodings
            reader.findings.notes.update(report.findings.notes)
            self.labels.absorb(report.labels)

    def summary(self) -> str:
        """Say in one line what has been read: records, encoding, columns, classes, anything odd."""
        details: list[str] = []
        if self.columns and self.is_table:
            details.append(f"{len(self._inputs)} columns")
        elif self.columns:
            details.append(f"text {listing(self.columns['text'])}")
            if self._labelled and not self._trained_on:
                details[-1] = Message(details[-1], self._unused_note())
        if self.columns and self._labelled:
            details += [f"label {listing(as_list(self.columns['label']), 8)}", *self.labels.notes()]
        roles = (role for role in ("weight", "group") if role in self.columns)
        details += [f"{role} {listing([self.columns[role]])}" for role in roles]
        return self.reader.summary(*details)

    def _unused_note(self) -> str:
        if self._unused:
            return Message(
                f" (not used: the prose in {listing(self._unused, 5)}; name several columns in ",
                option("text"),
                " to join them)",
            )
        unused = len(self._table_names()) - len(self.columns["text"])
        if unused > 2:
            table = option("table", True)
            return Message(f" ({unused} other columns are not used; ", table, " uses them)")
        return ""

    def _open(self, batch: RecordBatch) -> None:
        """Find the columns of a new file, preferring the model's, or else the first file's."""
        self._file, self._decimals = batch.file, Decimals(self._decimal)
        # JSON lines that are all unreadable say nothing yet about the columns.
        self._undecided = not batch.names
        self._weight_name = ""
        if self._undecided:
            self._inputs: dict[str, str] = {n: n for n in self._table_names() or ["text"]}
            for index in range(len(batch)):
                batch.problems.setdefault(index, "an empty record")
            return
        finder = ColumnFinder(batch, self._trained_on or self.columns)
        texts = [finder.named(name, option("text")) for name in self._text]
        labels = list(dict.fromkeys(finder.named(name, option("label")) for name in self._label))
        if self._weight is not None:
            self._weight_name = finder.named(self._weight, option("weight"))
            if self._weight_name in (*texts, *labels):
                raise ReadError(f"{self._weight_name!r} cannot be both weight and text or label")
        group = None
        if self._group is not None:
            group = self._group_names[batch.file] = finder.named(self._group, option("group"))
            # A text is found as in training, and may be its own group. A table leaves it out.
            if self.is_table:
                if group in texts:
                    raise ReadError(f"{group!r} cannot be both group and text; drop one")
                finder.set_aside([group])
        finder.set_aside([self._weight_name or finder.remembered(self._trained_on.get("weight"))])
        if not (texts or self.is_table):
            texts = finder.texts(labels)
        if not labels and self._labelled:
            labels = finder.labels(texts, by_content=not self.is_table)
        if group in labels:
            raise ReadError(f"{group!r} cannot be both group and label; drop one")
        if both := set(labels).intersection(texts):
            problem = f"{listing(both)} cannot be both text and label; check "
            raise ReadError(problem, option("text"), " and ", option("label"))
        # A tag keeps its name in a later file that spells it otherwise, or has no header.
        earlier = as_list(finder.trained_on.get("label"))
        tags = {finder.remembered(name): name for name in earlier}
        self._label_columns = {tags.get(name, name): name for name in labels}
        self._inputs = self._match_table(finder, labels) if self.is_table else {n: n for n in texts}
        if not self.columns:
            if not (self._text or self.is_table):
                self._unused = finder.unused_prose([*texts, *labels])
            self.columns = {
                "text": texts,
                "label": labels[0] if len(labels) == 1 else labels or None,
            }
            self.columns |= {"names": batch.names, "named": batch.named}
            if self._weight_name:
                self.columns["weight"] = self._weight_name
            if group:
                self.columns["group"] = group
            if self.labels.separator:
                self.columns["split_labels"] = self.labels.separator

    def _table_names(self) -> list[str]:
        old = self._trained_on or self.columns
        others = (*as_list(old.get("label")), old.get("weight"), old.get("group"))
        return [name for name in old.get("names", ()) if name not in others]

    def _match_table(self, finder: ColumnFinder, labels: list[str]) -> dict[str, str]:
        """Map the names that the model uses to this file's."""
        wanted = self._table_names()
        if not wanted:
            return {name: name for name in finder.names if name not in labels}
        found = {name: here for name in wanted if (here := finder.remembered(name)) is not None}
        if not found:
            raise ReadError(
                f"{finder.batch.file} has the columns {listing(finder.names)}, which cannot be "
                f"matched by name or position to {listing(wanted)}",
                Message(": ", hint) if (hint := layout_hint(finder.batch, labelled=False)) else "",
            )
        # Whether a lacking column matters is for the model to say; in JSON it is a missing cell.
        return {name: name for name in wanted} | found if finder.batch.objects else found

    def _texts(self, batch: RecordBatch) -> list[str]:
        columns = [batch.column(name) for name in self._inputs.values()]
        if any(set(map(type, column)) != {str} for column in columns):
            for index, cells in enumerate(zip(*columns, strict=True)):
                if all(map(is_missing, cells)):
                    batch.problems.setdefault(index, f"no text in {listing(self._inputs)}")
                elif any(isinstance(cell, dict | list | bytes) for cell in cells):
                    hint = wrapper_hint(batch)
                    problem = f"{listing(self._inputs)} is not plain text{': ' if hint else ''}"
                    batch.problems.setdefault(index, Message(problem, hint or ""))
        return _within_limit(joined_texts(columns), batch)

    def _label_cells(self, batch: RecordBatch) -> list[Any]:
        columns = {tag: batch.column(name) for tag, name in self._label_columns.items()}
        if len(columns) > 1 or list(columns) == self._trained_on.get("label"):
            return tags_from_indicators(columns, batch.problems)
        return next(iter(columns.values()))

    def _weights(self, batch: RecordBatch) -> list[float]:
        name = self._weight_name
        cells = self._decimals.tidy({name: batch.column(name)}, batch)[name]
        weights = list(map(_as_float, cells))
        for index, weight in enumerate(weights):
            if not 0 <= weight < math.inf:
                problem = f"the weight {listing([cells[index]])} is not a number of 0 or more"
                batch.problems.setdefault(index, problem)
                weights[index] = 0.0
        return weights

    def _cells(self, batch: RecordBatch) -> dict[str, list[Any]]:
        columns = {name: batch.column(here).copy() for name, here in self._inputs.items()}
        for name, cells in columns.items():
            columns[name] = _within_limit(cells, batch)
        # The cells of a broken row may be in the wrong columns.
        for cells in columns.values():
            for index in batch.problems:
                cells[index] = ""
        columns = self._decimals.tidy(columns, batch)
        for name, currencies in self._decimals.currencies.items():
            if len(currencies) > 1:
                self.reader.findings.notes[
                    f"{name!r} mixes currencies, which are not converted"
                ] = 0
        return columns
