"""`textnb.read`: records from the files that people have."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Literal

from textnb.io.batch import ERRORS_KEPT, Batch, ReadError, fold, listing
from textnb.io.examples import Examples
from textnb.io.formats import FORMATS, read_path
from textnb.io.source import Findings, Options
from textnb.io.terminal import printable

Path = str | os.PathLike[str]
OnBad = Literal["stop", "skip", "keep"]
BATCH_SIZE = 1 << 23
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


def read(
    paths: Path | Iterable[Path],
    *,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    quotes: bool | None = None,
    sheet: str | None = None,
    bad: OnBad = "stop",
    batch_size: int = BATCH_SIZE,
) -> "Reader":
    """Read files, folders, archives or standard input ("-") lazily, in order.

    Whatever is left as None is found from each file. `bad` says what a record that cannot be
    used does: "stop" raises ReadError, "skip" leaves it out and counts it, and "keep" passes it
    on, listed in its batch's `problems`. `batch_size` is in characters.
    """
    if format is not None and format not in FORMATS:
        raise ValueError(f"there is no format {format!r}; choose one of {', '.join(FORMATS)}")
    if bad not in ("stop", "skip", "keep"):
        raise ValueError(f"bad must be 'stop', 'skip' or 'keep', not {bad!r}")
    if delimiter is not None:
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or delimiter in '"\r\n':
            raise ValueError(f"the delimiter must be one character or 'tab', not {delimiter!r}")
    elif format == "tsv":
        delimiter = "\t"
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}; try utf-8 or cp1252") from None
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    options = Options(format, encoding, delimiter, header, quotes, sheet)
    return Reader([os.fspath(name) for name in names], options, bad, batch_size)


class Reader:
    """Records, as dicts when iterated. Each pass reads the files again; a pipe allows one."""

    def __init__(self, paths: list[str], options: Options, bad: OnBad, batch_size: int) -> None:
        if not paths:
            raise ValueError("there are no files to read")
        self.paths, self.options, self.bad, self.batch_size = paths, options, bad, batch_size
        self.findings = Findings()
        self.count = 0
        """Records passed on so far in this pass."""
        self.bad_count = 0
        self.first_errors: list[str] = []
        """The first few unusable records of this pass, each with its file and line."""
        self._answering = True
        self._names: list[str] | None = None
        self._begun: tuple[Batch, Iterator[Batch]] | None = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(batch.records() for batch in self.batches())

    @property
    def columns(self) -> list[str]:
        """The names in the first file; for JSON, the keys met in its first batch."""
        return self.peek().names if self._names is None else self._names

    def batches(self) -> Iterator[Batch]:
        for batch in self.unchecked_batches():
            if self.settle(batch):
                yield batch

    def examples(
        self, text: str | Sequence[str] | None = None, label: str | None = None, **options: Any
    ) -> Examples:
        """Return batches of inputs and labels, ready for a model. `Examples` has the options."""
        return Examples(self, text, label, **options)

    def texts_and_labels(
        self, text: str | Sequence[str] | None = None, label: str | None = None, **options: Any
    ) -> tuple[list[str], list[Any]]:
        """Return every text and its label, for `fit(*read(path).texts_and_labels())`."""
        texts: list[str] = []
        labels: list[Any] = []
        for part in self.examples(text, label, **options):
            texts += part.inputs
            labels += part.labels
        return texts, labels

    def summary(self, *details: str) -> str:
        """Say in one line what has been read. `details` take the place of the list of columns."""
        found = self.findings
        origin = f"{len(self.paths)} files" if len(self.paths) > 1 else self._origin()
        kinds = ", ".join([*found.formats, *found.encodings])
        parts = [f"{self.count:,} record{'s' * (self.count != 1)} from {origin} ({kinds})"]
        parts += details or [f"columns {listing(self.columns, 8) or 'none'}"]
        parts += [f"{note}: {count:,}" if count else note for note, count in found.notes.items()]
        if self.bad_count:
            fate = "skipped" if self.bad == "skip" else "unusable"
            parts.append(f"{self.bad_count:,} {fate}, the first at {self.first_errors[0]}")
        return printable("; ".join(parts))

    def expect(self, names: Iterable[str], answering: bool) -> None:
        """Take these names as a sign of a header, and say whether records will be answered."""
        self._answering = answering
        self.options.expected_names = frozenset(map(fold, names))
        if self.can_repeat():
            self._begun = None

    def start_counting(self) -> None:
        self.findings, self.count, self.bad_count, self.first_errors = Findings(), 0, 0, []

    def peek(self) -> Batch:
        """Return the first batch without using it up. It is empty if there are no records."""
        if self._begun is None:
            if self._names is not None and not self.can_repeat():
                raise ReadError("a pipe can be read only once; save its content in a file")
            self.start_counting()
            batches = chain.from_iterable(map(self._gather, self.paths))
            first = next(batches, Batch(self._origin(), [], 0))
            while not first and (following := next(batches, None)) is not None:
                first = following
            self._begun, self._names = (first, batches), first.names
        return self._begun[0]

    def unchecked_batches(self) -> Iterator[Batch]:
        """Yield batches with their unusable records still in, for a caller that will `settle`."""
        self.peek()
        assert self._begun
        (batch, rest), self._begun = self._begun, None
        yield batch
        del batch
        yield from rest

    def settle(self, batch: Batch, *beside: list[Any]) -> bool:
        """Stop at, skip or keep a batch's unusable records. Return whether any record is left."""
        if batch.problems:
            errors = batch.errors()
            if self.bad == "stop":
                raise ReadError(f"{errors[0]} (--skip-bad leaves such records out)")
            self.bad_count += len(errors)
            self.first_errors = (self.first_errors + errors)[:ERRORS_KEPT]
            if self.bad == "skip":
                batch.drop_problems(*beside)
        self.count += len(batch)
        return len(batch) > 0

    def _origin(self) -> str:
        return "standard input" if self.paths[0] == "-" else self.paths[0]

    def can_repeat(self) -> bool:
        """Tell whether every path is a file or a folder, and none a pipe."""
        return all(p != "-" and (os.path.isfile(p) or os.path.isdir(p)) for p in self.paths)

    def _gather(self, path: str) -> Iterator[Batch]:
        # On standard input the writer may be waiting for our answer, so nothing is held back.
        held, size = None, 0 if path == "-" and self._answering else self.batch_size
        for piece in read_path(path, self.options, self.findings):
            if held is None:
                held = piece
            else:
                held.extend(piece)
            if held.size >= size:
                yield held
                held = None
        if held is not None:
            yield held
