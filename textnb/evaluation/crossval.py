"""Predicting every document with a model that has seen neither it nor a copy of it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from textnb.blend.folds import many_repeat
from textnb.core.classifier import Classifier
from textnb.core.csr import Array
from textnb.core.estimator import check_whole
from textnb.core.frames import Frame, is_frame, opened, without_column
from textnb.core.labels import Label, class_shares
from textnb.core.targets import Targets
from textnb.core.validation import CellError
from textnb.evaluation.folds import assign_folds, design_effect, named_groups, text_groups
from textnb.evaluation.inputs import LabelledInputs, input_kind
from textnb.evaluation.results import Evaluation, Mistake
from textnb.evaluation.scoring import ProbabilisticClassifier, check_model
from textnb.evaluation.totals import RunningTotals
from textnb.io.batch import listing
from textnb.io.errors import OptionError, option
from textnb.tables.cells import is_blank
from textnb.tables.classifier import TableClassifier
from textnb.text.classifier import TextClassifier
from textnb.text.encoder.embedding import Remembering

_Split = tuple[Array, Array]  # the rows to learn, and those to judge


def cross_validate(
    model: ProbabilisticClassifier,
    X: Any,
    y: Any,
    folds: int = 5,
    seed: int = 0,
    *,
    groups: Any = None,
    ordered: bool = False,
    mistakes: int = 20,
) -> Evaluation:
    """Train fresh models with `model`'s settings, and pool their predictions for held-out folds.

    Copies and near copies of a text share a fold. If there are many, each distinct text is judged
    once, and the result's `with_repeats` is for texts like these, whose copies may be known.

    groups: says instead which inputs share a fold: a name for each, such as its author, or a
        column of `X`, which is then not learned from.
    ordered: the inputs run from earliest to latest; judge each fold by a model of those before it.
    """
    if ordered and groups is not None:
        raise ValueError("ordered folds follow the rows, and cannot keep groups together; drop one")
    if isinstance(groups, str):
        model, X, groups = _without_column(model, X, groups)
    task = _Task(model, X, y, folds, seed, mistakes)
    rows = np.arange(len(task.data.labels))
    if ordered:
        first, *later = np.array_split(rows, min(task.folds + 1, len(rows)))
        result = task.judged((rows[: held[0]], held) for held in later)[0]
        return replace(result, only_learned=len(first))
    leaders = task.leaders(groups)
    splits, is_first = task.splits(leaders), leaders == rows
    distinct = int(np.count_nonzero(is_first))
    if groups is not None:
        result, right = task.judged(splits)
        return replace(result, groups=distinct, design_effect=design_effect(right, leaders))
    with_repeats = None
    if many_repeat(distinct, len(rows)):
        with_repeats = task.judged(task.splits(rows))[0]
        splits = ((learned, held[is_first[held]]) for learned, held in splits)
    return replace(task.judged(splits)[0], copies=len(rows) - distinct, with_repeats=with_repeats)


def suspect_labels(
    model: ProbabilisticClassifier,
    X: Any,
    y: Any,
    top: int = 20,
    *,
    folds: int = 5,
    seed: int = 0,
    groups: Any = None,
) -> list[Mistake]:
    """Return up to `top` inputs whose out-of-fold scores contradict their labels, worst first."""
    if isinstance(groups, str):
        model, X, groups = _without_column(model, X, groups)
    task = _Task(model, X, y, folds, seed, check_whole("top", top, 1))
    found = task.judged(task.splits(task.leaders(groups)))[0].mistakes
    return [m for m in found if m.suggested_probability > m.given_probability]


class _Task:
    """A model's settings and labelled inputs, checked, to be split in one way or another."""

    def __init__(
        self, model: ProbabilisticClassifier, X: Any, y: Any, folds: int, seed: int, mistakes: int
    ) -> None:
        check_model(model)
        self.folds, self._seed = check_whole("folds", folds, 2), check_whole("seed", seed, 0)
        self._mistakes = check_whole("mistakes", mistakes, 0)
        self.data = LabelledInputs.of(model, X, y)
        targets = Targets.of_labels_or_tags(self.data.labels)
        classes = targets.classes
        if len(classes) < (1 if targets.multilabel else 2):
            found = f"only {classes[0]!r}" if classes else "none"
            raise ValueError(
                f"cross-validation needs two classes or more, and the labels have {found}"
            )
        self._members, self._untrained = targets.rows(), _cloner(model, self.data, classes)

    def leaders(self, groups: Any) -> Array:
        """Return, for each input, the first of its group or else of its near copies."""
        if groups is None:
            leaders = _copies(self._untrained(), self.data)
        else:
            leaders = named_groups(groups, len(self.data.labels))
        if not leaders.any():
            raise OptionError(
                "all the inputs are near copies of each other, or in one group, so none can be "
                "held out; add different ones, or pass ",
                option("ordered", True),
                " to test on later rows",
            )
        return leaders

    def splits(self, leaders: Array) -> Iterator[_Split]:
        dealt = assign_folds(self._members, leaders, min(self.folds, len(leaders)), self._seed)
        for fold in range(dealt.max() + 1):
            yield np.flatnonzero(dealt != fold), np.flatnonzero(dealt == fold)

    def judged(self, splits: Iterable[_Split]) -> tuple[Evaluation, Array]:
        """Return the pooled figures, and which inputs were answered rightly."""
        totals, accuracies = RunningTotals(self._mistakes), []
        right = np.zeros(len(self.data.labels), bool)
        for learned, held in splits:
            fresh = self._untrained()
            with _numbered(learned):
                _train(fresh, self.data.take(learned), self._members.take(learned).indices)
            with _numbered(held):
                right[held] = totals.add(fresh, self.data.take(held), held).right
            accuracies.append(float(right[held].mean()))
        return replace(totals.result(), fold_accuracies=accuracies), right


def _without_column(
    model: ProbabilisticClassifier, X: Any, name: str
) -> tuple[ProbabilisticClassifier, Any, Any]:
    """Return the model and the table without a column, and that column."""
    try:
        frame = Frame(X)
    except TypeError as error:
        raise TypeError(
            f"groups={name!r} names a column, but X is no table; give the group of each input"
        ) from error
    if (found := frame.find(name)) is None:
        raise ValueError(f"groups names no column of X; choose one of {listing(frame.columns)}")
    if isinstance(model, TableClassifier) and model.types:
        types = {k: kind for k, kind in model.types.items() if frame.find(str(k)) != found}
        model = type(model)(**model.get_params()).set_params(types=types)
    if is_frame(view := opened(X)):
        return model, without_column(view, found), frame[found]
    rest = {other: cells for other, cells in frame.columns.items() if other != found}
    return model, rest, frame[found]


def _cloner(model: object, data: LabelledInputs, classes: list[Label]) -> Callable[[], Any]:
    """Return a maker of models like this one, with what must not vary by fold pinned down."""
    if not isinstance(model, Classifier):
        # scikit-learn's clone leaves out what was learned, which a warm start would carry over.
        return getattr(model, "__sklearn_clone__", partial(deepcopy, model))
    settings = model.get_params()
    if not isinstance(settings.get("priors"), str | None):
        # Shares by position would not suit a fold that lacks a class.
        shares = class_shares(settings["priors"], classes, np.ones(len(classes)))
        settings["priors"] = dict(zip(classes, shares.tolist(), strict=True))
    if isinstance(model, TableClassifier):
        # A column's type follows from its cells alone, so this gives away no label.
        plain = TableClassifier(model="plain", types=model.types).fit(*data)
        settings["types"] = plain.column_types_
    if isinstance(model, TextClassifier) and model.encoder is not None:
        settings["encoder"] = Remembering(model.encoder)
    return partial(type(model), **settings)


def _copies(model: object, data: LabelledInputs) -> Array:
    """Return, for each input, the first of its near copies."""
    if isinstance(model, TextClassifier):
        return text_groups(data.X, model.tokenizer)
    is_column = isinstance(data.X, list) or getattr(data.X, "ndim", None) == 1
    if not input_kind(model) and is_column and all(isinstance(x, str) for x in data.X):
        return text_groups(list(map(str, data.X)), None)
    types = (model.types or {}) if isinstance(model, TableClassifier) else {}
    if columns := [data.X[name] for name, kind in types.items() if kind == "text"]:
        rows = zip(*columns, strict=True)
        return text_groups([" ".join(str(c) for c in r if not is_blank(c)) for r in rows], None)
    # Rows of a few categories or counts repeat by chance, in new data as in these.
    return np.arange(len(data.labels))


def _train(model: Any, data: LabelledInputs, classes: Array) -> None:
    if not len(classes):
        raise ValueError("every tagged text falls in one fold; tag more texts that differ")
    # A fold can take the only examples of one of two classes, and `fit` refuses the remainder.
    is_one_class = classes.min() == classes.max()
    learn = model.partial_fit if is_one_class and input_kind(model) else model.fit
    learn(*data)


@contextmanager
def _numbered(rows: Array) -> Iterator[None]:
    """Have an error name the caller's row, and not its place in a fold."""
    try:
        yield
    except CellError as error:
        raise CellError(error.column, int(rows[error.row]), error.problem) from None
