"""Sharing work on arrays among threads."""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TypeVar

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
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads - busy) as pool:
        running: deque[Future[Result]] = deque()
        for item in chain(first, items):
            running.append(pool.submit(work, item))
            if len(running) > 2 * (threads - busy):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


def started(work: Callable[[], Result]) -> Callable[[], Result]:
    """Begin the work in another thread, if there may be one. Call the result once, to finish it."""
    if thread_count() == 1:
        return work
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result
