"""Training and predicting on Dask. Partitions are counted apart and merged as a tree.

No task changes its inputs, so Dask may run any of them twice, as it does when a worker dies.
"""

import io
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from textnb.answers import write_answers
from textnb.core import malloc
from textnb.core.frames import Frame
from textnb.core.labels import class_shares
from textnb.io.examples import Examples, NoRecordsError, ReadReport
from textnb.io.extras import require
from textnb.io.terminal import with_progress
from textnb.io.writer import Writer
from textnb.streaming import on_usable_rows, stream_into
from textnb.tables.cells import is_blank
from textnb.tables.classifier import TableClassifier
from textnb.text.classifier import TextClassifier

Model = TypeVar("Model", TextClassifier, TableClassifier)

# A merge holds this many models at once. Each level of the tree copies every count again.
_FAN_IN = 8
# Answers wait in memory for their turn, so only a few files are under way at once.
_FILES_AHEAD_PER_THREAD = 2
# The values that glibc reaches when left to itself.
_GLIBC_THRESHOLDS = {malloc.TRIM_THRESHOLD: 64 << 20, malloc.MMAP_THRESHOLD: 32 << 20}
# A list, tuple or set as Python prints it. A class such as "[urgent]" is none.
_LIST = r"""([\[({]['"].*['"],?[\])}]|\[[-\d, ]*\])$"""


@dataclass
class Shard(Generic[Model]):
    """A model on its way between workers. Unlike the model's own pickle, it keeps the sample."""

    model: Model

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (type(self.model), vars(self.model))


def _unpickled(kind: type[Model], state: dict[str, Any]) -> Shard[Model]:
    return Shard(kind._from_state(state))


def fit(model: Model, X: Any, y: Any = None, sample_weight: Any = None) -> Model:
    """Train `model` from nothing on Dask collections, and return it.

    X: texts as a Series or Bag, or a table's rows as a DataFrame or a Bag of dicts.
    y: labels, partitioned as X is. Leave it out if X is a Bag of (input, label) pairs.
    sample_weight: weights, partitioned likewise.
    """
    _check_model(model)
    delayed = _dask().delayed
    if y is None and hasattr(X, "pluck"):
        X, y = X.pluck(0), X.pluck(1)
    given = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    columns = {name: _partitions(collection, name) for name, collection in given.items()}
    for name, partitions in columns.items():
        if len(partitions) != len(columns["X"]):
            raise ValueError(
                f"X has {len(columns['X'])} partitions and {name} has {len(partitions)}; "
                "take both from one collection"
            )
    template = delayed(_template)(_untrained(model), columns["X"][0], columns["y"][0])
    total, _ = _map_reduce(template, _learn_partition, zip(*columns.values(), strict=True))
    trained = total.compute().model
    trained.check_trained()
    if model.priors is not None:
        if trained.multilabel_:
            raise ValueError("priors share one whole among classes, and tags do not; drop priors")
        class_shares(model.priors, trained.classes_.tolist(), trained.class_count_)
    vars(model).update(vars(trained.set_params(**model.get_params())))
    return model


def predict(model: Model, X: Any) -> Any:
    """Return each input's label, lazily: a Series on X's index, or a Bag for a Bag."""
    predictions = classify(model, X)
    return predictions.pluck(0) if hasattr(X, "pluck") else predictions["label"]


def classify(model: Model, X: Any) -> Any:
    """Return label, probability and unsure, lazily: a DataFrame, or for a Bag its predictions."""
    _check_model(model)
    _check_collection(X, "X")
    model._fitted_classes()
    # As a task of its own, the model reaches each worker once.
    shared = _dask().delayed(model, traverse=False)
    if hasattr(X, "pluck"):
        return X.map_partitions(_predictions, shared)
    meta = {"label": _label_dtype(model), "probability": float, "unsure": bool}
    return X.map_partitions(_prediction_frame, shared, meta, meta=meta)


def fit_files(
    client: Any,
    model: Model,
    examples: Examples,
    paths: list[str],
    open_files: Callable[..., Examples],
) -> Model:
    """Return a model like `model`, trained with one task a file.

    examples: all the files, opened here. It is left with what the workers have read.
    open_files: is called on a worker with paths and the options of `Examples`.
    """
    # The first batch settles what all workers must agree on: columns, types, spelling of labels.
    template = model
    for part in examples:
        template = on_usable_rows(partial(_template, model), examples, part)
        break
    while True:
        trained: Model = _learn_files(client, template, examples, paths, open_files)
        # Later files may each spell a new class in their own way. Now all are known.
        found = trained.classes_ if trained.__sklearn_is_fitted__() else ()
        if set(found) <= set(examples.labels.classes):
            return trained.set_params(**model.get_params())


def predict_files(
    client: Any,
    model: Any,
    examples: Examples,
    paths: list[str],
    open_files: Callable[..., Examples],
    out: Writer,
    top_k: int,
) -> None:
    """Write each file's answers in order, with one task a file.

    model: a future, so that it reaches each worker once.
    examples: all the files, opened here. It is left with what the workers have read.
    open_files: is called on a worker with the model and `paths=`.
    """
    task = partial(_answer_file, open_files, out.onto(io.BytesIO()), top_k)
    ahead = _FILES_AHEAD_PER_THREAD * max(sum(client.nthreads().values()), 1)

    def results() -> Iterator[tuple[bytes, ReadReport]]:
        running: deque[Any] = deque()
        for path in paths:
            running.append(client.submit(task, model, path, pure=False))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()

    reports = []
    for written, report in with_progress(results(), "labelling", "files"):
        out.append(written)
        reports.append(report)
    examples.take_over(reports)


def _learn_files(
    client: Any,
    template: Any,
    examples: Examples,
    paths: list[str],
    open_files: Callable[..., Examples],
) -> Any:
    open_alike = partial(
        open_files,
        table=examples.is_table,
        trained_on=examples.columns,
        classes=examples.labels.classes,
        multilabel=examples.labels.multilabel,
    )
    tree, reports = _map_reduce(template, _learn_file, [(open_alike, path) for path in paths])
    futures = client.compute([tree, *reports])
    done = with_progress(futures[1:], "learning", "files")
    examples.take_over([future.result() for future in done])
    return futures[0].result().model


def _map_reduce(
    template: Any, learn: Callable[..., Any], partitions: Iterable[tuple[Any, ...]]
) -> tuple[Any, Sequence[Any]]:
    """Call `learn(model, *partition)` on an untrained model for each partition.

    Returns, delayed, the sum of the models as a `Shard`, and what each call returned.
    """
    task = _dask().delayed(_shard, nout=2)
    shards, results = zip(*(task(template, learn, *each) for each in partitions), strict=True)
    return merged(shards), results


def merged(shards: Sequence[Any]) -> Any:
    """Return the delayed sum of delayed `Shard`s."""
    task = _dask().delayed(_sum)
    level = list(shards)
    while len(level) > 1:
        groups = (level[start : start + _FAN_IN] for start in range(0, len(level), _FAN_IN))
        level = [task(*group) if group[1:] else group[0] for group in groups]
    return level[0]


def _template(model: Model, X: Any, y: Any) -> Model:
    """Return the untrained model that every shard starts from, given the first inputs."""
    # Shares by position would not suit a shard that lacks a class.
    template = _untrained(model).set_params(priors=None)
    if isinstance(template, TableClassifier) and len(y):
        # Shards that each inferred a type from their own cells could disagree, and not merge.
        types = TableClassifier("plain", types=template.types).partial_fit(X, y).column_types_
        frame = Frame(X)
        template.types = {
            name: kind
            for name, kind in types.items()
            # A count may yet prove a number, and a column without a cell may prove anything.
            if kind not in ("number", "count") and not all(map(is_blank, frame[name]))
        } | dict(template.types or {})
    return template


def _dask() -> Any:
    return require("dask", "dask", "Distributed work")


def _check_model(model: object) -> None:
    if not isinstance(model, TextClassifier | TableClassifier):
        raise TypeError(
            f"expected a TextClassifier or a TableClassifier, not {type(model).__name__}"
        )


def _check_collection(collection: Any, name: str) -> None:
    if not hasattr(collection, "map_partitions"):
        raise TypeError(
            f"{name} must be a Dask Series, DataFrame or Bag, not {type(collection).__name__}; "
            "for data in memory, call the model's own method"
        )


def _partitions(collection: Any, name: str) -> list[Any]:
    _check_collection(collection, name)
    # Optimised apart, inputs and labels would each read the source, and might not line up.
    partitions = collection.to_delayed(optimize_graph=False)
    if hasattr(collection, "pluck"):  # A Bag's partition may be an iterator.
        return [_dask().delayed(list)(partition) for partition in partitions]
    return list(partitions)


def _untrained(model: Model) -> Model:
    return type(model)(**model.get_params())


def _reuse_freed_memory() -> None:
    """Undo Dask's default of handing every freed block of 64 KB back to the system.

    Under it each temporary array faults its pages in anew, and counting takes half as long again.
    """
    if os.environ.get("MALLOC_TRIM_THRESHOLD_") == "65536":
        malloc.mallopt(_GLIBC_THRESHOLDS)


def _shard(template: Model, learn: Callable[..., Any], *partition: Any) -> tuple[Shard[Model], Any]:
    _reuse_freed_memory()
    model = _untrained(template)
    result = learn(model, *partition)
    return Shard(model), result


def _learn_partition(model: Model, X: Any, y: Any, sample_weight: Any = None) -> None:
    if hasattr(X, "iloc") and hasattr(y, "iloc") and not X.index.equals(y.index):
        raise ValueError("X and y do not have the same rows; take both from one DataFrame")
    if hasattr(y, "str") and y.dtype != object and len(y) and y.str.match(_LIST).all():
        raise ValueError(
            f"the label {y.iloc[0]!r} is a list of tags that Dask has turned into a string; call "
            'dask.config.set({"dataframe.convert-string": False}) before making the DataFrame'
        )
    if len(X) or len(y):
        model.partial_fit(X, y, sample_weight=sample_weight)


def _learn_file(model: Model, open_files: Callable[..., Examples], path: str) -> ReadReport | None:
    try:
        examples = open_files([path])
    except NoRecordsError:
        return None
    stream_into(model.partial_fit, examples)
    return examples.report()


def _answer_file(
    open_files: Callable[..., Examples], layout: Writer, top_k: int, model: Model, path: str
) -> tuple[bytes, ReadReport]:
    _reuse_freed_memory()
    examples, written = open_files(model, paths=[path]), io.BytesIO()
    out = layout.onto(written)
    for part in examples:
        write_answers(model, examples, part, out, top_k)
    return written.getvalue(), examples.report()


def _sum(*shards: Shard[Model]) -> Shard[Model]:
    total = _untrained(shards[0].model)
    for shard in shards:
        total.merge(shard.model)
    return Shard(total)


def _predictions(inputs: Any, model: Model) -> list[Any]:
    return model.classify_many(inputs)


def _label_dtype(model: Model) -> Any:
    """Return a type that says what the labels are: Dask cannot write `object` to Parquet."""
    import pandas as pd
    import pyarrow

    classes = model.classes_
    if not isinstance(classes[0], str) and (classes.dtype == object or not model.multilabel_):
        return classes.dtype
    if not model.multilabel_:
        return pd.StringDtype()
    return pd.ArrowDtype(pyarrow.list_(pyarrow.array(classes[:1]).type))


def _prediction_frame(inputs: Any, model: Model, dtypes: dict[str, Any]) -> Any:
    import pandas as pd

    predictions = model.classify_many(inputs) if len(inputs) else []
    return pd.DataFrame(predictions, index=inputs.index, columns=list(dtypes)).astype(dtypes)
