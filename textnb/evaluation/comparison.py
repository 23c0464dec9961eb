"""Two models on the same labelled inputs: the difference, and the inputs on which they part."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from textnb.core.estimator import check_whole
from textnb.evaluation.inputs import LabelledInputs
from textnb.evaluation.results import Z_95, Evaluation, headlines, quoted, shortened, unseen_warning
from textnb.evaluation.scoring import ProbabilisticClassifier, check_model
from textnb.evaluation.totals import RunningTotals
from textnb.io.batch import fold
from textnb.io.terminal import aligned, counted

_SHOWN = 10


@dataclass(frozen=True)
class Disagreement:
    """An input that the models answer differently. `index` counts from zero."""

    index: int
    given: Any
    first: Any
    first_probability: float
    second: Any
    second_probability: float
    right: str  # "first", "second" or "neither"
    input: Any = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return all but the input, as JSON can hold it."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "input"}


@dataclass(frozen=True, repr=False)
class Comparison:
    """The three counts are of the inputs on which the models part, by which of them is right."""

    first: Evaluation
    second: Evaluation
    only_first: int
    only_second: int
    neither: int
    disagreements: list[Disagreement]  # those that both models are surest of come first

    @property
    def difference(self) -> float:
        """The second model's accuracy less the first's."""
        return (self.only_second - self.only_first) / self.first.documents

    @property
    def difference_interval(self) -> tuple[float, float]:
        return paired_interval(self.only_first, self.only_second, self.first.documents)

    @property
    def better(self) -> str | None:
        """Which is more accurate, "first" or "second"; None if the interval includes zero."""
        low, high = self.difference_interval
        return "second" if low > 0 else "first" if high < 0 else None

    def to_dict(self) -> dict[str, Any]:
        """Return the results as JSON can hold them, without the inputs."""
        return {
            "difference": self.difference,
            "difference_interval": list(self.difference_interval),
            "better": self.better,
            **{f.name: getattr(self, f.name) for f in fields(self)},
            "first": self.first.to_dict(),
            "second": self.second.to_dict(),
            "disagreements": [one.to_dict() for one in self.disagreements],
        }

    def to_terminal(self, names: Sequence[str] = ("first", "second"), top: int = _SHOWN) -> str:
        names = list(map(shortened, names))
        results = self.first, self.second
        ours, theirs = ({line.name: line.value for line in headlines(r)} for r in results)
        rows = [[name, value, theirs.get(name, "")] for name, value in ours.items()]
        figures = aligned([[counted(self.first.documents, "document"), *names], *rows])
        warnings = zip(names, map(unseen_warning, results), strict=True)
        unseen = [f"{name}: {warning}" for name, warning in warnings if warning]
        return "\n\n".join([figures, *unseen, self._verdict(names), self._parting(names, top)])

    def __repr__(self) -> str:
        return self.to_terminal()

    def _verdict(self, names: list[str]) -> str:
        points = [100 * share for share in (self.difference, *self.difference_interval)]
        verdict = "These data do not show that either is more accurate."
        if self.better:
            verdict = f"{names[self.better == 'second']} is more accurate."
        figures = "{:+.2f} points, 95% interval {:+.2f} to {:+.2f}".format(*points)
        return f"Accuracy of {names[1]} less that of {names[0]}: {figures}.\n{verdict}"

    def _parting(self, names: list[str], top: int) -> str:
        if not (count := self.only_first + self.only_second + self.neither):
            return "They give the same answer to every document."
        summary = (
            f"They part on {counted(count, 'document')}: {names[0]} is right on "
            f"{self.only_first:,}, {names[1]} on {self.only_second:,}, neither on {self.neither:,}."
        )
        rows = [
            [
                shortened(one.given),
                f"{shortened(one.first)} {one.first_probability:.2f}",
                f"{shortened(one.second)} {one.second_probability:.2f}",
                quoted(one.input),
            ]
            for one in self.disagreements[:top]
        ]
        if 0 < len(rows) < count:
            summary += f"\nThe {len(rows):,} that both are surest of:"
        return f"{summary}\n{aligned([['label', *names, 'record'], *rows], 4)}" if rows else summary


def paired_interval(only_first: int, only_second: int, documents: int) -> tuple[float, float]:
    """Return a 95% interval for a difference of paired proportions (Bonett and Price 2012).

    It is Wald's, with one more document that only the first gets right and one for the second.
    """
    size = documents + 2
    lost, gained = (only_first + 1) / size, (only_second + 1) / size
    spread = Z_95 * math.sqrt((lost + gained - (gained - lost) ** 2) / size)
    return max(gained - lost - spread, -1.0), min(gained - lost + spread, 1.0)


class Comparer:
    """Compares batch by batch, and keeps that many `disagreements`; None keeps all."""

    def __init__(
        self,
        first: ProbabilisticClassifier,
        second: ProbabilisticClassifier,
        disagreements: int | None = None,
    ) -> None:
        self._models = first, second
        for model in self._models:
            check_model(model)
        self._most = disagreements and check_whole("disagreements", disagreements, 0)
        self._totals = RunningTotals(20), RunningTotals(20)
        self._counts = dict.fromkeys(("first", "second", "neither"), 0)
        self._kept: list[Disagreement] = []

    def add(self, ours: LabelledInputs, theirs: LabelledInputs) -> dict[int, Disagreement]:
        """Score a batch as each model takes it; return its disagreements by their rows in it."""
        start = self._totals[0].documents
        indices = start + np.arange(len(ours.labels))
        first, second = (
            totals.add(model, data, indices)
            for totals, model, data in zip(self._totals, self._models, (ours, theirs), strict=True)
        )
        found = {}
        for row in np.flatnonzero(~(first.right & second.right)).tolist():
            right = "first" if first.right[row] else "second" if second.right[row] else "neither"
            one, other = first.verdicts[row], second.verdicts[row]
            if right != "neither" or _spelled(one.label) != _spelled(other.label):
                self._counts[right] += 1
                found[row] = Disagreement(
                    start + row, ours.labels[row], *one[:2], *other[:2], right, ours.input(row)
                )
        self._kept += found.values()
        self._kept.sort(key=lambda one: -one.first_probability * one.second_probability)
        self._kept = self._kept[: self._most]
        return found

    def result(self) -> Comparison:
        first, second = (totals.result() for totals in self._totals)
        only_first, only_second, neither = self._counts.values()
        return Comparison(first, second, only_first, only_second, neither, list(self._kept))


def compare(
    first: ProbabilisticClassifier,
    second: ProbabilisticClassifier,
    X: Any,
    y: Any,
    *,
    second_X: Any = None,
) -> Comparison:
    """Evaluate two trained models on the same inputs, and find all those on which they part.

    `second_X` has the same inputs as the second model takes them, if that is in another form.
    """
    comparer = Comparer(first, second)
    X = list(X) if isinstance(X, Iterator) else X
    ours = LabelledInputs.of(first, X, y)
    theirs = LabelledInputs.of(second, X if second_X is None else second_X, ours.labels)
    comparer.add(ours, theirs)
    return comparer.result()


def _spelled(answer: Any) -> set[str]:
    """Models trained on different files may spell one class differently."""
    return {fold(str(label)) for label in (answer if isinstance(answer, list) else [answer])}
