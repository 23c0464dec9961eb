"""What every classifier does with its scores, and how it is saved."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from itertools import repeat
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.estimator import Estimator, check_number, check_whole
from textnb.core.labels import (
    Label,
    Priors,
    check_kind_of_labels,
    class_array,
    class_shares,
    log_shares,
    one_column,
    plain_priors,
    restored_priors,
)
from textnb.core.probability import likeliest, log_probabilities
from textnb.core.relabelling import Relabelling
from textnb.core.targets import check_one_label_each
from textnb.io import modelfile
from textnb.io.modelfile import Stored

# Settings that are chosen after training, and only turn probabilities into verdicts.
CUTOFFS = ("threshold", "tag_cutoffs")


class Scored(NamedTuple):
    """Scores of a block of documents or rows."""

    scores: Array  # (documents, classes); at least one class of each document is finite
    informed: Array  # (documents,); False where there was nothing familiar to go on
    # Gives each document's highest confidence, whatever its probability. Only a threshold needs it.
    ceiling: Callable[[], Array | float] = lambda: 1.0


class Prediction(NamedTuple):
    """One verdict. With tags, `label` is a list and `probability` is that of its weakest tag."""

    label: Any
    probability: float
    unsure: bool


class Choice(NamedTuple):
    """The answers to a block of scores."""

    labels: list[Any]
    probabilities: Array
    forced: Array | bool = False  # a tag was given only for want of a better one


class ScoredBlock(NamedTuple):
    """What a model makes of some consecutive inputs."""

    scores: Array  # (inputs, classes): log-probabilities up to a constant; with tags, log-odds
    confidence: Array  # the highest `threshold` at which each is sure; -inf if it never is
    verdicts: list[Prediction]  # as `classify_many` gives them


class Classifier(Estimator, ABC):
    # What the methods take as `X`.
    input_kind: ClassVar[Literal["array", "text", "table", "mail"]] = "array"
    priors: Priors = None
    threshold: float | None = None
    # The columns of the file that the model was trained on, as plain data. Saved with it.
    trained_on: Any = None

    @property
    @abstractmethod
    def _classes(self) -> list[Label]:
        """The sorted classes: none before fitting."""

    @abstractmethod
    def _scored(self, X: Any) -> Iterator[Scored]:
        """Score the input block by block, so that many classes do not exhaust memory."""

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """Add what another model with the same settings has learned; it is left unchanged."""

    @abstractmethod
    def _relabel(self, change: Relabelling) -> None:
        """Change what has been learned, or raise and change nothing."""

    @abstractmethod
    def _store(self) -> Stored:
        """Return what has been learned."""

    @abstractmethod
    def _restore(self, stored: Stored) -> None:
        """Take on what `_store` returned, checking all of it."""

    @property
    def classes_(self) -> Array:
        return class_array(self._fitted_classes())

    @property
    @abstractmethod
    def class_count_(self) -> Array:
        """The records of each of `classes_`, or the sum of their weights."""

    @property
    def class_prior_(self) -> Array:
        return class_shares(self.priors, self._fitted_classes(), self.class_count_)

    @property
    def class_log_prior_(self) -> Array:
        return log_shares(self.class_prior_)

    @property
    def multilabel_(self) -> bool:
        """Whether the model was trained on lists of tags."""
        return False

    def predict(self, X: Any) -> Array | list[list[Label]]:
        """Return the likeliest class of each input; with tags, a list of tags for each."""
        if self.multilabel_:
            return [prediction.label for prediction in self.classify_many(X)]
        classes = self.classes_
        best = [block.scores.argmax(axis=1) for block in self._scored(X)]
        return classes[np.concatenate(best)] if best else classes[:0]

    def predict_proba(self, X: Any) -> Array:
        """Return a probability for each input and each of `classes_`."""
        return self._stacked(X, self._probabilities)

    def predict_log_proba(self, X: Any) -> Array:
        return self._stacked(X, lambda scores: log_probabilities(scores, self.multilabel_))

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return the scores before they are normalised; with tags, each tag's log-odds."""
        return self._stacked(X, lambda scores: scores)

    def classify_many(self, X: Any) -> list[Prediction]:
        """Return the label, its probability and whether it is unsure, for each input."""
        self._fitted_classes()
        return [verdict for block in self._scored(X) for verdict in self._verdicts(block)]

    def scored_blocks(self, X: Any) -> Iterator[ScoredBlock]:
        """Yield the inputs' scores a block at a time, in order, so that memory stays bounded."""
        self._fitted_classes()
        for block in self._scored(X):
            confidence = _confidence(block, self._choose(block.scores))
            yield ScoredBlock(self._shown(block.scores), confidence, list(self._verdicts(block)))

    def top_k(self, X: Any, k: int = 3) -> list[list[tuple[Label, float]]]:
        """Return each input's `k` likeliest classes or tags with their probabilities."""
        check_whole("k", k, 1)
        classes = self.classes_
        ranked: list[list[tuple[Label, float]]] = []
        for block in self._scored(X):
            best, chances = likeliest(self._shown(block.scores), k, self.multilabel_)
            ranked += map(list, map(zip, classes[best].tolist(), chances.tolist()))
        return ranked

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy; with tags, the share of inputs with exactly the right tags."""
        return float(np.average(self._right(Classifier.predict(self, X), y), weights=sample_weight))

    def relabel(self, mapping: Mapping[Any, Label | None]) -> Self:
        """Rename, join or drop classes, as if the model had been trained that way.

        relabel({"a": "new", "b": "new", "junk": None}) joins two classes and drops a third.
        """
        change = Relabelling.of(mapping, self._fitted_classes())
        if self.priors is not None:
            class_shares(self.priors, change.old, self.class_count_)
        if (priors := change.priors(self.priors)) is not None:
            class_shares(priors, change.new, change.summed(self.class_count_))
        self._relabel(change)
        self.priors = priors
        return self

    def save(self, path: modelfile.File) -> None:
        """Write to a path or a binary file object. If interrupted, a path keeps its old model."""
        modelfile.write(path, self.stored())

    def stored(self) -> Stored:
        """Return the settings and all that has been learned, as plain data."""
        self._fitted_classes()
        stored = Stored({"kind": type(self).__name__, "settings": self._settings()})
        stored.header["trained_on"] = self.trained_on
        stored.nest("learned", self._store())
        return stored

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = cls(**cls._arguments(stored.header["settings"]))
        model._restore(stored.part("learned"))
        model.trained_on = stored.header["trained_on"]
        return model

    def _settings(self) -> dict[str, Any]:
        """Return the constructor's arguments as JSON can hold them."""
        given = self.get_params().items()
        settings = {k: v.item() if isinstance(v, np.generic) else v for k, v in given}
        return settings | {"priors": plain_priors(settings["priors"])}

    @classmethod
    def _arguments(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Undo `_settings`."""
        return settings | {"priors": restored_priors(settings["priors"])}

    def _check_mergeable(self, other: object) -> None:
        if not isinstance(other, Classifier) or type(other) is not type(self):
            raise ValueError(
                f"cannot merge a {type(other).__name__} into a {type(self).__name__}; "
                "merge models of one kind"
            )
        theirs = other._settings()
        for name, ours in self._settings().items():
            if ours != theirs[name] and name not in CUTOFFS:
                raise ValueError(
                    f"cannot merge models that differ in {name}: {ours!r} and {theirs[name]!r}; "
                    "train them with the same settings"
                )

    def _fitted_classes(self) -> list[Label]:
        if not (classes := self._classes):
            raise self._not_fitted()
        return classes

    def _labels(self, y: Any) -> Any:
        """Return labels as a column, if this model takes them in another form too."""
        return y

    def _right(self, predicted: Any, y: Any) -> Array:
        """Mark the answers that match their labels."""
        if not (labels := list(one_column(self._labels(y), "labels"))):
            raise ValueError("there is nothing to score; give at least one input and its label")
        check_one_label_each(len(predicted), len(labels))
        check_kind_of_labels(labels, self.multilabel_)
        if self.multilabel_:
            return np.array([set(a) == set(b) for a, b in zip(predicted, labels, strict=True)])
        right: Array = np.asarray(predicted, object) == np.array(labels, object)
        return right

    def _shown(self, scores: Array) -> Array:
        """Return the scores with a column for each of `classes_`."""
        return scores

    def _stacked(self, X: Any, convert: Callable[[Array], Array]) -> Array:
        table = self._shown(np.empty((0, len(self._fitted_classes()))))
        blocks = [convert(self._shown(block.scores)) for block in self._scored(X)]
        return blocks[0] if len(blocks) == 1 else np.concatenate([table, *blocks])

    def _probabilities(self, scores: Array) -> Array:
        probabilities: Array = np.exp(log_probabilities(scores, self.multilabel_))
        return probabilities

    def _verdicts(self, block: Scored) -> Iterator[Prediction]:
        labels, chances, forced = choice = self._choose(block.scores)
        if self.threshold:
            unsure = _confidence(block, choice) < check_number("threshold", self.threshold, 0, 1)
        else:
            unsure = ~block.informed | forced
        # A named tuple's own constructor takes three times as long.
        verdicts = zip(labels, chances.tolist(), unsure.tolist(), strict=True)
        return map(tuple.__new__, repeat(Prediction), verdicts)

    def _choose(self, scores: Array) -> Choice:
        labels = list(map(self._classes.__getitem__, scores.argmax(axis=1).tolist()))
        return Choice(labels, np.maximum.reduce(self._probabilities(scores), axis=1))

    def __sklearn_is_fitted__(self) -> bool:
        return bool(self._classes)

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so importing textnb never loads it.
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        strings = self.input_kind in ("text", "mail")
        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(string=strings, two_d_array=not strings),
        )


def _confidence(block: Scored, choice: Choice) -> Array:
    confidence: Array = np.minimum(choice.probabilities, block.ceiling())
    confidence[~block.informed | choice.forced] = -np.inf
    return confidence
