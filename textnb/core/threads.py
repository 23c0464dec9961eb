"""Sharing work on arrays among threads."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Executor

Item = TypeVar("Item")
Result = TypeVar("Result")

# The share of the work that holds the interpreter lock leaves nothing for more threads to gain.
_MOST_THREADS = 4


def thread_count() -> int:
    if setting := os.environ.get("TEXTNB_THREADS"):
        if not (setting.isdecimal() and int(setting)):
            raise ValueError(f"TEXTNB_THREADS must be 1 or more, not {setting!r}")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


class Helpers(ExitStack):
    """Up to so many threads, which begin when there is work and end with the `with` block."""

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count
        self._pool: Executor | None = None

    def start(self, work: Callable[[], Result]) -> Callable[[], Result]:
        """Begin the work in a thread, if there may be one. Call the result once, to finish it."""
        if self._count and thread_count() > 1:
            try:
                from concurrent.futures import ThreadPoolExecutor

                self._pool = self._pool or self.enter_context(ThreadPoolExecutor(self._count))
                return self._pool.submit(work).result
            except RuntimeError:  # Python refuses once the main thread has ended.
                self._count = 0
        return work


def in_threads(
    work: Callable[[Item], Result], items: Iterable[Item], busy: bool = False
) -> Iterator[Result]:
    """Like `map`, but working a few items ahead. NumPy lets go of the interpreter lock.

    A caller that is `busy` with the results counts as one of the threads.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2 or (threads := thread_count()) == 1:
        yield from map(work, chain(first, items))
        return
    with Helpers(threads - busy) as helpers:
        running: deque[Callable[[], Result]] = deque()
        for item in chain(first, items):
            running.append(helpers.start(partial(work, item)))
            if len(running) > 2 * (threads - busy):
                yield running.popleft()()
        while running:
            yield running.popleft()()
