"""Answering in the form of the indicator matrix that a model was trained on."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from textnb.blend.classifier import BlendedClassifier
from textnb.core.csr import Array
from textnb.core.explanation import Contribution
from textnb.core.indicators import INDICATORS, indicator_matrix, tag_lists
from textnb.core.labels import Label, class_array, origins, regrouped, sorted_classes
from textnb.io.modelfile import Stored, expect


class Tagger(BlendedClassifier):
    """A model knows only the tags that it has met, in sorted order.

    scikit-learn's scorers need a column for each of the matrix's instead, in its order, even if
    a fold has no text with that tag. Tags that are learned later come after those.
    """

    @property
    def classes_(self) -> Array:
        return class_array(self._columns or self._fitted_classes())

    @property
    def class_count_(self) -> Array:
        """The records of each of `classes_`, or the sum of their weights."""
        return self._by_column(super().class_count_, 0)

    def predict(self, X: Any) -> Array | list[list[Label]]:
        """Return the likeliest class of each input; with tags, lists or a matrix, as in `fit`."""
        answers: Any = super().predict(X)
        return indicator_matrix(answers, tags) if (tags := self._columns) else answers

    @property
    def decision_function(self) -> Callable[[Any], Array]:
        """Each tag's log-odds. With two tags, scorers would drop a column of `predict_proba`."""
        if not self._columns:
            raise AttributeError("decision_function needs a model trained on a 0/1 matrix")

        def decision_function(X: Any) -> Array:  # Scorers go by the name.
            return self.predict_joint_log_proba(X)

        return decision_function

    def top_terms(self, label: Label, n: int = 10) -> list[Contribution]:
        is_unmet = label in self._columns and label not in self._classes
        return [] if is_unmet else super().top_terms(label, n)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        model = super().from_stored(stored)
        tags = (model.trained_on or {}).get(INDICATORS, [])
        expect(isinstance(tags, list) and len(sorted_classes(tags)) == len(tags), "tags")
        return model

    @property
    def _columns(self) -> list[Label]:
        """The tag of each column; none unless the model was trained on a matrix."""
        given = self.multilabel_ and (self.trained_on or {}).get(INDICATORS)
        return list(dict.fromkeys([*given, *self._classes])) if given else []

    def _labels(self, y: Any) -> Any:
        named = (self.trained_on or {}).get("label")
        known = self._columns or (named if isinstance(named, list) else self._classes)
        return tag_lists(y, known if self.multilabel_ else ())

    def _shown(self, scores: Array) -> Array:
        # Laplace's odds for a tag that no text had.
        return self._by_column(scores, -np.log1p(self._fitted().tally.total))

    def _by_column(self, by_class: Array, fill: float) -> Array:
        """Rearrange the last axis from the classes that were learned to `classes_`."""
        tags = self._columns
        return regrouped(by_class.T, origins(self._classes, tags), fill).T if tags else by_class
