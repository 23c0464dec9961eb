"""A statistic with its classes, and the one update that changes any model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np

from textnb.core.csr import Array
from textnb.core.labels import Label, origins, regrouped, sorted_classes, stored_classes
from textnb.core.relabelling import Relabelling
from textnb.core.source import Statistic
from textnb.core.targets import Targets
from textnb.io.errors import Option, OptionError
from textnb.io.modelfile import Stored, expect

S = TypeVar("S", bound=Statistic)

# What a subtraction leaves under both of these is the rounding error of fractional weights.
_RELATIVE_ERROR, _ABSOLUTE_ERROR = 1e-8, 1e-3


class NotLearnedError(ValueError):
    def __init__(self, reason: str = "the counts do not hold it") -> None:
        super().__init__(reason)

    def __str__(self) -> str:
        return (
            f"cannot forget records that were never learned: {self.args[0]}; "
            "give the same inputs, labels and weights that the model was given"
        )


def difference(ours: Array, theirs: Array) -> Array:
    """Subtract counts. What rounding leaves of fractional ones becomes exactly zero."""
    left: Array = ours - theirs
    left[np.abs(left) <= np.minimum(_RELATIVE_ERROR * ours, _ABSOLUTE_ERROR)] = 0
    return left


def combined(ours: Array, theirs: Array, sign: int) -> Array:
    """Add or subtract counts, refusing to go under zero."""
    result: Array = ours + theirs if sign > 0 else difference(ours, theirs)
    if sign < 0 and (result < 0).any():
        raise NotLearnedError
    return result


@dataclass(frozen=True)
class Tally(Generic[S]):
    classes: list[Label]
    class_counts: Array  # like `total` and `untagged`, sums of sample weights
    statistic: S
    total: float
    records: int
    multilabel: bool = False
    untagged: float = 0.0

    @classmethod
    def of(cls, targets: Targets, statistic: S) -> Self:
        weights = targets.row_weights()
        untagged = weights[targets.rows().lengths == 0].sum() if targets.multilabel else 0
        totals = float(weights.sum()), int(np.count_nonzero(weights))
        counts = targets.class_counts()
        return cls(targets.classes, counts, statistic, *totals, targets.multilabel, float(untagged))

    @property
    def unit(self) -> float:
        """The mean sample weight."""
        return self.total / max(self.records, 1) or 1.0

    def prior_scores(self) -> Array:
        return prior_scores(self.class_counts, self.total, self.multilabel)

    def check_classes(self, records: str) -> None:
        """Refuse what will do as a batch or a shard, but not as all there is to learn."""
        if len(self.classes) == 1 and not self.multilabel:
            raise OptionError(
                f"all {records} have one class, {self.classes[0]!r}, and fit needs at least two "
                f"classes; add {records} of another, or use ",
                Option("partial_fit", "--partial"),
                " if the others come later",
            )

    def with_classes(self, classes: list[Label]) -> Self:
        """Add empty classes, or leave some out."""
        if classes == self.classes:
            return self
        places = origins(self.classes, classes)
        return replace(
            self,
            classes=classes,
            class_counts=regrouped(self.class_counts, places),
            statistic=self.statistic.regrouped(places),
        )

    def relabelled(self, change: Relabelling) -> Self:
        """Return the tally of the same records under new labels. Dropping a tag drops no record."""
        if self.multilabel and change.joins:
            raise ValueError(
                "cannot join tags, since the counts do not say which texts have both; "
                "change the tags in the data and train again"
            )
        counts = change.summed(self.class_counts)
        left = np.count_nonzero(counts)
        if left < 2 - self.multilabel and left < np.count_nonzero(self.class_counts):
            raise ValueError(f"that would leave {'one' if left else 'no'} class; keep more of them")
        statistic = self.statistic.relabelled(change)
        tally = replace(self, classes=change.new, class_counts=counts, statistic=statistic)
        if not change.drops:
            return tally
        if self.multilabel:
            # How many had no other tag is not known, so take the most that can have.
            most = self.untagged + self.class_counts[change.places < 0].sum()
            return replace(tally, untagged=float(min(most, max(self.total - counts.max(), 0))))
        total = float(counts.sum())
        return replace(tally, total=total, records=max(round(total / self.unit), 1))

    def updated(
        self, other: Self, sign: int, check: Callable[[Self], object] | None = None
    ) -> Self:
        """Add or subtract another tally: prepare, `check`, then commit.

        If it raises, this tally is as it was. If it returns, use only the result.
        """
        prepared, remaining = self._prepared(other, sign)
        if check:
            check(prepared)
        prepared.statistic.commit()
        return prepared.with_classes(remaining)

    def _prepared(self, other: Self, sign: int) -> tuple[Self, list[Label]]:
        """Return the result, and the classes to keep: one leaves with its last record."""
        if self.multilabel != other.multilabel:
            kinds = ["one label for each text", "a list of tags for each text"]
            raise ValueError(
                f"the model has learned {kinds[self.multilabel]}, and cannot also take "
                f"{kinds[other.multilabel]}; give all labels in one form"
            )
        classes = self.classes
        if new := set(other.classes).difference(classes):
            if sign < 0:
                raise NotLearnedError(f"the model has no class {min(new, key=str)!r}")
            classes = sorted_classes([*classes, *new])
        ours, theirs = self.with_classes(classes), other.with_classes(classes)
        counts = combined(ours.class_counts, theirs.class_counts, sign)
        our_totals, their_totals = (np.array([t.total, t.untagged]) for t in (ours, theirs))
        total, untagged = combined(our_totals, their_totals, sign).tolist()
        statistic = ours.statistic.plus(theirs.statistic, sign)
        records = max(self.records + sign * other.records, int(total > 0))
        totals = total, records, self.multilabel, min(untagged, total)
        prepared = type(self)(classes, counts, statistic, *totals)
        if sign > 0:
            return prepared, classes
        emptied = (counts == 0) & (theirs.class_counts > 0)
        if (difference(np.full(len(counts), total), counts + untagged) < 0).any():
            raise NotLearnedError("the model has fewer texts with those tags")
        if emptied.any() and (statistic.occupied() & emptied).any():
            raise NotLearnedError("counts would be left in a class that has no records")
        return prepared, [classes[place] for place in np.flatnonzero(~emptied)]

    def stored(self) -> Stored:
        header = ("classes", "total", "records", "multilabel", "untagged")
        stored = Stored({name: getattr(self, name) for name in header})
        stored.arrays["class_counts"] = self.class_counts
        stored.nest("statistic", self.statistic.stored())
        return stored

    @classmethod
    def restored(cls, stored: Stored, restore: Callable[[Stored, int], S]) -> Self:
        """`restore` takes the stored statistic and the number of classes."""
        classes = stored_classes(stored.header["classes"])
        total, multilabel = stored.number("total"), stored.flag("multilabel")
        counts = stored.array("class_counts", "f", len(classes), low=0, high=total * (1 + 1e-6))
        expect(multilabel or np.isclose(counts.sum(), total, 1e-6, 0), "class counts")
        statistic = restore(stored.part("statistic"), len(classes))
        records, untagged = stored.whole("records"), stored.number("untagged", high=total)
        return cls(classes, counts.astype(float), statistic, total, records, multilabel, untagged)


def prior_scores(class_counts: Array, total: float, multilabel: bool) -> Array:
    """Return the log of each class's share of the records; with tags, the log-odds."""
    # A tag that every record has would get infinite odds.
    others = np.maximum(total - class_counts, 1e-12 * total) if multilabel else total
    with np.errstate(divide="ignore"):
        scores: Array = np.log(class_counts / others)
    return scores
