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


def _holds(cells: list[Any], characters: str) -> bool:
    try:
        joined = "".join(cells)
    except TypeError:  # JSON and Parquet have cells that are not text.
        joined = "".join(cell for cell in cells if isinstance(cell, str))
    return any(character in joined for character in characters)


def _readings(cells: list[Any]) -> set[str]:
    """Return the decimal marks under which most of these cells are numbers: the best, or both."""
    present = [cell for cell in cells if isinstance(cell, str) and cell.lower() not in MISSING]
    fits = {mark: sum(map(bool, map(_NUMBERS[mark].fullmatch, present))) for mark in _NUMBERS}
    best = max(fits.values())
    return {mark for mark in fits if fits[mark] == best > 0.8 * len(present)}


class Decimals:
    """Rewrites one file's numbers with a decimal point and no grouping; cells stay strings."""

    def __init__(self, mark: str | None) -> None:
        if mark not in (None, *_NUMBERS):
            raise ValueError(f"--decimal must be '.' or ',', not {mark!r}")
        self._stated = mark
        self._marks: dict[str, str] = {}

    def normalise(self, columns: dict[str, list[Any]], batch: Batch) -> None:
        doubtful = {}
        for name, cells in columns.items():
            if name in self._marks or not (marks := _readings(cells[:_SAMPLE])):
                continue
            if len(marks) == 2 and not self._stated and _holds(cells, ".,"):
                marks = (
                    _readings([c for c in set(map(str, cells)) if "," in c or "." in c]) or marks
                )
            if len(marks) == 1:
                self._marks[name] = marks.pop()
            else:
                doubtful[name] = cells
        # 1,234 alone could be either, but a file's columns agree with each other.
        evidence = {self._stated} if self._stated else set(self._marks.values())
        shared = evidence.pop() if len(evidence) == 1 else None
        for name, cells in doubtful.items():
            for index, cell in enumerate(cells if not shared and _holds(cells, ",") else ()):
                if isinstance(cell, str) and "," in cell and _NUMBERS[","].fullmatch(cell):
                    raise ReadError(
                        f"{batch.where(index)}: the comma in {cell!r}, column {name!r}, could mark "
                        "decimals or thousands; pass --decimal with ',' or '.'"
                    )
        for name, mark in (dict.fromkeys(doubtful, shared or ".") | self._marks).items():
            cells = columns[name]
            if _holds(cells, _NOT_PLAIN + "." * (mark == ",")):
                is_number, table = _NUMBERS[mark].fullmatch, _TO_PLAIN[mark]
                columns[name] = [
                    cell.translate(table) if isinstance(cell, str) and is_number(cell) else cell
                    for cell in cells
                ]
