"""Telling a column's type from its name and cells."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from textnb.core.coding import Coded
from textnb.core.csr import Array
from textnb.core.frames import Frame
from textnb.io.batch import fold, listing
from textnb.io.errors import Option, OptionError
from textnb.io.guess.names import TEXT_NAMES
from textnb.tables.cells import as_numbers, distinct, is_blank, is_numeric, number

TYPES = ("category", "number", "count", "text", "ignore")
# Two types that users never see: a number or a count, whichever the values learned so far fit,
# and a column that has had no cell to judge by.
NUMERIC, EMPTY = "numeric", "empty"

# A type is judged on about this many of a column's distinct values.
_JUDGED = 2000
# Fewer rows than this are too often all different by chance.
_ENOUGH_ROWS = 20
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^(index|row|unnamed: 0|)$)|[a-z]I[dD]$")
_TEXT_NAMES = frozenset({"description", "note", "notes", "subject", "summary"}).union(*TEXT_NAMES)
# In scripts written without spaces, two or three characters make about a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{1,3}}|\b[^\W\d{_UNSPACED}][^\s\d{_UNSPACED}]*+(?!\d)")


def checked_types(types: Any) -> dict[str, str]:
    """Return the `types` setting as a plain dict."""
    if types is not None and not isinstance(types, Mapping):
        raise ValueError(f"types must be a dict of types by column name, not {types!r}")
    for name, kind in (types or {}).items():
        if kind not in TYPES:
            raise ValueError(
                f"column {name!r} cannot have the type {kind!r}; choose from: {', '.join(TYPES)}"
            )
    return {str(name): kind for name, kind in (types or {}).items()}


def first_types(frame: Frame, given: dict[str, str]) -> dict[str, str]:
    """Return the user's types, and EMPTY for the columns that are left to inference."""
    types = dict.fromkeys(frame.columns, EMPTY)
    for name, kind in given.items():
        if (found := frame.find(name)) is not None:
            types[found] = kind
        elif kind != "ignore":
            raise OptionError(
                Option("types=", "--type"),
                f" names the column {name!r}, which the table lacks; "
                f"choose from: {listing(frame.columns)}",
            )
    return types


def infer(name: str, cells: Any, alone: bool) -> tuple[str, Any]:
    """Return a column's type, and its cells as far as they were read to find it."""
    if not is_numeric(cells):
        cells = distinct(name, cells)
        if (kind := _type_of_words(name, cells, alone)) != NUMERIC:
            return kind, cells
    numbers = as_numbers(name, cells)
    present = numbers[~np.isnan(numbers)]
    if not len(present):
        return EMPTY, numbers
    if _is_id_name(name) and (present == present.round()).all():
        return "ignore" if _all_differ(present) else "category", cells
    return "ignore" if not alone and _is_numbering(present) else NUMERIC, numbers


def _is_id_name(name: str) -> bool:
    return bool(_ID_NAME.search(name.strip()))


def _all_differ(numbers: Array) -> bool:
    return bool(np.diff(np.sort(numbers)).all())


def _is_numbering(numbers: Array) -> bool:
    """Recognise row numbers, even shuffled and with up to half of them left out."""
    rows = len(numbers)
    if rows < _ENOUGH_ROWS or not rows - 1 <= np.ptp(numbers) < 2 * rows:
        return False
    return bool((numbers == numbers.round()).all()) and _all_differ(numbers)


def _type_of_words(name: str, cells: Coded, alone: bool) -> str:
    step = len(cells.values) // _JUDGED + 1
    repeats = np.bincount(cells.codes, minlength=len(cells.values))[::step].tolist()
    judged = {v: n for v, n in zip(cells.values[::step], repeats, strict=True) if not is_blank(v)}
    if not judged:
        return EMPTY
    rows = sum(judged.values())
    words = {v: n for v, n in judged.items() if isinstance(v, bool) or number(v) is None}
    # A stray word among many numbers is a mistake to report, not a reason to change the type.
    share = sum(words.values()) / rows
    are_few = share <= 0.01 or (share <= 0.2 and len(words) <= min(1 + rows // 50, 3))
    if not words or (are_few and len(judged) - len(words) >= 8):
        return NUMERIC
    length = sum(len(_WORD.findall(str(value)[:200])) for value in judged) / len(judged)
    is_prose = length >= 4 or (length >= 1.5 and len(judged) > rows / 2)
    # A long list of codes is text too; a date and time has fewer parts.
    is_list = sum(len(str(value)[:200].split()) for value in judged) >= 8 * len(judged)
    if is_prose or is_list or (length > 1 and fold(name) in _TEXT_NAMES):
        return "text"
    if len(judged) < rows or rows < sum(repeats) * 0.9:
        return "category"
    # Codes cut to one pattern are ids at once; other words only if very many never repeat.
    patterns = {re.sub(r"\d+", "0", str(value)) for value in judged}
    lengths = {len(str(value)) for value in judged}
    is_code = len(patterns) == 1 or (len(lengths) == 1 and min(lengths) >= 8)
    has_enough = rows >= _ENOUGH_ROWS * (1 if is_code else 25) and not alone
    return "ignore" if has_enough or _is_id_name(name) else "category"
