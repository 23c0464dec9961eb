"""One classifier for tables of mixed columns."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Literal, Self
from zlib import crc32

import numpy as np

from textnb.blend.classifier import BlendedClassifier
from textnb.blend.model import Model
from textnb.blend.sample import Batch
from textnb.core.classifier import Prediction, Scored
from textnb.core.csr import Array, mixed, row_blocks
from textnb.core.estimator import check_number
from textnb.core.explanation import Explanation
from textnb.core.frames import Frame, cells_of
from textnb.core.labels import Label, Priors, class_shares, plain_priors, sorted_classes
from textnb.core.relabelling import Relabelling
from textnb.core.source import take
from textnb.core.targets import Targets
from textnb.core.validation import LARGEST
from textnb.io.errors import Option, OptionError, option
from textnb.io.modelfile import Stored, expect
from textnb.tables.inference import EMPTY, checked_types, first_types, infer
from textnb.tables.table import UNCOUNTED, Table, new_column

MODELS = ("auto", "plain")


class TableClassifier(BlendedClassifier):
    """Classifies the rows of a DataFrame, a list of dicts or a dict of columns.

    `model` is "auto", which weighs the columns on held-out rows, or "plain", the textbook product
    with `alpha` added to each count (None is Laplace smoothing). `types` overrides the inferred
    type of any column with "category", "number", "count", "text" or "ignore". A verdict whose
    probability is below `threshold` is unsure.
    """

    input_kind: ClassVar[Literal["table"]] = "table"

    def __init__(
        self,
        model: Literal["auto", "plain"] = "auto",
        alpha: float | None = None,
        types: Mapping[str, str] | None = None,
        priors: Priors = None,
        threshold: float | None = None,
    ) -> None:
        self.model = model
        self.alpha = alpha
        self.types = types
        self.priors = priors
        self.threshold = threshold

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from these rows alone, replacing whatever was learned before."""
        model = self._updated(None, X, y, sample_weight, 1)
        self._check_trained(model)
        assert model is not None
        class_shares(self.priors, model.tally.classes, model.tally.class_counts)
        model.prepare()
        return self._adopt(model)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows. New classes may come at any time; `classes` only announces them early."""
        return self._adopt(self._updated(self._model, X, y, sample_weight, 1, classes))

    def forget(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Subtract rows that were learned. Only what the counts contradict is refused."""
        return self._adopt(self._updated(self._fitted(), X, y, sample_weight, -1))

    def classify(self, row: Mapping[str, Any]) -> Prediction:
        """Return one row's label, its probability and whether it is unsure."""
        return self.classify_many(_one(row))[0]

    def explain(
        self, row: Mapping[str, Any], label: Label | None = None, against: Label | None = None
    ) -> Explanation:
        """Return each column's share of the log-odds: by default, of the best two classes."""
        frame = Frame(_one(row))
        cells = {name: frame[name] for name in self._table.by_name}
        return self._explain(cells, self._scorable(frame), label, against)

    def prune(self) -> Self:
        """Return a copy to ship, with nothing that belongs to a single row. It cannot learn."""
        model = self._fitted()
        return self._with_model(model.pruned(self._table.without_singles(model.tally.unit)))

    def check_trained(self) -> None:
        self._check_trained(self._model)
        class_shares(self.priors, self._classes, self.class_count_)

    @property
    def column_types_(self) -> dict[str, str]:
        """The type of every column trained on, in the form that `types` takes."""
        return self._table.shown_types()

    @property
    def column_weights_(self) -> dict[str, float]:
        """How much each column that is not ignored counts; the textbook gives each 1."""
        model, columns = self._fitted(), self._table.by_name
        if not (blend := model.blend):
            return dict.fromkeys(columns, 1.0)
        return {
            name: columns[name].weight(blend.coefficients[slot], model.tally.unit)
            for name, slot in model.layout.slots.items()
        }

    @property
    def feature_names_in_(self) -> Array:
        return np.array(list(self.column_types_), object)

    @property
    def n_features_in_(self) -> int:
        return len(self._table.types)

    @property
    def _table(self) -> Table:
        return _table_of(self._fitted())

    @property
    def _alpha(self) -> float | None:
        return None if self.model == "auto" else float(1 if self.alpha is None else self.alpha)

    def _check_settings(self, model: Model | None = None) -> None:
        plain_priors(self.priors)
        checked_types(self.types)
        if self.model not in MODELS:
            raise ValueError(f"a table's model is {' or '.join(MODELS)}, not {self.model!r}")
        if self.alpha is not None:
            check_number("alpha", self.alpha, 0, LARGEST)
            if self.model == "auto":
                raise OptionError(
                    option("model", "auto"),
                    " chooses its own smoothing; drop ",
                    option("alpha"),
                    " or use ",
                    option("model", "plain"),
                )
        if self.threshold is not None:
            check_number("threshold", self.threshold, 0, 1)
        if model and _table_of(model).alpha != self._alpha:
            raise ValueError("model or alpha was set anew after training; call fit again")

    def _updated(
        self, model: Model | None, X: Any, y: Any, weights: Any, sign: int, announced: Any = None
    ) -> Model | None:
        self._check_settings(model)
        frame = Frame(X)
        targets = Targets.of(y, weights, frame.height)
        if not frame.height:
            return model
        if announced is not None:
            targets = targets.among(sorted_classes([*targets.classes, *cells_of(announced)]))
        known = model and _table_of(model)
        types = dict(known.types) if known else first_types(frame, checked_types(self.types))
        columns, encoded, keys = {}, {}, np.zeros(frame.height, np.uint64)
        for name, kind in types.items():
            if kind == "ignore" or (kind == EMPTY and frame.find(name) is None):
                continue
            cells = frame[name]
            if kind == EMPTY:
                types[name], cells = infer(name, cells, alone=len(types) == 1)
            if types[name] in UNCOUNTED:
                continue
            column = (known and known.by_name.get(name)) or new_column(
                name, types[name], self._alpha
            )
            encoded[name] = column.encode(cells)
            columns[name] = column.counted(encoded[name], targets)
            if self.model == "auto":
                keys += mixed(
                    column.keys(encoded[name], cells) + np.uint64(crc32(ascii(name).encode()) << 32)
                )
        counts = Table(columns, types, int(np.count_nonzero(targets.row_weights())), self._alpha)
        model = model or Model.empty(
            Table({}, dict.fromkeys(types, EMPTY), 0, self._alpha), False, self.model == "auto"
        )
        return model.updated(Batch(encoded, targets, keys), counts, sign, self._check_update)

    @staticmethod
    def _check_trained(model: Model | None) -> None:
        if model is None:
            raise ValueError("there are no rows to learn from; give rows of at least two classes")
        model.tally.check_classes("rows")
        if not model.sources:
            raise OptionError(
                "no column is left to learn from: each is empty, a row id or ignored; "
                "add columns, or pass ",
                Option("types=", "--type"),
            )

    def _relabel(self, change: Relabelling) -> None:
        super()._relabel(change)
        model = self._fitted()
        self._model = model.with_sources(replace(self._table, rows=model.tally.records))

    def _scorable(self, frame: Frame) -> dict[str, Any]:
        self._check_settings(self._fitted())
        return {name: column.scorable(frame[name]) for name, column in self._table.by_name.items()}

    def _scored(self, X: Any) -> Iterator[Scored]:
        classes, frame = len(self._fitted_classes()), Frame(X)
        cells = self._scorable(frame)
        return (
            self._score(
                {name: take(own, block) for name, own in cells.items()}, block.stop - block.start
            )
            for block in row_blocks(frame.height, classes)
        )

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"types": checked_types(self.types) or None}

    def _check_mergeable(self, other: object) -> None:
        if isinstance(other, TableClassifier):
            for side in self, other:
                side._check_settings(side._model)
            # What must agree is the types in force, however each model came by them.
            other = other._from_state(vars(other) | {"types": self.types})
        super()._check_mergeable(other)

    def _restore_sources(self, stored: Stored, classes: int) -> Table:
        return Table.restored(stored, classes)

    def _restore(self, stored: Stored) -> None:
        super()._restore(stored)
        model = self._fitted()
        expect(bool(model.tuning) == (self.model == "auto") and not self.multilabel_, "blend")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        return tags


def _one(row: Any) -> Any:
    if not hasattr(row, "keys") or getattr(row, "ndim", 1) != 1:
        raise TypeError(f"expected one row as a dict of cells, not {type(row).__name__}")
    return [dict(row)]


def _table_of(model: Model) -> Table:
    assert isinstance(model.tally.statistic, Table)
    return model.tally.statistic
