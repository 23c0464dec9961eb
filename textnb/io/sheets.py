"""Parquet and xlsx, through their extras."""

import io
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

from textnb.io.batch import Batch, ReadError, fold, listing
from textnb.io.extras import require
from textnb.io.grid import Grid, Row, extent
from textnb.io.source import PIECE, RECORD_LIMIT, Source, too_large

_ROWS = 1024


def _seekable(source: Source) -> Any:
    # Both formats keep their index at the end.
    return source.stream if source.stream.seekable() else io.BytesIO(source.stream.read())


def read_parquet(source: Source) -> Iterator[Batch]:
    source.findings.formats["parquet"] = None
    parquet = require("pyarrow.parquet", "parquet", "Reading Parquet")
    arrow = require("pyarrow", "parquet", "Reading Parquet")
    first = 1
    try:
        file = parquet.ParquetFile(_seekable(source))
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        yield Batch(source.name, [], 0, {name: [] for name in names})
        for part in file.iter_batches(_ROWS, columns=names):
            for index in range(len(part) if part.nbytes > RECORD_LIMIT else 0):
                if part.slice(index, 1).nbytes > RECORD_LIMIT:
                    raise too_large(f"{source.name}, line {first + index}")
            rows = list(range(first, first + len(part)))
            yield Batch(source.name, rows, part.nbytes, part.to_pydict())
            first += len(part)
    except (arrow.ArrowException, OSError) as error:
        raise ReadError(f"{source.name} is damaged, or is not Parquet ({error})") from error


def _as_typed(value: Any) -> str:
    """Spell a cell as it would be in the sheet's CSV export."""
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else str(value)


def _rows(sheet: Any) -> Iterator[Row]:
    # Some programs state a wrong size, which would silently cut rows off.
    sheet.reset_dimensions()
    return (list(map(_as_typed, row)) for row in sheet.iter_rows(values_only=True))


def _choose_sheet(source: Source, sheets: list[Any]) -> Any:
    titles = listing(sheet.title for sheet in sheets)
    if (wanted := source.options.sheet) is not None:
        for sheet in sheets:
            if fold(sheet.title) == fold(wanted):
                return sheet
        raise ReadError(f"{source.name} has no sheet {wanted!r}; pass --sheet with one of {titles}")
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets
    # A sheet of notes has one column.
    chosen = max(visible, key=lambda s: min(2, max(map(extent, islice(_rows(s), 50)), default=0)))
    if len(sheets) > 1:
        source.findings.notes[f"sheet {chosen.title!r} of {titles} (--sheet picks another)"] = 0
    return chosen


def _refuse_huge_cells(name: str, archive: Any) -> None:
    """openpyxl holds a cell whole, however far it inflates, so measure the text between tags."""
    for part in archive.infolist():
        if part.file_size > RECORD_LIMIT and part.filename.endswith(".xml"):
            with archive.open(part) as stream:
                run = 0
                while chunk := stream.read(PIECE):
                    run = 0 if b"<" in chunk else run + len(chunk)
                    if run > RECORD_LIMIT:
                        raise too_large(name)


def read_xlsx(source: Source) -> Iterator[Batch]:
    import zipfile
    import zlib

    source.findings.formats["xlsx"] = None
    openpyxl = require("openpyxl", "excel", "Reading xlsx")
    try:
        stream = _seekable(source)
        _refuse_huge_cells(source.name, zipfile.ZipFile(stream))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # They concern styles, which go unread.
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        rows = _rows(_choose_sheet(source, book.worksheets))
        grid, first = None, 1
        while part := list(islice(rows, _ROWS)):
            sizes = [sum(map(len, row)) for row in part]
            if max(sizes) > RECORD_LIMIT:
                raise too_large(f"{source.name}, line {first + sizes.index(max(sizes))}")
            if grid is None and any(chain.from_iterable(part)):
                grid = Grid(source, part, delimiter=None)
            if grid:
                yield grid.batch(part, list(range(first, first + len(part))), sum(sizes), {})
            first += len(part)
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, EOFError, OSError) as error:
        raise ReadError(f"{source.name} is damaged, or is not xlsx ({error})") from error
