"""Results go to standard output; notes, progress and errors to standard error."""

import gc
import io
import json
import math
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, TextIO

from textnb.core import malloc
from textnb.io.errors import OptionError
from textnb.io.terminal import printable

# The mail commands have one status for any error, since 0, 1 and 2 are verdicts.
MAIL_ERROR = 3
# A chunk's temporary arrays stay on one heap, and larger ones go back to the system when freed.
# By default each thread keeps a heap at its own peak, which adds a quarter to training's.
_MALLOC_SETTINGS = {
    malloc.MMAP_THRESHOLD: 4 << 20,
    malloc.TRIM_THRESHOLD: 16 << 20,
    malloc.ARENA_MAX: 1,
}
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_INTERRUPTS = (signal.SIGINT, signal.SIGTERM)


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    INCOMPLETE = 3
    INTERRUPTED = 130
    CLOSED_PIPE = 141


class UsageError(ValueError):
    """The options do not go together."""


def prepare_process() -> None:
    """Set up for a short run that prints users' text. It must come before NumPy is imported."""
    # NumPy's linear algebra has little to do here, and starting its threads delays every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Records are millions of small containers with no cycles, not worth searching so often.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    malloc.mallopt(_MALLOC_SETTINGS)
    if isinstance(sys.stdout, io.TextIOWrapper):
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


@contextmanager
def terminating_with(handler: Callable[[int, Any], Any], restore: bool) -> Iterator[None]:
    """Handle SIGTERM by an exception: unwinding removes a half-written temporary file.

    `restore` puts the handlers back for a caller that lives on. A process that is about to exit
    has to keep those of `prepare_to_commit`.
    """
    before = {number: signal.getsignal(number) for number in _INTERRUPTS}
    signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        for number, old in before.items() if restore else ():
            signal.signal(number, old)


def prepare_to_commit() -> None:
    """Leave nothing that could give an error status once a file has been replaced."""
    if sys.stdout:
        sys.stdout.flush()
    for number in _INTERRUPTS:
        signal.signal(number, signal.SIG_IGN)


def flush_or_abandon(stream: TextIO) -> None:
    try:
        stream.flush()
    except OSError:
        # Python would try again as it exits, and replace the exit status with its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def note(args: Namespace, message: str) -> None:
    if not args.quiet:
        warn(message)


def warn(message: str) -> None:
    # A note that cannot be shown must not fail a command, which may have saved its work already.
    try:
        print(printable(message), file=sys.stderr)
    except OSError:
        flush_or_abandon(sys.stderr)


def complain(error: BaseException, prog: str = "textnb") -> None:
    message = str(error)
    if isinstance(error, MemoryError):
        message = "out of memory; train with --max-terms or --ngrams 1, or on less data"
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    elif isinstance(error, OptionError):
        message = error.for_command_line()
    warn(f"{prog}: error: {message}")


def as_json(value: Any, indent: int | None = None) -> str:
    # JSON escapes only some of the characters that act on a terminal.
    return json.dumps(_finite(value), ensure_ascii=sys.stdout.isatty(), indent=indent)


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
