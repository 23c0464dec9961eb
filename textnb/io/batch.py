"""A run of records from one file, seen column by column."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, compress, repeat
from typing import Any

from textnb.io.errors import Message, Option, OptionError

Row = list[str]
# A file with one fault tends to have it throughout, so the first few errors say enough.
ERRORS_KEPT = 10
# A message quotes this much of a name or a cell, to stay readable.
QUOTED_CHARACTERS = 60


class ReadError(OptionError):
    """A file, or a record in it, cannot be used."""

    def __init__(self, *pieces: str | Option) -> None:
        super().__init__(*Message(*pieces).pieces)


def extent(row: Row) -> int:
    """Count the cells up to the last one that holds anything."""
    return next((len(row) - n for n, cell in enumerate(reversed(row)) if cell.strip()), 0)


def fold(name: str) -> str:
    """Return the form in which column names and labels are compared."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def is_missing(value: Any) -> bool:
    """Recognise None, NaN, NaT and pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA is neither equal nor unequal to itself
        return True


def joined_texts(columns: list[list[Any]]) -> list[str]:
    """Return a text for each row: its cells on lines of their own, with missing ones empty."""
    columns = [
        cells
        if set(map(type, cells)) == {str}
        else ["" if is_missing(c) else str(c) for c in cells]
        for cells in columns
    ]
    return columns[0] if len(columns) == 1 else list(map("\n".join, zip(*columns, strict=True)))


def listing(values: Any, most: int = 30) -> str:
    """Show users' names in a message: quoted, so that control characters stay text."""
    shown = [repr(str(value)[:QUOTED_CHARACTERS]) for value in values]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


@dataclass
class RecordBatch:
    """Records in file order. One that cannot be used holds its place and is in `problems`."""

    file: str
    lines: list[int]
    """The line on which each record starts; its row number in formats that have no lines."""
    size: int
    """Roughly the number of characters."""
    cells: dict[str, list[Any]] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    """What is wrong, by index in this batch."""
    named: bool = True
    """False if the file has no header, so that the columns' names only give their positions."""
    objects: list[dict[str, Any]] = field(default_factory=list)
    """JSON records, in place of `cells`: their keys vary, so a full grid could be vast."""
    json: list[str] = field(default_factory=list)
    """Each of `objects` as written, on one line."""
    members: list[str] = field(default_factory=list)
    """Each record's own file, in a folder or an archive."""
    remarks: dict[int, str] = field(default_factory=dict)
    """Why a cell is missing, by line; it is told only if the record proves unusable."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self.cells or dict.fromkeys(chain.from_iterable(self.objects)))

    @property
    def columns(self) -> dict[str, list[Any]]:
        return {name: self.column(name) for name in self.names}

    def column(self, name: str) -> list[Any]:
        """Return a column, whatever the case of its name here; None where a record lacks it."""
        if name in self.cells:
            return self.cells[name]
        values = list(map(dict.get, self.objects, repeat(name))) or [None] * len(self)
        if None in values:
            names = self.names
            for other in names:
                if other != name and fold(other) == fold(name):
                    if self.cells:
                        return self.cells[other]
                    values = [
                        value if name in record else record.get(other, value)
                        for value, record in zip(values, self.objects, strict=True)
                    ]
        return values

    def records(self) -> Iterator[dict[str, Any]]:
        if not self.cells:
            return iter(self.objects)
        rows = zip(*self.cells.values(), strict=True)
        return map(dict, map(zip, repeat(list(self.cells)), rows))

    def where(self, index: int) -> str:
        if self.members:
            return f"{self.file}, file {self.members[index]!r}"
        return f"{self.file}, line {self.lines[index]}"

    def errors(self, most: int | None = None) -> list[Message]:
        """Describe each record that cannot be used, with its file and line."""
        errors = []
        for index, why in sorted(self.problems.items())[:most]:
            remark = self.remarks.get(self.lines[index])
            errors.append(Message(f"{self.where(index)}: ", why, f" ({remark})" if remark else ""))
        return errors

    def extend(self, other: "RecordBatch") -> None:
        """Add the records that follow these in the same file."""
        self.problems.update({len(self) + index: why for index, why in other.problems.items()})
        for mine, theirs in zip(self._lists(), other._lists(), strict=True):
            mine += theirs
        self.remarks |= other.remarks
        self.size += other.size

    def drop_problems(self, *beside: list[Any]) -> None:
        """Remove the unusable records, here and from lists that run beside the batch."""
        self.keep([index not in self.problems for index in range(len(self))], *beside)

    def keep(self, usable: list[bool], *beside: list[Any]) -> None:
        """Remove all but these records, none of which has a problem."""
        for values in {id(values): values for values in (*self._lists(), *beside)}.values():
            values[:] = compress(values, usable)
        self.problems = {}

    def _lists(self) -> list[list[Any]]:
        return [self.lines, self.objects, self.json, self.members, *self.cells.values()]
