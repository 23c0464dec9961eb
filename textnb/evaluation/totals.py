"""Running totals from which every figure of an evaluation follows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from textnb.core.classifier import Prediction, ScoredBlock
from textnb.core.csr import Array, Rows
from textnb.core.labels import Label, check_kind_of_labels
from textnb.core.probability import roc_auc
from textnb.core.targets import Targets
from textnb.core.tradeoff import trade_off
from textnb.evaluation.blocks import BlockMetrics, block_metrics
from textnb.evaluation.inputs import LabelledInputs, input_kind
from textnb.evaluation.results import Bin, ClassScores, Evaluation, Mistake, Tradeoff
from textnb.evaluation.scoring import ProbabilisticClassifier, model_scores

# Of the expected calibration error: the usual number, so that figures can be compared.
_BINS = 15
_BIN_EDGES = np.linspace(0, 1, _BINS + 1)[1:-1]
# The textbook models put most of their probabilities very near one.
_THRESHOLDS = np.array([n / 100 for n in range(100)] + [0.995] + [1 - 10**-n for n in range(3, 13)])

# A block's first row, its metrics, its verdicts, and their confidence.
_Measured = tuple[int, BlockMetrics, list[Prediction], Array]


class Answers(NamedTuple):
    verdicts: list[Prediction]
    right: Array


class RunningTotals:
    """Takes the predictions of one model, or of each fold's, whose classes may differ.

    Nothing is kept for each document but, with two classes, the one number that ROC AUC ranks.
    """

    def __init__(self, mistakes: int) -> None:
        self.documents = self.right = 0
        self._most_mistakes = mistakes
        self._multilabel = False
        self._classes: set[Label] = set()
        self._support: Counter[Label] = Counter()
        self._predicted: Counter[Label] = Counter()
        self._hits: Counter[Label] = Counter()
        self._unseen: Counter[Label] = Counter()
        self._tag_lists: Counter[frozenset[Label]] = Counter()
        self._confusion: Counter[tuple[Label, Label]] = Counter()
        self._unseen_documents = self._losses = self._sure = self._sure_right = 0
        self._loss = 0.0
        self._bins = np.zeros((3, _BINS))
        self._levels = np.zeros((2, len(_THRESHOLDS)))
        self._log_odds: defaultdict[Label, list[Array]] = defaultdict(list)
        self._mistakes: list[tuple[tuple[float, int], Mistake]] = []

    def add(self, model: ProbabilisticClassifier, data: LabelledInputs, indices: Array) -> Answers:
        """Score the inputs, which their mistakes will call by these indices."""
        classes, blocks, multilabel = model_scores(model, data)
        answers = Answers([], np.zeros(len(data.labels), bool))
        if not data.labels:
            return answers
        targets = _targets(data.labels, classes, multilabel)
        measured: Iterable[_Measured] = _measured(blocks, targets, classes)
        if not input_kind(model):
            # textnb's models check all inputs first. Another may refuse a late block.
            measured = list(measured)
        for start, metrics, verdicts, confidence in measured:
            self._multilabel = multilabel
            answers.verdicts.extend(verdicts)
            answers.right[start : start + len(verdicts)] = metrics.right
            self._count_labels(metrics, targets.classes, len(classes))
            self._count_probabilities(metrics)
            self._count_verdicts(verdicts, confidence, metrics.right)
            if metrics.log_odds is not None:
                for place, label in enumerate(classes):
                    self._log_odds[label].append(metrics.log_odds[metrics.given.indices == place])
            for rank, row in self._worst(metrics, indices[start:]):
                mistake = Mistake(
                    rank[1],
                    self._named(metrics.given, row, targets.classes),
                    self._named(metrics.predicted, row, classes),
                    float(np.exp(metrics.given_log_probability[row])),
                    float(np.exp(metrics.predicted_log_probability[row])),
                    data.input(start + row),
                )
                self._mistakes.append((rank, mistake))
            self._mistakes.sort(key=lambda entry: entry[0])
            del self._mistakes[self._most_mistakes :]
        self._classes.update(classes)
        if multilabel:
            self._tag_lists.update(map(frozenset, data.labels))
        return answers

    def _count_labels(self, metrics: BlockMetrics, labels: list[Label], known: int) -> None:
        given = metrics.given
        unseen = given.where(given.indices >= known)
        self.documents += given.height
        self.right += int(np.count_nonzero(metrics.right))
        self._unseen_documents += int(np.count_nonzero(unseen.lengths))
        for counter, places in (
            (self._support, given.indices),
            (self._predicted, metrics.predicted.indices),
            (self._hits, metrics.hits),
            (self._unseen, unseen.indices),
        ):
            for place, count in _counts(places):
                counter[labels[place]] += count
        if not self._multilabel:
            cells = given.indices.astype(np.int64) * known + metrics.predicted.indices
            for cell, count in _counts(cells):
                self._confusion[labels[cell // known], labels[cell % known]] += count

    def _count_probabilities(self, metrics: BlockMetrics) -> None:
        self._loss += float(metrics.losses.sum())
        self._losses += len(metrics.losses)
        bins = _BIN_EDGES.searchsorted(metrics.top_probability)
        summed = metrics.top_probability, metrics.top_right, None
        self._bins += [np.bincount(bins, weights, _BINS) for weights in summed]

    def _count_verdicts(self, verdicts: list[Prediction], confidence: Array, right: Array) -> None:
        informed = confidence > -np.inf
        levels = _THRESHOLDS.searchsorted(confidence[informed], "right") - 1
        self._levels += [
            np.bincount(levels, weights, len(_THRESHOLDS)) for weights in (None, right[informed])
        ]
        sure = np.array([not verdict.unsure for verdict in verdicts], bool)
        self._sure += int(np.count_nonzero(sure))
        self._sure_right += int(np.count_nonzero(sure & right))

    def _worst(self, metrics: BlockMetrics, indices: Array) -> list[tuple[tuple[float, int], int]]:
        """Return the rank and row of each mistake that is among the most confident so far."""
        rows = np.flatnonzero(~metrics.right)
        given = metrics.given_log_probability[rows]
        predicted = metrics.predicted_log_probability[rows]
        # An unseen label has no score to contradict, so it is credited with all that is left over.
        # Otherwise every example of a rare class would outrank the real errors.
        with np.errstate(divide="ignore"):
            given = np.where(given > -np.inf, given, np.log(-np.expm1(predicted)))
        keys = given - predicted, indices[rows]
        order = np.lexsort(keys[::-1])[: self._most_mistakes]
        ranks = zip(*(key[order].tolist() for key in keys), strict=True)
        ranked = list(zip(ranks, rows[order].tolist(), strict=True))
        if len(self._mistakes) < self._most_mistakes:
            return ranked
        return [(rank, row) for rank, row in ranked if rank < self._mistakes[-1][0]]

    def _named(self, rows: Rows, row: int, labels: list[Label]) -> Any:
        names = [labels[place] for place in rows.between(row, row + 1).indices]
        return names if self._multilabel else names[0]

    def result(self) -> Evaluation:
        if not self.documents:
            raise ValueError("there is nothing to evaluate; give at least one input and its label")
        per_class = {
            label: _class_scores(self._hits[label], self._support[label], self._predicted[label])
            for label in _ordered(self._support.keys() | self._predicted.keys())
        }
        places = {label: place for place, label in enumerate(per_class)}
        cells = sorted(self._confusion, key=lambda cell: (places[cell[0]], places[cell[1]]))
        overall = _class_scores(self._hits.total(), self._support.total(), self._predicted.total())
        commonest, times = self._commonest(places)
        probability, right, _ = self._bins
        return Evaluation(
            documents=self.documents,
            multilabel=self._multilabel,
            accuracy=self.right / self.documents,
            baseline=times / self.documents,
            baseline_label=commonest,
            micro_f1=overall.f1,
            macro_f1=sum(scores.f1 for scores in per_class.values()) / len(per_class),
            log_loss=self._loss / self._losses if self._losses else None,
            calibration_error=float(np.abs(probability - right).sum() / self.documents),
            roc_auc=self._roc_auc(),
            unsure=(self.documents - self._sure) / self.documents,
            sure_accuracy=self._sure_right / self._sure if self._sure else None,
            unseen_labels=dict(
                sorted(self._unseen.items(), key=lambda item: (-item[1], places[item[0]]))
            ),
            unseen_documents=self._unseen_documents,
            model_classes=_ordered(self._classes),
            per_class=per_class,
            confusion={cell: self._confusion[cell] for cell in cells},
            reliability=[Bin(p / n, r / n, int(n)) for p, r, n in self._bins.T.tolist() if n],
            tradeoffs=self._tradeoffs(),
            mistakes=[mistake for _, mistake in self._mistakes],
        )

    def _commonest(self, places: dict[Label, int]) -> tuple[Any, int]:
        if not self._multilabel:
            label = max(places, key=self._support.__getitem__)
            return label, self._support[label]
        times = max(self._tag_lists.values())
        tied = (
            sorted(map(places.__getitem__, t)) for t, n in self._tag_lists.items() if n == times
        )
        labels = list(places)
        return [labels[place] for place in min(tied)], times

    def _roc_auc(self) -> float | None:
        if len(self._classes) != 2 or len(self._log_odds) != 2:
            return None
        negative, positive = (np.concatenate(self._log_odds[c]) for c in _ordered(self._classes))
        return roc_auc(positive, negative)

    def _tradeoffs(self) -> list[Tradeoff]:
        # Each level stands for its documents, so of thresholds that leave the same ones unsure
        # only the highest is listed.
        sizes, right = self._levels
        curve = trade_off(
            np.append(_THRESHOLDS, -np.inf),
            np.append(right / np.maximum(sizes, 1), 0),
            np.append(sizes, self.documents - sizes.sum()),
        )
        columns = curve.threshold, 1 - curve.answered, curve.accuracy
        return list(map(Tradeoff, *(column[::-1].tolist() for column in columns)))


def _targets(labels: list[Any], classes: list[Label], multilabel: bool) -> Targets:
    """Encode the labels as places among a model's classes, followed by those that it lacks."""
    check_kind_of_labels(labels, multilabel)
    given, known = Targets.of_labels_or_tags(labels), set(classes)
    return given.among(classes + [label for label in given.classes if label not in known])


def _measured(
    blocks: Iterable[ScoredBlock], targets: Targets, classes: list[Label]
) -> Iterator[_Measured]:
    start, truth = 0, targets.rows()
    for scores, confidence, verdicts in blocks:
        given = truth.between(start, start + len(scores))
        predicted = Targets.of_labels_or_tags([one.label for one in verdicts]).among(classes).rows()
        metrics = block_metrics(scores, given, predicted, targets.multilabel)
        yield start, metrics, verdicts, confidence
        start += len(scores)


def _counts(places: Array) -> Iterable[tuple[int, int]]:
    distinct, counts = np.unique(places, return_counts=True)
    return zip(distinct.tolist(), counts.tolist(), strict=True)


def _ordered(labels: Iterable[Label]) -> list[Label]:
    # A model that was trained on numbers can meet strings.
    return sorted(labels, key=lambda label: (isinstance(label, str), label))


def _class_scores(hits: int, support: int, predicted: int) -> ClassScores:
    precision, recall = hits / max(predicted, 1), hits / max(support, 1)
    return ClassScores(precision, recall, 2 * hits / (support + predicted), support, predicted)
