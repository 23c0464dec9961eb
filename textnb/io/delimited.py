"""CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, NamedTuple

from textnb.io.batch import Batch, ReadError, fold
from textnb.io.grid import SAMPLE_ROWS, TITLE_ROWS, Grid, Row, extent
from textnb.io.names import KNOWN_NAMES
from textnb.io.source import RECORD_LIMIT, SAMPLE, Source, too_large

# Commas also come in prose and numbers, so any other separator that fits as well is the likelier.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t ]*(?:\r|\n|$)', re.IGNORECASE)
_UNCLOSED = 'a quote is never closed; close it, double it (""), or pass --no-quotes'


class Fit(NamedTuple):
    """How well a delimiter divides a sample."""

    has_known_name: bool
    regularity: float
    delimiter: str
    width: int
    rows: int = 0
    spaced: bool = False
    has_categories: bool = False


def _fit(sample: str, delimiter: str, known: frozenset[str], **options: Any) -> Fit:
    def split(spaced: bool) -> list[Row]:
        lines = io.StringIO(sample, newline="")
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, **options)
        rows = list(filter(extent, islice(reader, SAMPLE_ROWS)))
        return rows[:-1] if len(sample) > SAMPLE // 4 and len(rows) > 2 else rows

    rows = split(spaced=False)
    seconds = [row[1] for row in rows if len(row) > 1]
    spaced = sum(cell.startswith(" ") for cell in seconds) > 0.7 * len(seconds) > 0
    if spaced:
        rows = split(spaced=True)
    top = [row for row in rows[:TITLE_ROWS] if len(row) > 1 and max(map(len, row)) < 50]
    named = [row for row in top if not known.isdisjoint(map(fold, row))]
    widths = Counter(map(len, rows))
    width = len(named[0]) if named else max(widths, key=lambda n: (widths[n], n), default=1)
    regularity = widths[width] / len(rows) if width > 1 else 0
    columns = zip(*(row for row in rows if len(row) == width), strict=True)
    repeats = any(len(set(column)) * 2 <= len(column) for column in columns)
    return Fit(bool(named), regularity, delimiter, width, len(rows), spaced, repeats)


def _first_line(sample: str) -> str:
    return fold(sample[:200].lstrip().partition("\n")[0]).strip('"')


def best_fit(source: Source) -> Fit:
    if csv.field_size_limit() < RECORD_LIMIT:
        csv.field_size_limit(2 * RECORD_LIMIT)
    known = KNOWN_NAMES | source.options.expected_names
    stated = _SEP_LINE.match(source.sample())
    given = source.options.delimiter or (stated and stated[1])
    delimiters = given or _DELIMITERS
    # Long texts call for a larger sample.
    for size in (SAMPLE, SAMPLE << 4, SAMPLE << 8):
        sample = source.sample(size)
        fits = [_fit(sample, delimiter, known) for delimiter in delimiters]
        if "\t" in delimiters:
            fits.append(_fit(sample, "\t", known, quoting=csv.QUOTE_NONE))
        best = max(fits, key=lambda fit: fit.regularity + 0.4 * fit.has_known_name)
        if min(fit.rows for fit in fits) > 5 or len(sample) < size // 4:
            break
    if given:
        return best._replace(has_known_name=True, regularity=1)
    if not best.has_known_name and (best.width == 1 or _first_line(sample) in known):
        tabs = source.suffix in (".tsv", ".tab") or source.options.format == "tsv"
        return Fit(False, 0, "\t" if tabs else ",", 1)
    return best


def looks_delimited(source: Source) -> bool:
    """Tell a table from plain lines, in a file whose name does not say."""
    if _first_line(source.sample()) in source.options.expected_names:
        return True
    fit = best_fit(source)
    if fit.delimiter == "\t" or fit.has_known_name:
        return fit.regularity > (0.4 if fit.has_known_name else 0.7)
    sentences = fit.spaced and fit.width <= 3 and not fit.has_categories
    return fit.regularity > 0.9 and not sentences and source.sample().strip().count("\n") > 0


def _quotes_are_markup(lines: list[str], last: bool) -> bool:
    """Tell TSV from a spreadsheet, which quotes as CSV does, from TSV whose quotes are text."""
    text = "".join(lines)
    # If each line is a whole record, a quoted cell must close on its own line.
    whole = len({line.count("\t") for line in lines if line.strip()}) == 1 and "\t" in text
    inside = r'(?:[^"\n]|"")*+' if whole else r'(?:[^"]|"")*+'
    quoted = f'"{inside}"' if last else rf'"{inside}(?:"|\n?\Z)'
    return '"' not in re.sub(rf"(?<![^\t\r\n]) ?{quoted} *(?![^\t\r\n])", "", text)


class _Parser:
    """Lines in, rows out. A row that the lines end in the middle of waits for the next call."""

    def __init__(self, source: Source, fit: Fit) -> None:
        self.dialect: dict[str, Any] = {"delimiter": fit.delimiter, "skipinitialspace": fit.spaced}
        self.quotes = source.options.quotes
        if self.quotes is None and fit.delimiter != "\t":
            self.quotes = True
        self.name = source.name
        self.waiting: list[str] = []
        self.line = 1

    def parse(self, last: bool) -> tuple[list[Row], list[int], dict[int, str]]:
        """Return rows, the line on which each starts, and problems by line."""
        lines, first = self.waiting, self.line
        if self.quotes is None and any('"' in line for line in lines):
            self.quotes = _quotes_are_markup(lines, last)
        quoting: Any = csv.QUOTE_MINIMAL if self.quotes else csv.QUOTE_NONE
        rows: list[Row] = []
        ends, problems, done, reread = [first], {}, 0, 0
        while done < len(lines):
            reader = csv.reader(self._from(done), strict=True, quoting=quoting, **self.dialect)
            offset = first + done
            try:
                for row in reader:
                    rows.append(row)
                    ends.append(offset + reader.line_num)
            except csv.Error:
                ran_out, done = done + reader.line_num == len(lines), ends[-1] - first
                if ran_out and not last:
                    break
                row, count = self._loosely(done)
                if done + count > len(lines) and not last:
                    break
                if not row:
                    # Going back after each of many stray quotes would take quadratic time.
                    if (reread := reread + count) > 20 * len(lines) + 10_000:
                        raise ReadError(f"{self.name}, line {ends[-1]}: {_UNCLOSED}") from None
                    row, count = self._literally(lines[done]), 1
                    problems[ends[-1]] = _UNCLOSED
                rows.append(row)
                ends.append(ends[-1] + count)
            done = ends[-1] - first
        self.waiting, self.line = lines[done:], ends.pop()
        return rows, ends, problems

    def _from(self, start: int) -> Iterator[str]:
        # Unlike a slice, this costs nothing for the lines that are never reached.
        rest = map(self.waiting.__getitem__, range(start, len(self.waiting)))
        return rest if start else iter(self.waiting)

    def _literally(self, line: str) -> Row:
        return line.rstrip("\r\n").split(self.dialect["delimiter"])

    def _loosely(self, start: int) -> tuple[Row, int]:
        """Read a row with something after a closing quote. Return it and its count of lines.

        The row is empty if a stray quote would make it swallow the records that follow.
        """
        reader = csv.reader(chain(self._from(start), [""]), **self.dialect)
        row, count = next(reader), reader.line_num
        if start + count > len(self.waiting):
            return [], count
        text = "".join(self.waiting[start : start + count])
        trimmed = re.sub(rf'" +(?={re.escape(self.dialect["delimiter"])}|[\r\n]|$)', '"', text)
        with suppress(csv.Error):
            next(csv.reader(io.StringIO(trimmed, newline=""), strict=True, **self.dialect))
            return row, count
        if count > 1:
            return [], count
        # As in: "Free" entry. The quotes belong to the text.
        literal = self._literally(text)
        return literal if len(literal) == len(row) else row, 1


def read_delimited(source: Source) -> Iterator[Batch]:
    fit = best_fit(source)
    source.findings.formats["tsv" if fit.delimiter == "\t" else "csv"] = None
    parser, grid = _Parser(source, fit), None
    size, retry_at = 0, 0
    for number, lines, added in chain(source.lines(lone_cr=True), [(0, [], 0)]):
        if number == 1 and _SEP_LINE.match(lines[0]):
            lines[0] = "\n"
        parser.waiting += lines
        size += added
        too_few = grid is None and len(parser.waiting) < SAMPLE_ROWS and size < RECORD_LIMIT
        if lines and (size < retry_at or too_few):
            continue
        rows, starts, problems = parser.parse(last=not lines)
        left = sum(map(len, parser.waiting))
        if left > RECORD_LIMIT:
            raise too_large(f"{source.name}, line {parser.line}")
        if grid is None and any(map(extent, rows)):
            sample = [[fit.delimiter.join(row)] for row in rows] if fit.width == 1 else rows
            grid = Grid(source, sample, fit.delimiter)
        if grid:
            yield grid.batch(rows, starts, size - left, problems)
        # Waiting for an unfinished row to double keeps the time on a long one linear.
        size, retry_at = left, min(2 * left, RECORD_LIMIT)
