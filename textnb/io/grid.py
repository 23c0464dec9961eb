"""Rows of cells, from CSV or a spreadsheet: where the table starts and what fits in it."""

import re
from collections import Counter
from functools import reduce
from itertools import compress, count, zip_longest
from operator import iadd, itemgetter

from textnb.io.batch import Batch, fold
from textnb.io.names import KNOWN_NAMES
from textnb.io.source import Source

Row = list[str]
SAMPLE_ROWS = 200
TITLE_ROWS = 20
_POOLED = 10_000
MISSING = frozenset({"", "?", "na", "n/a", "nan", "null"})
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,\s]*(e[-+]?\d+)?")


def extent(row: Row) -> int:
    """Count the cells up to the last one that holds anything."""
    return max((index for index, cell in enumerate(row, 1) if cell.strip()), default=0)


def _is_prose(cell: str) -> bool:
    size = len(cell.encode(errors="replace"))
    # Scripts without spaces take three bytes a character, and seven characters make a sentence.
    long = len(cell.split(None, 3)) > 3 or size > 30 or size > max(18, 2 * len(cell))
    return long or cell.endswith(("。", "！", "!"))


def _header_evidence(row: Row, body: list[Row], known: frozenset[str]) -> float:
    """Score how unlike the rows below it a row is: above zero suggests a header."""
    score = 0.0
    body = [other for other in body if other != row]
    for index, cell in enumerate(row[:50]):
        name = fold(cell[:100])
        below = [fold(other[index][:100]) for other in body if index < len(other)]
        below = [value for value in below if value not in MISSING]
        if name in MISSING:
            continue
        if name in below:
            score -= 2
        elif name in known:
            score += 4
        elif _NUMBER.fullmatch(name):
            score -= 1
        elif below and sum(map(bool, map(_NUMBER.fullmatch, below))) > 0.8 * len(below):
            score += 3
        elif _is_prose(cell):
            score -= 1
        elif 0 < len(set(below)) * 2 <= len(below):
            score += 0.5
    return score


def _find_header(rows: list[Row], source: Source) -> int | None:
    """Return the header's index. Rows above it are a title or export details."""
    used = [index for index, row in enumerate(rows) if extent(row)]
    if not used or source.options.header is False:
        return None
    known = KNOWN_NAMES | source.options.expected_names
    filled = [sum(bool(cell.strip()) for cell in rows[index]) for index in used]
    usual = Counter(filled).most_common(1)[0][0]
    scores: dict[int, float] = {}
    for place, index in enumerate(used[:TITLE_ROWS]):
        wider = place == 0 or filled[place] > max(filled[:place])
        after_gap = place > 0 and used[place - 1] < index - 1 and filled[place] >= usual
        if not (wider or after_gap):
            continue
        score = _header_evidence(rows[index], [rows[i] for i in used[place + 1 :]], known)
        if filled[place] == 1:
            # One cell cannot be told from a title or a short text, unless by its name.
            name = fold("".join(rows[index]))
            terse = usual == 1 and name.isidentifier() and name.isascii()
            terse = terse and all(" " in rows[i][0] for i in used[place + 1 :]) and score >= 0
            score = 0 if name in known or (terse and len(used) > 1) else -1
        # Rows are dropped as a title only on good evidence.
        if score >= (0 if place == 0 or (wider and max(filled[:place]) < usual) else 2):
            scores[index] = score + filled[place] / 1000
    if scores:
        return max(scores, key=scores.__getitem__)
    return used[0] if source.options.header else None


def _is_total(last_row: Row, first_column: Row) -> bool:
    if fold(last_row[0][:20]).rstrip(":") not in ("total", "totals", "grand total", "合计", "总计"):
        return False
    sums = [fold(cell) for cell in last_row[1:] if cell.strip()]
    only_sums = len(last_row) > 2 and all(map(_NUMBER.fullmatch, sums))
    return only_sums and first_column.count(last_row[0]) == 1


def _unique(header: Row) -> Row:
    names: Row = []
    seen: Counter[str] = Counter()
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column{position}"
        while seen[key := fold(name)]:
            seen[key] += 1
            name = f"{name}_{seen[key]}"
        seen[key] = 1
        names.append(name)
    return names


class Grid:
    """The shape of a table, learned from its first rows."""

    def __init__(self, source: Source, rows: list[Row], delimiter: str | None) -> None:
        self.source, self.delimiter = source, delimiter
        rows = rows[:SAMPLE_ROWS]
        at = _find_header(rows, source)
        self.header = [] if at is None else rows[at]
        self._to_skip = 0 if at is None else at + 1
        if titles := sum(map(bool, map(extent, rows[: at or 0]))):
            source.findings.notes["rows above the header left out"] += titles
        body = [row for row in rows[self._to_skip :] if extent(row)]
        extents = sorted(map(extent, body))
        usual_length = Counter(map(len, body)).most_common(1)[0][0] if body else 0
        if self.header:
            # An unnamed last column counts if most rows fill it; else it is a stray separator.
            filled = extents[len(extents) // 4] if body else 0
            self.width = max(extent(self.header), min(filled, len(self.header)))
        else:
            self.width = max((n for n in extents if n <= usual_length), default=1)
        self.names = _unique((self.header or [""] * self.width)[: self.width])
        self._length = max(self.width, usual_length)
        self._padding = [""] * (self._length - self.width)
        sizes = [sum(len(row[i]) for row in body if i < len(row)) for i in range(self.width)]
        # Extra cells can only be the rest of a text if no other column could have spilled.
        self._rejoins = (
            delimiter is not None
            and (self.width <= 2 or len(self.header) > self.width)
            and sizes[-1] > 2 * max(sizes[:-1], default=0)
        )
        # One string for each value of a repetitive column keeps every later pass in cache.
        columns = zip(self.names, zip_longest(*body), strict=False)
        self._pools: dict[str, dict[str, str]] = {
            name: {} for name, cells in columns if 2 * len(set(cells)) <= len(cells)
        }
        self._title = None
        if body and not self.header:
            source.findings.notes["no header"] = 0
            starts = [row[0] for row in body]
            if extent(body[0]) == 1 < extents[len(body) // 4] and starts.count(starts[0]) == 1:
                self._title = body[0]

    def batch(
        self, rows: list[Row], lines: list[int], size: int, problems: dict[int, str]
    ) -> Batch:
        """Turn the next rows into columns. `problems` holds those already known, by line."""
        rows, lines, self._to_skip = rows[self._to_skip :], lines[self._to_skip :], 0
        length = self._length
        top = rows[:TITLE_ROWS]
        for line in (line for line, row in zip(lines, top, strict=False) if row is self._title):
            problems[line] = "this looks like a title; remove it, or add a header"
        for index in self._doubtful(rows):
            rows[index], problem = self._mend(rows[index])
            if problem:
                problems.setdefault(lines[index], problem)
        if not all(rows):
            lines = [line for line, row in zip(lines, rows, strict=True) if row]
        flat: Row = reduce(iadd, rows, [])
        cells = {name: flat[index::length] for index, name in enumerate(self.names)}
        for name, pool in self._pools.items():
            if len(pool) > _POOLED:
                pool.clear()
            cells[name] = list(map(pool.setdefault, cells[name], cells[name]))
        if flat and _is_total(flat[-length:], cells[self.names[0]]):
            problems.setdefault(lines[-1], "this looks like a row of totals; remove it")
        batch = Batch(self.source.name, lines, size, cells, named=bool(self.header))
        if problems:
            batch.problems = {i: problems[line] for i, line in enumerate(lines) if line in problems}
        return batch

    def _doubtful(self, rows: list[Row]) -> list[int]:
        """Return the rows that may be misshapen, blank, or the header again."""
        found: set[int] = set()
        if set(map(len, rows)) != {self._length}:
            found.update(compress(count(), map(self._length.__ne__, map(len, rows))))
            rows = [row or [""] for row in rows]
        firsts = list(map(itemgetter(0), rows))
        if not all(firsts) or any(map(str.isspace, firsts)):
            found.update(index for index, cell in enumerate(firsts) if not cell.strip())
        if self.header and self.header[0] in firsts:
            found.update(compress(count(), map(self.header.__eq__, rows)))
        if self._padding:
            tails = map(itemgetter(slice(self.width, None)), rows)
            found.update(compress(count(), map(self._padding.__ne__, tails)))
        return sorted(found)

    def _mend(self, row: Row) -> tuple[Row, str | None]:
        """Bring a row to the usual length, or to none if it is no record."""
        width, used, problem = self.width, extent(row), None
        if not used and not (width == 1 and row == [""] and self.delimiter):
            return [], None
        if row == self.header and width > 1:
            self.source.findings.notes["repeated headers left out"] += 1
            return [], None
        if used > width:
            if self._rejoins:
                self.source.findings.notes["texts rejoined from extra cells"] += 1
            else:
                problem = (
                    f"{used} cells where the table has {width} columns; "
                    "name every column, and put quotes around a cell that holds the separator"
                )
            row = [*row[: width - 1], (self.delimiter or ",").join(row[width - 1 : used])]
        elif len(row) < width and self.delimiter:
            problem = f"only {len(row)} of {width} cells; add the missing ones or remove the row"
        return row[:width] + [""] * (self._length - min(len(row), width)), problem
