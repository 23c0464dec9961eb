"""One pass over some files: batches of records, with the bad ones counted."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, Literal

from textnb.io.batch import ERRORS_KEPT, ReadError, RecordBatch, fold, listing
from textnb.io.errors import SKIP_BAD, Message, joined
from textnb.io.formats.labelfile import with_labels
from textnb.io.formats.members import split_archive_path
from textnb.io.formats.paths import read_paths
from textnb.io.source import Findings, Options
from textnb.io.terminal import printable

OnBad = Literal["stop", "skip", "keep"]

# In characters. The first batch decides columns and their types; smaller ones then save memory.
_BATCH_SIZES = 1 << 23, 1 << 21


class RecordStream:
    """Records, as dicts when iterated. Each pass reads the files again; a pipe allows one."""

    def __init__(
        self, paths: list[str], options: Options, bad: OnBad, batch_size: int | None
    ) -> None:
        if not paths:
            raise ValueError("there are no files to read")
        self.paths, self.options, self.bad, self.batch_size = paths, options, bad, batch_size
        self.findings = Findings()
        self.count = 0
        """Records passed on so far in this pass."""
        self.bad_count = 0
        self.first_errors: list[str] = []
        """The first few unusable records of this pass, each with its file and line."""
        self.on_command_line = False
        """Whether the summary and `first_errors` spell options as flags."""
        self._answering = True
        self._names: list[str] | None = None
        self._begun: tuple[RecordBatch, Iterator[RecordBatch]] | None = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return chain.from_iterable(batch.records() for batch in self.batches())

    @property
    def columns(self) -> list[str]:
        """The names in the first file; for JSON, the keys met in its first batch."""
        return self.peek().names if self._names is None else self._names

    def batches(self) -> Iterator[RecordBatch]:
        for batch in self.unchecked_batches():
            if self.settle(batch):
                yield batch

    def summary(self, *details: str) -> str:
        """Say in one line what has been read. `details` take the place of the list of columns."""
        found = self.findings
        origin = f"{len(self.paths)} files" if len(self.paths) > 1 else self._origin()
        kinds = ", ".join([*found.formats, *found.encodings])
        parts = [f"{self.count:,} record{'s' * (self.count != 1)} from {origin} ({kinds})"]
        parts += details or [f"columns {listing(self.columns, 8) or 'none'}"]
        parts += [Message(note, f": {n:,}" if n else "") for note, n in found.notes.items()]
        if self.bad_count:
            fate = "skipped" if self.bad == "skip" else "unusable"
            parts.append(f"{self.bad_count:,} {fate}, the first at {self.first_errors[0]}")
        return printable(self._spelled(joined("; ", parts)))

    def expect(self, names: Iterable[str], answering: bool, needs_labels: bool) -> None:
        """Take these names as a sign of a header, and say whether records will be answered."""
        self._answering = answering
        self.options.needs_labels = needs_labels and self.options.label_file is None
        self.options.expected_names |= frozenset(map(fold, names))
        if self.can_repeat():
            self._begun = None

    def start_counting(self) -> None:
        self.findings, self.count, self.bad_count, self.first_errors = Findings(), 0, 0, []

    def peek(self) -> RecordBatch:
        """Return the first batch without using it up. It is empty if there are no records."""
        if self._begun is None:
            if self._names is not None and not self.can_repeat():
                raise ReadError("a pipe can be read only once; save its content in a file")
            self.start_counting()
            batches = self._read()
            first = next(batches, RecordBatch(self._origin(), [], 0))
            while not first and (following := next(batches, None)) is not None:
                first = following
            self._begun, self._names = (first, batches), first.names
        return self._begun[0]

    def unchecked_batches(self) -> Iterator[RecordBatch]:
        """Yield batches with their unusable records still in, for a caller that will `settle`."""
        self.peek()
        assert self._begun
        (batch, rest), self._begun = self._begun, None
        yield batch
        del batch
        yield from rest

    def settle(self, batch: RecordBatch, *beside: list[Any]) -> bool:
        """Stop at, skip or keep a batch's unusable records. Return whether any record is left."""
        if batch.problems:
            errors = batch.errors(ERRORS_KEPT)
            if self.bad == "stop":
                raise ReadError(errors[0], " (", SKIP_BAD, " leaves such records out)")
            self.bad_count += len(batch.problems)
            self.first_errors = (self.first_errors + list(map(self._spelled, errors)))[:ERRORS_KEPT]
            if self.bad == "skip":
                batch.drop_problems(*beside)
        self.count += len(batch)
        return len(batch) > 0

    def check_some_left(self) -> None:
        """Refuse a pass in which every record was skipped."""
        if not self.count:
            raise ReadError(f"no record can be used; the first: {self.first_errors[0]}")

    def _origin(self) -> str:
        return "standard input" if self.paths[0] == "-" else self.paths[0]

    def can_repeat(self) -> bool:
        """Tell whether every path is a file or a folder, and none a pipe."""
        files = [split_archive_path(path)[0] for path in self.paths]
        files += filter(None, [self.options.label_file])
        return all(p != "-" and (os.path.isfile(p) or os.path.isdir(p)) for p in files)

    def _spelled(self, message: Message) -> str:
        return message.for_command_line() if self.on_command_line else str(message)

    def _read(self) -> Iterator[RecordBatch]:
        files = read_paths(self.paths, self.options, self.findings)
        batches = chain.from_iterable(map(self._gather, self.paths, files))
        if self.options.label_file is None:
            return batches
        return with_labels(batches, self.options.label_file, self.options, self.findings)

    def _gather(self, path: str, pieces: Iterator[RecordBatch]) -> Iterator[RecordBatch]:
        """Join the small batches of each file into large ones."""
        # On standard input the writer may be waiting for our answer, so nothing is held back.
        asked = 0 if path == "-" and self._answering else self.batch_size
        held, (size, later) = None, _BATCH_SIZES if asked is None else (asked, asked)
        for piece in pieces:
            if held is not None and held.file == piece.file:
                held.extend(piece)
            else:
                if held is not None:
                    yield held
                held = piece
            if held.size >= size:
                yield held
                held, size = None, later
        if held is not None:
            yield held
