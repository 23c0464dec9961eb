"""Reading the cells of tables, so that typed values and their spellings in a file agree."""

import math
from collections.abc import Iterable
from typing import Any
from zlib import crc32

import numpy as np

from textnb.core.coding import Coded, coded
from textnb.core.csr import Array
from textnb.core.validation import CellError, check_range
from textnb.io.batch import fold, is_missing
from textnb.io.guess.names import MISSING


def is_numeric(cells: Any) -> bool:
    return getattr(getattr(cells, "dtype", None), "kind", "O") in "iuf"


def distinct(name: str, cells: Any) -> Coded:
    """Code raw cells, unless that has been done."""
    if isinstance(cells, Coded):
        return cells
    try:
        return coded(cells)
    except (TypeError, NotImplementedError):
        for row, cell in enumerate(cells):
            if isinstance(cell, Iterable) and not isinstance(cell, str | bytes):
                problem = f"a {type(cell).__name__} is not one value; join it, or ignore the column"
                raise CellError(name, row, problem) from None
        raise


def is_blank(value: Any) -> bool:
    return value.strip().lower() in MISSING if isinstance(value, str) else is_missing(value)


def number(value: Any) -> float | None:
    """Return a cell as a float, NaN if it is missing, or None if it is no number."""
    if isinstance(value, str) and "_" in value:  # which float() would skip
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        return math.nan if is_blank(value) else None


def as_numbers(name: str, cells: Any, negative: bool = True) -> Array:
    """Return floats, with NaN for missing cells."""
    if is_numeric(cells):
        numbers: Array = np.array(cells, float)
    else:
        values, codes = distinct(name, cells)
        parsed = list(map(number, values))
        if None in parsed:
            row = int(np.array([value is None for value in parsed]).take(codes).argmax())
            raise CellError(
                name,
                row,
                f"{str(values[codes[row]])[:60]!r} is not a number; "
                "correct it, leave it empty, or train with the column's type set to category",
            )
        numbers = np.array(parsed, float).take(codes)
    check_range(numbers[:, None], [name], negative=negative, missing=True)
    return numbers


def category(value: Any) -> str | None:
    """Return the one spelling of a cell: 1, 1.0 and "01" agree, as do True and " TRUE"."""
    if is_blank(value):
        return None
    spelling = fold(str(value))
    if spelling[:1] not in "0123456789+-.":
        return spelling
    if spelling.isascii() and spelling.isdecimal():  # too many digits for a float, perhaps
        return spelling.lstrip("0") or "0"
    amount = number(spelling)
    if amount is None or not abs(amount) < 2**53:
        return spelling
    return str(int(amount) if amount.is_integer() else amount)


def as_categories(name: str, cells: Any) -> Coded:
    """Return strings, with None for missing cells."""
    raw = distinct(name, cells)
    return raw.renamed(list(map(category, raw.values)))


def as_texts(name: str, cells: Any) -> Coded:
    """Return strings. `NA` is a text like any other, and only an empty one is missing."""
    raw = distinct(name, cells)
    return raw.renamed([("" if is_missing(value) else str(value)) for value in raw.values])


def checksums(cells: Coded) -> Array:
    """Return a number for each cell that is the same in every process."""
    spellings = (ascii(value).encode() for value in cells.values)
    return np.fromiter(map(crc32, spellings), np.uint64).take(cells.codes)
