"""Streaming the examples that files hold through a model's methods."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from textnb.core.threads import Helpers
from textnb.core.validation import CellError
from textnb.io.batch import ReadError, listing
from textnb.io.examples import ExampleBatch, Examples
from textnb.io.terminal import with_progress

# A call that takes inputs and their labels, such as `partial_fit`.
Consumer = Callable[[Any, Any], Any]

# From this many characters a record, a model spends its time in NumPy, which releases the GIL.
_LONG_TEXT = 500


def example_batches(examples: Examples, verb: str) -> Iterator[ExampleBatch]:
    """Yield the examples batch by batch, with a progress bar."""
    return with_progress(_read_ahead(examples), verb, "records", lambda part: len(part.batch))


def _read_ahead(examples: Examples) -> Iterator[ExampleBatch]:
    """Yield the batches, reading the next in a thread where that is faster."""
    source = iter(examples)
    for part in source:
        # Short texts keep both reader and model on the interpreter lock, and a thread that waits
        # on a pipe would hold up Ctrl-C.
        is_long = isinstance(part.inputs, list) and part.batch.size > _LONG_TEXT * len(part.batch)
        if not (is_long and examples.reader.can_repeat()):
            yield part
            continue
        with Helpers(1) as helpers:
            current: ExampleBatch | None = part
            del part
            while current:
                following = helpers.start(partial(next, source, None))
                yield current
                current = following()


def on_usable_rows(work: Consumer, examples: Examples, part: ExampleBatch) -> Any:
    """Call `work(inputs, labels)`. A row with a cell that the model refuses is a bad record."""
    while part.batch:
        try:
            return work(part.inputs, part.labels)
        except CellError as error:
            examples.reject(part, _refused_rows(error, part))
    return None


def _refused_rows(error: CellError, part: ExampleBatch) -> dict[int, str]:
    from textnb.tables.cells import number

    if error.column not in part.inputs:
        raise ReadError(f"{part.batch.file}, column {error.column!r}: {error.problem}")
    # Finding a column's faults one call at a time would take quadratic time.
    cells = part.inputs[error.column]
    refused = cells[error.row]
    is_word = isinstance(refused, str) and number(refused) is None
    rows = {error.row: error.problem}
    for row, cell in enumerate(cells):
        if cell == refused or type(cell) is type(refused) in (list, dict):
            rows[row] = error.problem
        elif is_word and number(cell) is None:
            rows[row] = f"{listing([cell])} is not a number"
    return {row: f"column {error.column!r}: {problem}" for row, problem in rows.items()}


def stream_into(method: Callable[..., Any], examples: Examples) -> None:
    """Stream the examples through a model's method, which takes `sample_weight`."""
    if not examples.is_table:
        texts, labels, weights = _in_step(examples)
        method(texts, labels, sample_weight=weights if examples.is_weighted else None)
        return
    for part in example_batches(examples, "learning"):

        def weighted(inputs: Any, labels: Any, part: ExampleBatch = part) -> None:
            if part.weights is None or any(part.weights):
                method(inputs, labels, sample_weight=part.weights)

        on_usable_rows(weighted, examples, part)


def _in_step(examples: Examples) -> Iterator[Iterator[Any]]:
    """Return streams of texts, labels and weights."""
    # itertools.tee frees its items only by the dozen, which here would be hundreds of megabytes.
    source = _read_ahead(examples)
    queues: list[deque[list[Any]]] = [deque(), deque(), deque()]

    def refill() -> bool:
        if part := next(source, None):
            for queue, items in zip(queues, (part.inputs, part.labels, part.weights), strict=True):
                queue.append(items or [])
        return part is not None

    def drain(waiting: deque[list[Any]]) -> Iterator[list[Any]]:
        while waiting or refill():
            yield waiting.popleft()

    return map(chain.from_iterable, map(drain, queues))


class Dataset(NamedTuple):
    """Every example at once, with the file and line of each."""

    inputs: Any
    labels: list[Any]
    files: list[str]
    lines: list[int | None]
    groups: list[str]  # empty unless a column of them was named


def read_all(examples: Examples, types: Any = None) -> Dataset:
    """Read everything. A row is bad if a table model with these `types` would refuse it."""
    screen = None
    if examples.is_table:
        from textnb.tables.classifier import TableClassifier

        screen = TableClassifier("plain", types=types).partial_fit
    everything = Dataset({} if screen else [], [], [], [], [])
    for part in example_batches(examples, "reading"):
        batch, before = part.batch, len(everything.labels)
        if screen:
            on_usable_rows(screen, examples, part)
            for name in dict.fromkeys([*everything.inputs, *part.inputs]):
                column = everything.inputs.setdefault(name, [None] * before)
                column += part.inputs.get(name, [None] * len(batch))
        else:
            everything.inputs.extend(part.inputs)
        everything.labels.extend(part.labels)
        everything.groups.extend(examples.groups(batch))
        members = [f"{batch.file.rstrip('/')}/{member}" for member in batch.members]
        everything.files.extend(members or [batch.file] * len(batch))
        everything.lines.extend([None] * len(members) or batch.lines)
    examples.reader.check_some_left()
    return everything
