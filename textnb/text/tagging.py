"""Giving tags: by their cutoffs, and in the form of the matrix that a model was trained on."""

import warnings
from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np

from textnb.blend.classifier import BlendedClassifier
from textnb.blend.thresholds import chosen_tags, weakest_tag
from textnb.core.classifier import Choice
from textnb.core.csr import Array, offsets
from textnb.core.explanation import Contribution
from textnb.core.indicators import INDICATORS, described, indicator_matrix, tag_lists
from textnb.core.labels import Label, class_array, origins, regrouped, sorted_classes
from textnb.core.relabelling import Relabelling
from textnb.io.batch import listing
from textnb.io.modelfile import Stored, expect
from textnb.text.settings import checked_cutoffs


class Tagger(BlendedClassifier):
    """A model knows only the tags that it has met, in sorted order.

    scikit-learn's scorers need a column for each of the matrix's instead, in its order, even if
    a fold has no text with that tag. Tags that are learned later come after those.
    """

    tag_cutoffs: Mapping[Any, float] | None = None

    @property
    def tag_cutoffs_(self) -> dict[Label, float]:
        """The probability from which each tag is given; empty for a model without tags."""
        if not (model := self._fitted()).tally.multilabel:
            return {}
        chosen = self._probabilities(model.tag_cutoffs).tolist()
        return dict(zip(self._classes, chosen, strict=True)) | self._given_cutoffs()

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

    def relabel(self, mapping: Mapping[Any, Label | None]) -> Self:
        """Rename, join or drop classes, as if the model had been trained that way."""
        cutoffs, columns = self._given_cutoffs(), self._columns or self._file_columns
        change = Relabelling.of(mapping, self._columns or self._fitted_classes())
        super().relabel({old: new for old, new in mapping.items() if old in self._classes})
        self.tag_cutoffs = change.by_label(cutoffs) or None
        if columns:
            renamed = dict.fromkeys(mapping.get(tag, tag) for tag in columns)
            new = described([tag for tag in renamed if tag is not None])
            self.trained_on = {key: new.get(key, old) for key, old in self.trained_on.items()}
        return self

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

    @property
    def _file_columns(self) -> list[Label]:
        """The tags that the command line read from columns of 0 and 1."""
        named = (self.trained_on or {}).get("label")
        return named if isinstance(named, list) else []

    @property
    def _changes_answers(self) -> bool:
        return super()._changes_answers or bool(self._given_cutoffs())

    def _given_cutoffs(self) -> dict[Label, float]:
        cutoffs = checked_cutoffs(self.tag_cutoffs)
        # No error, since a shard or a fold may lack a rare tag, and a tag may be forgotten.
        if cutoffs and (unknown := cutoffs.keys() - (self._columns or self._classes)):
            message = f"the model has no tag {listing(sorted(unknown))}, so its cutoff is not used"
            warnings.warn(message, stacklevel=1)
        return cutoffs

    def _choose(self, scores: Array) -> Choice:
        model = self._fitted()
        if not model.tally.multilabel:
            return super()._choose(scores)
        cutoffs, fallbacks = model.tag_cutoffs, np.array([not model.tally.untagged])
        if asked := self._given_cutoffs():
            chances = np.array([asked.get(tag, np.nan) for tag in self._classes])
            with np.errstate(divide="ignore"):
                cutoffs = np.where(chances >= 0, np.log(chances / (1 - chances)), cutoffs)
            fallbacks = fallbacks & np.isnan(chances)
        given, forced = chosen_tags(scores, cutoffs, fallbacks)
        tags = class_array(model.tally.classes)[given.nonzero()[1]].tolist()
        indptr = offsets(np.count_nonzero(given, axis=1)).tolist()
        weakest = self._probabilities(weakest_tag(scores, given))
        return Choice([tags[a:b] for a, b in pairwise(indptr)], weakest, forced)

    def _settings(self) -> dict[str, Any]:
        given = checked_cutoffs(self.tag_cutoffs)
        # The keys of a JSON object would all be strings.
        return super()._settings() | {"tag_cutoffs": list(map(list, given.items())) or None}

    @classmethod
    def _arguments(cls, settings: dict[str, Any]) -> dict[str, Any]:
        cutoffs = dict(settings.get("tag_cutoffs") or ()) or None
        return super()._arguments(settings) | {"tag_cutoffs": cutoffs}

    def _labels(self, y: Any) -> Any:
        known = self._columns or self._file_columns or self._classes
        return tag_lists(y, known if self.multilabel_ else ())

    def _shown(self, scores: Array) -> Array:
        # Laplace's odds for a tag that no text had.
        return self._by_column(scores, -np.log1p(self._fitted().tally.total))

    def _by_column(self, by_class: Array, fill: float) -> Array:
        """Rearrange the last axis from the classes that were learned to `classes_`."""
        tags = self._columns
        return regrouped(by_class.T, origins(self._classes, tags), fill).T if tags else by_class
