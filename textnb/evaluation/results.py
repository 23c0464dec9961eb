"""What an evaluation found: as figures, and in words for the terminal and the report."""

import math
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from textnb.core.csr import Array
from textnb.core.labels import Label
from textnb.io.terminal import aligned, counted, cut_short, printable

# The normal quantile of a two-sided 95% interval.
Z_95 = 1.959964
# How much of a summary fits a screen.
_LABEL_CHARACTERS = 50
_QUOTED_CHARACTERS = 80
_NAMED_UNSEEN = 5
_MATRIX_WIDTH = 100
_MATRIX_CLASSES = 12
_CONFUSIONS = 10
# Thresholds are listed by the share that they answer, since models' probabilities differ so widely.
_ANSWERED = (1, 0.95, 0.9, 0.8, 0.7, 0.5, 0.25)
TRADEOFF_HEADER = ["threshold", "answered", "accuracy of those"]
# difflib's ratio from which a label may be a misspelt class. It takes quadratic time in the length.
_SIMILAR, _COMPARED_CHARACTERS = 0.8, 200
_LIKE_THESE, _NEVER_SEEN = "texts like these", "texts never seen"


class ClassScores(NamedTuple):
    """A score that would divide by zero is 0."""

    precision: float
    recall: float
    f1: float
    support: int  # documents that have this label
    predicted: int  # documents that the model gave it to

    @property
    def mistakes(self) -> int:
        """Documents that missed the label, and documents that got it wrongly."""
        return round((1 - self.f1) * (self.support + self.predicted))


class Bin(NamedTuple):
    """Documents whose likeliest label had about the same probability."""

    probability: float
    accuracy: float
    documents: int


class Tradeoff(NamedTuple):
    """With this `threshold`, a share of documents is `unsure` and the rest have this `accuracy`."""

    threshold: float
    unsure: float
    accuracy: float

    @property
    def answered(self) -> float:
        return 1 - self.unsure


@dataclass(frozen=True)
class Mistake:
    """A document on which the model and the label disagree. `index` counts from zero.

    With tags, `given` and `suggested` are lists, and a probability is that of the whole list.
    """

    index: int
    given: Any
    suggested: Any
    given_probability: float
    suggested_probability: float
    input: Any = field(repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Return all but the input, as JSON can hold it."""
        return {f.name: getattr(self, f.name) for f in fields(self) if f.name != "input"}


@dataclass(frozen=True, repr=False)
class Evaluation:
    """With tags, a document is right if it gets exactly its tags, and `confusion` is empty."""

    documents: int
    multilabel: bool
    accuracy: float
    baseline: float  # the accuracy of always giving `baseline_label`, these documents' commonest
    baseline_label: Any
    micro_f1: float
    macro_f1: float
    log_loss: float | None  # over the labels that the model knows
    calibration_error: float
    roc_auc: float | None  # for two classes, if both occur
    unsure: float
    sure_accuracy: float | None
    unseen_labels: dict[Label, int]
    unseen_documents: int
    model_classes: list[Label]
    per_class: dict[Label, ClassScores]  # every label that was given or predicted
    confusion: dict[tuple[Label, Label], int]  # (given, predicted), without the zeros
    reliability: list[Bin]
    tradeoffs: list[Tradeoff]
    mistakes: list[Mistake]  # the most confident, in order
    fold_accuracies: list[float] = field(default_factory=list)
    copies: int = 0  # documents that were kept in the fold of an earlier one
    # If there are many of those: for texts like these, as this is for texts never seen.
    with_repeats: "Evaluation | None" = None
    groups: int = 0  # that the caller named
    design_effect: float = 1.0  # how many documents of one group are worth an independent one
    only_learned: int = 0  # the earliest documents, which ordered folds do not judge

    @property
    def labels(self) -> list[Label]:
        return list(self.per_class)

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """The 95% Wilson interval."""
        k = Z_95**2 * self.design_effect / self.documents
        spread = math.sqrt(k * (self.accuracy * (1 - self.accuracy) + k / 4))
        low, high = ((self.accuracy + k / 2 + side * spread) / (1 + k) for side in (-1, 1))
        # At the ends, rounding would leave the accuracy itself outside.
        return min(max(low, 0.0), self.accuracy), max(min(high, 1.0), self.accuracy)

    @property
    def confusion_matrix(self) -> Array:
        """Documents by given label (rows) and predicted label (columns), ordered as `labels`."""
        if self.multilabel:
            raise AttributeError("tags have no confusion matrix; see per_class")
        places = {label: place for place, label in enumerate(self.per_class)}
        matrix = np.zeros((len(places), len(places)), np.int64)
        for (given, predicted), count in self.confusion.items():
            matrix[places[given], places[predicted]] = count
        return matrix

    def confusions(self) -> list[tuple[Label, Label, int]]:
        """Return (given, predicted, documents) for each kind of mistake, commonest first."""
        cells = [(*pair, count) for pair, count in self.confusion.items() if pair[0] != pair[1]]
        return sorted(cells, key=lambda cell: -cell[2])

    def at_threshold(self, threshold: float) -> Tradeoff | None:
        """Return what a threshold, in hundredths, would do; None if it leaves everything unsure."""
        return next((entry for entry in self.tradeoffs if entry.threshold >= threshold), None)

    def to_dict(self) -> dict[str, Any]:
        """Return the results as JSON can hold them. Labels are values, so they keep their types."""
        return {f.name: getattr(self, f.name) for f in fields(self)} | {
            "accuracy_interval": list(self.accuracy_interval),
            "with_repeats": self.with_repeats and self.with_repeats.to_dict(),
            "unseen_labels": [
                {"label": label, "documents": count} for label, count in self.unseen_labels.items()
            ],
            "per_class": [
                {"label": label, **scores._asdict()} for label, scores in self.per_class.items()
            ],
            "confusion": [
                {"given": given, "predicted": predicted, "documents": count}
                for (given, predicted), count in self.confusion.items()
            ],
            "reliability": [entry._asdict() for entry in self.reliability],
            "tradeoffs": [
                entry._asdict() | {"answered": entry.answered} for entry in self.tradeoffs
            ],
            "mistakes": [mistake.to_dict() for mistake in self.mistakes],
        }

    def to_terminal(self, classes: int | None = 25) -> str:
        """Of more than `classes` classes, list those with most mistakes; None lists all."""
        if not self.with_repeats:
            return _summary(self, classes)
        results = {_LIKE_THESE: self.with_repeats, _NEVER_SEEN: self}
        sections = (
            f"== {name.capitalize()} ==\n{_summary(r, classes)}" for name, r in results.items()
        )
        return "\n\n".join([*sections, repeats_note(self)])

    def __repr__(self) -> str:
        return self.to_terminal()


class Headline(NamedTuple):
    name: str
    value: str
    note: str


def shortened(value: Any, most: int = _LABEL_CHARACTERS) -> str:
    """Return a label, or a list of tags, as one inert line. The end often tells labels apart."""
    if isinstance(value, list):
        return ", ".join(shortened(tag, most) for tag in value) or "(no tags)"
    text = str(value)
    if len(text) > most:
        text = f"{text[: most // 2]}…{text[-((most - 1) // 2) :]}"
    return printable(text)


def quoted(record: Any) -> str:
    """Return the start of a text, or of a row's cells, on one line."""
    whole = ", ".join(map(str, record.values())) if isinstance(record, dict) else str(record)
    return cut_short(" ".join(whole.split()), _QUOTED_CHARACTERS)


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def scope(result: Evaluation) -> str:
    kind = "tag" if result.multilabel else "class"
    parts = [counted(result.documents, "document"), counted(len(result.per_class), kind)]
    if result.fold_accuracies:
        parts.append(f"cross-validated in {len(result.fold_accuracies)} folds")
    if result.with_repeats:
        parts.append(f"{result.copies:,} more learned but not judged, being copies")
    elif result.copies:
        parts.append(f"{result.copies:,} kept in the fold of a copy")
    if result.groups:
        parts.append(f"{counted(result.groups, 'group')} kept whole")
    if result.only_learned:
        parts.append(
            f"each by a model of earlier rows; the first {result.only_learned:,} not judged"
        )
    return ", ".join(parts)


def repeats_note(result: Evaluation) -> str:
    if not (alike := result.with_repeats):
        return ""
    return (
        f"{result.copies:,} of {alike.documents:,} documents repeat another, so there are two "
        f"figures.\nAccuracy is {percent(alike.accuracy)} on {_LIKE_THESE}, repeats included, and "
        f"{percent(result.accuracy)} on {_NEVER_SEEN}."
    )


def headlines(result: Evaluation) -> list[Headline]:
    low, high = result.accuracy_interval
    spread = f"95% interval {percent(low)} to {percent(high)}"
    if folds := result.fold_accuracies:
        spread += f"; folds {percent(min(folds))} to {percent(max(folds))}"
    if result.multilabel:
        spread = f"every tag right; {spread}"
    always = f"always answering {shortened(result.baseline_label)}"
    lines = [
        Headline("accuracy", percent(result.accuracy), spread),
        Headline("majority baseline", percent(result.baseline), always),
    ]
    if result.multilabel:
        lines.append(Headline("micro F1", percent(result.micro_f1), "over all tags together"))
    each = f"every {'tag' if result.multilabel else 'class'} counts alike"
    lines.append(Headline("macro F1", percent(result.macro_f1), each))
    if result.roc_auc is not None:
        lines.append(Headline("ROC AUC", f"{result.roc_auc:.4f}", "0.5 is chance"))
    if result.log_loss is not None:
        note = "known labels only" if result.unseen_labels else "lower is better"
        lines.append(Headline("log loss", f"{result.log_loss:.4f}", note))
    gap = "mean gap between probability and accuracy"
    lines.append(Headline("calibration error", f"{result.calibration_error:.4f}", gap))
    rest = ""
    if result.unsure and result.sure_accuracy is not None:
        rest = f"accuracy on the rest {percent(result.sure_accuracy)}"
    return [*lines, Headline("unsure", percent(result.unsure), rest)]


def unseen_warning(result: Evaluation) -> str:
    """Say which labels the model could not have given, and what they may be misspellings of."""
    if not (unseen := result.unseen_labels):
        return ""
    known = {str(label).casefold(): label for label in result.model_classes}

    def described(label: Label) -> str:
        alike = get_close_matches(str(label).casefold()[:_COMPARED_CHARACTERS], known, 1, _SIMILAR)
        hint = ""
        if alike and not result.fold_accuracies:
            hint = f"; the model has {shortened(repr(known[alike[0]]))}"
        return f"{shortened(repr(label))} ({unseen[label]:,}{hint})"

    named = ", ".join(map(described, list(unseen)[:_NAMED_UNSEEN]))
    if len(unseen) > _NAMED_UNSEEN:
        named += f" and {len(unseen) - _NAMED_UNSEEN:,} more"
    cause = ""
    if result.only_learned:
        cause = " No earlier fold had such a label; check that the rows are not sorted by label."
    elif result.fold_accuracies:
        cause = " All the examples of such a label fell in one fold; it needs more."
    share = f"{result.unseen_documents:,} of {counted(result.documents, 'document')}"
    verb = "has a label that was" if result.unseen_documents == 1 else "have labels that were"
    return f"{share} {verb} never seen in training, which counts as wrong: {named}.{cause}"


def tradeoff_rows(result: Evaluation) -> list[list[str]]:
    """Return a few thresholds, as far as raising them makes the answers more accurate."""
    shown = result.tradeoffs[:1]
    for share in _ANSWERED if shown else ():
        nearest = min(result.tradeoffs, key=lambda entry: abs(entry.answered - share))
        if nearest.accuracy > shown[-1].accuracy:
            shown.append(nearest)
    rows = [[f"{t.threshold:.12g}", percent(t.answered), percent(t.accuracy)] for t in shown]
    return [["none", *rows[0][1:]], *rows[1:]] if len(rows) > 1 else []


def weakest(result: Evaluation, most: int | None) -> list[Label]:
    """Return all labels in order or, if there are more than `most`, those with most mistakes."""
    scores = result.per_class
    if most is None or len(scores) <= most:
        return result.labels
    return sorted(scores, key=lambda label: -scores[label].mistakes)[:most]


def _summary(result: Evaluation, classes: int | None) -> str:
    lines = headlines(result)
    figures = aligned([line[:2] for line in lines]).split("\n")
    noted = (f"{row}  {line.note}".rstrip() for row, line in zip(figures, lines, strict=True))
    parts = [scope(result), unseen_warning(result), "\n".join(noted)]
    if rows := tradeoff_rows(result):
        parts.append(aligned([TRADEOFF_HEADER, *rows]))
    return "\n\n".join(filter(None, [*parts, _class_table(result, classes), _confusion(result)]))


def _class_table(result: Evaluation, most: int | None) -> str:
    shown = weakest(result, most)
    rows = [["tag" if result.multilabel else "class", "precision", "recall", "F1", "support"]]
    for label in shown:
        scores = result.per_class[label]
        rows.append([shortened(label), *(percent(x) for x in scores[:3]), f"{scores.support:,}"])
    if len(shown) == len(result.per_class):
        return aligned(rows)
    return f"The {len(shown)} of {len(result.per_class):,} with the most mistakes:\n{aligned(rows)}"


def _confusion(result: Evaluation) -> str:
    if not (confusions := result.confusions()):
        return ""
    if len(result.per_class) <= _MATRIX_CLASSES:
        names = list(map(shortened, result.labels))
        counts = ([f"{count:,}" for count in row] for row in result.confusion_matrix.tolist())
        rows = [[name, *row] for name, row in zip(names, counts, strict=True)]
        matrix = aligned([["given \\ predicted", *names], *rows])
        if matrix.index("\n") <= _MATRIX_WIDTH:
            return matrix
    rows = [[shortened(a), shortened(b), f"{count:,}"] for a, b, count in confusions[:_CONFUSIONS]]
    return "Commonest mistakes:\n" + aligned([["given", "predicted", "documents"], *rows], left=2)
