"""Numbers in tables as people write them: 12,5 and 1.234,5 and 1,234.5."""

import re
from typing import Any

from textnb.io.batch import Batch, ReadError
from textnb.io.grid import MISSING

_SPACES = " \xa0\u202f'’"
_SAMPLE = 1000


def _number(mark: str, other: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{3}})+"
    return re.compile(rf"[-+−]?(?:{grouped}|\d+|(?=[{mark}]))(?:[{mark}]\d+)?(?:[eE][-+]?\d+)?")


_NUMBERS = {".": _number(".", ","), ",": _number(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACES),
    ",": str.maketrans("−,", "-.", "." + _SPACES),
}
_NOT_PLAIN = ",−" + _SPACES


def _spellings(cells: list[Any]) -> list[str]:
    """Return the distinct strings, in order. Tables repeat themselves, so work is done on these."""
    try:
        distinct = list(dict.fromkeys(cells))
    except TypeError:  # JSON and Parquet have cells that are not text.
        return _spellings([cell for cell in cells if isinstance(cell, str)])
    if set(map(type, distinct)) == {str}:
        return distinct
    return [cell for cell in distinct if isinstance(cell, str)]


def _holds(spellings: list[str], characters: str) -> bool:
    return any(map("".join(spellings).__contains__, characters))


def _readings(cells: list[Any]) -> set[str]:
    """Return the decimal marks under which most of these cells are numbers: the best, or both."""
    trimmed = (cell.strip() for cell in cells if isinstance(cell, str))
    present = [cell for cell in trimmed if cell.lower() not in MISSING]
    fits = {mark: sum(map(bool, map(_NUMBERS[mark].fullmatch, present))) for mark in _NUMBERS}
    best = max(fits.values())
    return {mark for mark in fits if fits[mark] == best > 0.8 * len(present)}


class Decimals:
    """Trims one file's cells, and gives its numbers a decimal point and no grouping."""

    def __init__(self, mark: str | None) -> None:
        if mark not in (None, *_NUMBERS):
            raise ValueError(f"--decimal must be '.' or ',', not {mark!r}")
        self._stated = mark
        self._marks: dict[str, str] = {}

    def tidy(self, columns: dict[str, list[Any]], batch: Batch) -> dict[str, list[Any]]:
        """Return the columns tidied. Strings stay strings."""
        written = {name: _spellings(cells) for name, cells in columns.items()}
        trimmed = {name: list(map(str.strip, cells)) for name, cells in written.items()}
        marks = self._marks_of(columns, trimmed, batch)
        tidied = dict(columns)
        for name, plain in trimmed.items():
            if (mark := marks.get(name)) and _holds(plain, _NOT_PLAIN + "." * (mark == ",")):
                is_number, table = _NUMBERS[mark].fullmatch, _TO_PLAIN[mark]
                plain = [cell.translate(table) if is_number(cell) else cell for cell in plain]
            if plain != written[name]:
                new = dict(zip(written[name], plain, strict=True))
                tidied[name] = [new[c] if isinstance(c, str) else c for c in columns[name]]
        return tidied

    def _marks_of(
        self, columns: dict[str, list[Any]], spellings: dict[str, list[str]], batch: Batch
    ) -> dict[str, str]:
        """Return the decimal mark of each column of numbers."""
        doubtful = []
        for name, cells in columns.items():
            if name in self._marks or not (marks := _readings(cells[:_SAMPLE])):
                continue
            if len(marks) == 2 and not self._stated and _holds(spellings[name], ".,"):
                marks = _readings([c for c in spellings[name] if "," in c or "." in c]) or marks
            if len(marks) == 1:
                self._marks[name] = marks.pop()
            else:
                doubtful.append(name)
        # 1,234 alone could be either, but a file's columns agree with each other.
        evidence = {self._stated} if self._stated else set(self._marks.values())
        shared = evidence.pop() if len(evidence) == 1 else None
        for name in doubtful:
            if shared or not _holds(spellings[name], ","):
                continue
            for index, cell in enumerate(columns[name]):
                if isinstance(cell, str) and "," in cell and _NUMBERS[","].fullmatch(cell.strip()):
                    raise ReadError(
                        f"{batch.where(index)}: the comma in {cell!r}, column {name!r}, could mark "
                        "decimals or thousands; pass --decimal with ',' or '.'"
                    )
        return dict.fromkeys(doubtful, shared or ".") | self._marks
