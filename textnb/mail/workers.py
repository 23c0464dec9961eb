"""Parsing much mail in worker processes: it is all Python, so threads would gain nothing.

A worker is a new interpreter, which ends when its pipe closes. `multiprocessing` would fork a
process that has threads, or run the main module again. Only the commands start workers: in a
program that embeds Python, `sys.executable` may be the program itself.
"""

import gc
import pickle
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain, islice
from subprocess import DEVNULL, PIPE, Popen
from typing import IO

from textnb.core.threads import in_threads, thread_count
from textnb.mail.message import Mail, ParsedMessage, parse_or_note

# Work is measured in bytes, and a message of any size takes as long as this many more.
_BYTES_PER_MESSAGE = 8000
_BATCH_BYTES = 1_000_000
# Fewer batches are parsed sooner than workers can start.
_LEAST_BATCHES = 10
# The arguments are the module search path, so that a worker imports the same textnb.
_PROGRAM = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def parse_many(messages: Iterable[bytes]) -> Iterator[ParsedMessage]:
    """Like `map(parse_or_note, messages)`, but reading some megabytes ahead."""
    batches = _batches(messages)
    first = list(islice(batches, _LEAST_BATCHES))
    with ExitStack() as stack:
        if len(first) < _LEAST_BATCHES or thread_count() == 1:
            parsed: Iterator[list[ParsedMessage]] = map(_parsed, chain(first, batches))
        else:
            parsed = in_threads(_Workers(stack).parsed, chain(first, batches))
        for batch in parsed:
            yield from batch


def _batches(messages: Iterable[bytes]) -> Iterator[list[Mail]]:
    batch: list[Mail] = []
    size = 0
    for message in messages:
        # Many batches wait their turn, and large attachments in them would fill the memory.
        is_large = len(message) > _BATCH_BYTES
        batch.append(parse_or_note(message) if is_large else message)
        size += _BYTES_PER_MESSAGE + (0 if is_large else len(message))
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _parsed(batch: list[Mail]) -> list[ParsedMessage]:
    return list(map(parse_or_note, batch))


class _Workers(threading.local):
    """A process for each thread that asks. Closing the stack ends them all."""

    def __init__(self, stack: ExitStack) -> None:
        self._stack = stack
        self._process: Popen[bytes] | None = None
        self._has_failed = not sys.executable

    def parsed(self, batch: list[Mail]) -> list[ParsedMessage]:
        if not self._has_failed:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                return self._ask(batch)
            self._has_failed = True  # It could not start, or was killed.
        return _parsed(batch)

    def _ask(self, batch: list[Mail]) -> list[ParsedMessage]:
        if self._process is None:
            command = [sys.executable, "-c", _PROGRAM, *map(str, sys.path)]
            self._process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
            self._stack.callback(_end, self._process)
        assert self._process.stdin is not None
        assert self._process.stdout is not None
        _send(batch, self._process.stdin)
        return list(pickle.load(self._process.stdout))


def _end(process: Popen[bytes]) -> None:
    with suppress(OSError), process:  # Closing the pipe to one that has died may fail.
        process.kill()


def _send(value: object, pipe: IO[bytes]) -> None:
    pipe.write(pickle.dumps(value))  # In one piece, so that no wait for the lock stalls it.
    pipe.flush()


def serve() -> None:
    """Parse each batch that comes on standard input, until it is closed."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # Unlike sys.stdout, this writes whole even under PYTHONUNBUFFERED.
    with suppress(EOFError), open(sys.stdout.fileno(), "wb") as answers:
        while True:
            _send(_parsed(pickle.load(sys.stdin.buffer)), answers)
