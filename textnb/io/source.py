"""From a stream of bytes to lines of text: decompressed, decoded and bounded."""

import codecs
import io
import sys
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import chain, islice
from pathlib import PurePath
from select import select
from typing import Any

from textnb.io.batch import ReadError
from textnb.io.decoding import HEAD_SIZE, detect_encoding
from textnb.io.errors import option

# In bytes. It stops a file without line ends, or a compression bomb, from filling memory.
RECORD_LIMIT = 100_000_000
# Parsing this much at a time keeps temporaries in cache and out of the collector's old generation.
PIECE = 1 << 16
# The bytes from which a format and its dialect are guessed.
SAMPLE = 1 << 16
# A program that writes this much at once is not waiting for an answer to each line.
_BULK = 1 << 12
_BULK_SECONDS = 0.002
_LIVE_BATCH = 1 << 22
_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}


@dataclass
class Options:
    """What the user said about the files; None leaves it to be found."""

    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    quotes: bool | None = None
    sheet: str | None = None
    json_key: str | None = None
    label_file: str | None = None
    needs_labels: bool = False
    """Labels are wanted and nothing says where they are, so the names of files may give them."""
    expected_names: frozenset[str] = frozenset()
    """Folded column names that the caller is looking for; they help to recognise a header."""
    likely_encoding: str | None = None
    """That of related files, for one too short to show its own."""


@dataclass
class Findings:
    """What reading has met so far, for the summary."""

    formats: dict[str, None] = field(default_factory=dict)
    encodings: dict[str, None] = field(default_factory=dict)
    notes: Counter[str] = field(default_factory=Counter)


def without_compression(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in _COMPRESSIONS else name


def suffix_of(name: str) -> str:
    """Return the suffix that tells the format: `.csv` for `Data.CSV.gz`."""
    return PurePath(without_compression(name)).suffix.lower()


def too_large(where: str) -> ReadError:
    limit = RECORD_LIMIT // 10**6
    return ReadError(f"{where}: one record is over the limit of {limit} MB; split it or remove it")


def unknown_encoding(name: str) -> ReadError:
    return ReadError(
        f"cannot tell the encoding of {name}: it is damaged, mixes encodings or is not text; pass ",
        option("encoding"),
        " with the one it was saved in, such as utf-8, cp1252, gb18030 or cp950",
    )


def _read_arrived(stream: Any, size: int) -> bytes:
    """Wait for a pipe's next bytes. If they come in bulk, take in what follows at once too."""
    chunks = [stream.read1(size)]
    taken = len(chunks[0])
    # Windows cannot ask a pipe whether it has more.
    while len(chunks[-1]) >= _BULK and taken < _LIVE_BATCH and sys.platform != "win32":
        if not select([stream], [], [], _BULK_SECONDS)[0]:
            break
        chunks.append(stream.read1(size))
        taken += len(chunks[-1])
    return b"".join(chunks)


class SourceFile:
    """One open file. A `live` one is a pipe whose writer may be waiting for our answer."""

    def __init__(
        self, name: str, stream: Any, options: Options, findings: Findings, live: bool = False
    ) -> None:
        self.name, self.options, self.findings, self.live = name, options, findings, live
        self.stream = stream
        self.suffix = suffix_of(name)
        self.encoding = options.encoding or "utf-8"
        self.undecodable = False
        """Whether any line has held bytes that the encoding forbids, now lone surrogates."""
        self._ahead: list[bytes] = []
        self._chunks = self._as_utf8()

    def sample(self, size: int = SAMPLE) -> str:
        """Return the start of the text, waiting for `size` bytes, without consuming it."""
        missing = size - sum(map(len, self._ahead))
        while missing > 0 and (chunk := next(self._chunks, None)) is not None:
            self._ahead.append(chunk)
            missing -= len(chunk)
        return b"".join(self._ahead)[: max(size, SAMPLE)].decode(errors="replace")

    def head(self, size: int) -> bytes:
        """Consume and return about `size` bytes, decompressed but not decoded."""
        return b"".join(islice(self._bytes(), size // PIECE + 1))

    def chunks(self) -> Iterator[bytes]:
        """Yield the text as UTF-8, cut anywhere."""
        return chain(self._ahead, self._chunks)

    def lines(self, lone_cr: bool = False) -> Iterator[tuple[int, list[str], int]]:
        """Yield runs of whole lines with their ends, as (first line's number, lines, size).

        A carriage return alone ends a line only if `lone_cr`, or if the file has no line feeds.
        """
        lone_cr = lone_cr or not (self.live or "\n" in self.sample())
        held: list[bytes | memoryview] = []
        number, held_size = 1, 0
        for chunk in chain(self.chunks(), [None]):
            cut = 0
            if chunk is not None:
                # A final carriage return may be half of a pair.
                cut = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1) if lone_cr else -1) + 1
                held.append(memoryview(chunk)[:cut] if cut else chunk)
                held_size += len(held[-1])
                if held_size > RECORD_LIMIT + PIECE:
                    raise too_large(f"{self.name}, line {number}")
                if not cut:
                    continue
            block = b"".join(held)
            if lone_cr and b"\r" in block:
                raw = block.splitlines(keepends=True)
            else:
                raw = io.BytesIO(block).readlines()
            if raw:
                yield number, self._decode(raw), held_size
            number += len(raw)
            held = [chunk[cut:]] if chunk else []
            held_size = sum(map(len, held))

    def _decode(self, lines: list[bytes]) -> list[str]:
        try:
            return list(map(bytes.decode, lines))
        except UnicodeDecodeError:
            self.undecodable = True
            return [line.decode(errors="surrogateescape") for line in lines]

    def _bytes(self) -> Iterator[bytes]:
        stream = self.stream
        damage: tuple[type[Exception], ...] = (EOFError, OSError, zlib.error)
        module = _COMPRESSIONS.get(PurePath(self.name).suffix.lower())
        # Browsers unpack gzip and keep the name, and pipes have no name: trust the first bytes.
        if stream.peek(2)[:2] == b"\x1f\x8b":
            stream = import_module("gzip").open(stream)
        elif module and module != "gzip":
            library = import_module(module)
            stream, damage = library.open(stream), (*damage, getattr(library, "LZMAError", OSError))
        read = stream.read1 if self.live else stream.read
        if self.live and stream is self.stream:
            read = partial(_read_arrived, stream)
        try:
            while chunk := read(PIECE):
                yield chunk
        except damage as error:
            raise ReadError(f"{self.name} is damaged or cut short ({error})") from error

    def _as_utf8(self) -> Iterator[bytes]:
        chunks = self._bytes()
        if not (self.options.encoding or self.live):
            head = list(islice(chunks, HEAD_SIZE // PIECE + 1))
            found = detect_encoding(b"".join(head), self.options.likely_encoding)
            if found is None:
                raise unknown_encoding(self.name)
            self.encoding, chunks = found, chain(iter(head), chunks)
            del head  # So that it is freed once it has been read.
        self.findings.encodings[self.encoding] = None
        if codecs.lookup(self.encoding).name not in ("utf-8", "utf-8-sig"):
            decoded = codecs.iterdecode(chunks, self.encoding, "surrogateescape")
            chunks = (text.encode(errors="surrogatepass") for text in decoded)
        try:
            yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
            yield from chunks
        except UnicodeError as error:
            raise ReadError(
                f"{self.name} is not {self.encoding} ({error}); pass the right ", option("encoding")
            ) from error
