"""What held-out scores have shown so far, in a form that holds no record.

The sample cannot follow a model into a file. This can: it is the prior of the next fit, it adds
when models merge, and it fades as the counts move on from those that it was measured on.
"""

import dataclasses
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from textnb.blend.folds import many_repeat
from textnb.core.csr import Array, mixed
from textnb.core.labels import Label, origins, regrouped
from textnb.io.modelfile import Stored, expect

COVARIATES = 2  # each class has an offset, and a slope on the record's length
_MOST_OUTCOMES = 6000
# A history counts for its counts' overlap with the present ones, to this power. At 1, the fits of
# many small shards would outweigh the defaults, which suit their sum better.
_FADING = 1.75
_LARGEST = 1e15


class Outcomes(NamedTuple):
    """How the model did on held-out records."""

    label: Array  # the true class; of tags the rarest, or -1 for none
    right: Array
    log_odds: Array  # of the answer that was given
    lead: Array  # as in `scope.lead`
    known_share: Array
    weight: Array

    @classmethod
    def empty(cls) -> Self:
        return cls(np.zeros(0, np.intp), np.zeros(0, bool), *np.zeros((4, 0)))

    def take(self, rows: Array) -> "Outcomes":
        return Outcomes(*(field[rows] for field in self))

    def plus(self, other: "Outcomes") -> "Outcomes":
        """Pool with others. Past the limit, heavier outcomes are the likelier to be kept."""
        both = Outcomes(*map(np.concatenate, zip(self, other, strict=True)))
        if (size := len(both.weight)) <= _MOST_OUTCOMES or not len(self.weight):
            return both
        draws = mixed(np.arange(1, size + 1, dtype=np.uint64) + np.uint64(size)) / 2.0**64
        return both.take(np.argsort(draws / both.weight)[:_MOST_OUTCOMES])

    def quantile(self, values: Array, share: Array | float) -> Array:
        """Return the lowest of the values that has more than this share of the weight up to it."""
        order = values.argsort()
        through = self.weight.take(order).cumsum()
        places = order.take(through.searchsorted(share * through[-1], "right"), mode="clip")
        quantiles: Array = values.take(places)
        return quantiles

    def rounded(self) -> "Outcomes":
        """Return them as a file holds them, so that saving changes nothing that follows."""
        largest = np.finfo(np.float16).max
        scores = (field.clip(-largest, largest).astype(np.float16) for field in self[2:5])
        rounded = Outcomes._make([self.label, self.right, *scores, self.weight.astype(np.float32)])
        rounded = rounded.take(np.lexsort(rounded))
        return Outcomes(*rounded[:2], *(field.astype(float) for field in rounded[2:]))

    def stored(self) -> Stored:
        kinds = np.int32, bool, np.float16, np.float16, np.float16, np.float32
        fields = zip(self._fields, self, kinds, strict=True)
        return Stored({}, {name: field.astype(kind) for name, field, kind in fields})

    @classmethod
    def restored(cls, stored: Stored, classes: int) -> Self:
        label = stored.array("label", "i", None, low=-1, high=classes - 1).astype(np.intp)
        scores = (stored.array(name, "f", len(label)).astype(float) for name in cls._fields[2:5])
        weight = stored.array("weight", "f", len(label), low=1e-30, high=_LARGEST).astype(float)
        return cls._make([label, stored.array("right", "b", len(label)), *scores, weight])


class Quadratic(NamedTuple):
    """A log likelihood to second order: `shift @ x - x @ precision @ x / 2`.

    `x` is the distance from the default. For offsets, `precision` holds only the diagonal.
    """

    precision: Array
    shift: Array

    def plus(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(self.precision + other.precision, self.shift + other.shift)

    def times(self, factor: float) -> "Quadratic":
        return Quadratic(self.precision * factor, self.shift * factor)


@dataclass(frozen=True)
class History:
    classes: list[Label]
    class_counts: Array  # when it was measured
    names: list[str]  # of the coefficients
    coefficients: Quadratic
    offsets: Quadratic
    tag_counts: Array  # (classes, 2): twice the true positives; the tags given plus the true ones
    outcomes: Outcomes
    typical_length: float = 0.0  # from which the slopes on length are reckoned
    # Rows: the weight of right answers, and of all. Columns: as in `Scores.views`.
    views: Array = dataclasses.field(default_factory=lambda: np.zeros((2, 2)))

    @classmethod
    def empty(cls) -> Self:
        coefficients = Quadratic(np.zeros((0, 0)), np.zeros(0))
        offsets = Quadratic(*np.zeros((2, 0, COVARIATES)))
        return cls([], np.zeros(0), [], coefficients, offsets, np.zeros((0, 2)), Outcomes.empty())

    @property
    def two_accuracies(self) -> tuple[float, float] | None:
        """If many texts repeat: the accuracy on those never seen, and on texts like these."""
        right, totals = self.views
        if not (totals.all() and many_repeat(*totals)):
            return None
        never_seen, alike = np.minimum(right / totals, 1).tolist()
        return never_seen, alike

    def among(self, classes: list[Label], names: list[str]) -> Self:
        """Return it for other classes and coefficients; nothing is known of the new ones."""
        if (classes, names) == (self.classes, self.names):
            return self
        by_class, by_name = origins(self.classes, classes), origins(self.names, names)
        precision, shift = (regrouped(field, by_name) for field in self.coefficients)
        labels = np.append(origins(classes, self.classes), -1).take(self.outcomes.label)
        outcomes = self.outcomes._replace(label=labels)
        return replace(
            self,
            classes=classes,
            class_counts=regrouped(self.class_counts, by_class),
            names=names,
            coefficients=Quadratic(regrouped(precision.T, by_name), shift),
            offsets=Quadratic(*(regrouped(field, by_class) for field in self.offsets)),
            tag_counts=regrouped(self.tag_counts, by_class),
            outcomes=outcomes.take((labels >= 0) | (self.outcomes.label < 0)),
        )

    def faded(self, classes: list[Label], class_counts: Array, names: list[str]) -> Self:
        """Return what it still says of a model with these counts."""
        history = self.among(classes, names)
        common = np.minimum(history.class_counts, class_counts)
        either = np.maximum(history.class_counts, class_counts)
        overlap = common.sum() / max(either.sum(), self.class_counts.sum(), 1e-300)
        factor = float(overlap) ** _FADING
        # Scores that were mostly about one class are out of date once that class has changed more.
        if factor and (about := history.offsets.precision[:, 0]).any():
            changes = (either + 1e-300) / np.maximum(common, 1e-9 * either + 1e-300)
            factor *= min(1 / float(np.average(changes, weights=about) * overlap), 1) ** 2
        outcomes = history.outcomes._replace(weight=history.outcomes.weight * factor)
        return replace(
            history,
            class_counts=class_counts,
            coefficients=history.coefficients.times(factor),
            offsets=history.offsets.times(factor),
            tag_counts=history.tag_counts * factor,
            views=history.views * factor,
            outcomes=outcomes.take(outcomes.weight > 1e-6),
        )

    def plus(self, other: Self) -> Self:
        """Add a later history of the same counts."""
        fuller = max(self, other, key=lambda history: history.offsets.precision.sum())
        return replace(
            other,
            coefficients=self.coefficients.plus(other.coefficients),
            offsets=self.offsets.plus(other.offsets),
            tag_counts=self.tag_counts + other.tag_counts,
            outcomes=self.outcomes.plus(other.outcomes),
            typical_length=fuller.typical_length,
            views=self.views + other.views,
        )

    def stored(self) -> Stored:
        stored = Stored(
            {"typical_length": self.typical_length},
            {"class_counts": self.class_counts, "tag_counts": self.tag_counts, "views": self.views},
        )
        stored.nest("coefficients", Stored({}, self.coefficients._asdict()))
        stored.nest("offsets", Stored({}, self.offsets._asdict()))
        stored.nest("outcomes", self.outcomes.stored())
        return stored

    @classmethod
    def restored(cls, stored: Stored, classes: list[Label], names: list[str]) -> Self:
        def numbers(name: str, *shape: int, low: float = -_LARGEST) -> Array:
            return stored.array(name, "f", *shape, low=low, high=_LARGEST).astype(float)

        size, shape = len(names), (len(classes), COVARIATES)
        precision = numbers("coefficients/precision", size, size)
        slack = 1e-4 * np.abs(precision).max(initial=0)
        expect(np.allclose(precision, precision.T, 0, slack), "blend")
        expect(not size or np.linalg.eigvalsh(precision)[0] >= -slack, "blend")
        return cls(
            classes,
            stored.array("class_counts", "f", len(classes), low=0, high=1e250).astype(float),
            names,
            Quadratic(precision, numbers("coefficients/shift", size)),
            Quadratic(
                numbers("offsets/precision", *shape, low=0), numbers("offsets/shift", *shape)
            ),
            numbers("tag_counts", len(classes), 2, low=0),
            Outcomes.restored(stored.part("outcomes"), len(classes)),
            stored.number("typical_length"),
            numbers("views", 2, 2, low=0),
        )
