"""The base of the text, mail and table classifiers: sources of evidence under one blend."""

import warnings
from abc import abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from typing import Any, Self

import numpy as np

from textnb.blend.model import Model
from textnb.blend.scope import lead
from textnb.blend.sources import Sources
from textnb.blend.thresholds import (
    held_out_confidence,
    threshold_reaching,
)
from textnb.core.classifier import CUTOFFS, Classifier, Scored
from textnb.core.csr import Array
from textnb.core.estimator import check_number, check_whole
from textnb.core.explanation import Contribution, Explanation, explained, summed_terms
from textnb.core.labels import Label, class_shares, log_shares, positions
from textnb.core.relabelling import Relabelling
from textnb.core.source import Evidence
from textnb.io.errors import Option, OptionError
from textnb.io.modelfile import Stored
from textnb.naive_bayes.tally import Tally

_REPEATS = (
    "many training texts repeat, so the threshold holds only if as many inputs will be known "
    "ones; on texts never seen the model is {:.0%} right. If the copies are an accident, "
    "train without them"
)


class BlendedClassifier(Classifier):
    _model: Model | None = None

    @abstractmethod
    def _restore_sources(self, stored: Stored, classes: int) -> Sources: ...

    @abstractmethod
    def _check_settings(self, model: Model | None = None) -> None:
        """Refuse bad settings, and those that are not what the model was trained under."""

    @abstractmethod
    def check_trained(self) -> None:
        """Refuse what `fit` would have, in a model that was put together from parts."""

    def merge(self, other: Self) -> Self:
        """Add what another model with the same settings has learned; it is left unchanged."""
        self._check_mergeable(other)
        if not (theirs := other._model):
            return self
        if not self._model:
            self._check_update(theirs.tally)
        merged = self._model.merged(theirs, self._check_update) if self._model else deepcopy(theirs)
        self.trained_on = self.trained_on or other.trained_on
        unset = (k for k, ours in self.get_params().items() if k in CUTOFFS and ours is None)
        self.set_params(**{name: getattr(other, name) for name in unset})
        return self._adopt(merged)

    def top_terms(self, label: Label, n: int = 10) -> list[Contribution]:
        """Return the terms that most set a class apart, best first.

        A term's weight is what it adds to the class's log-odds, times how much more of the
        class's records than of the others hold it.
        """
        place, count = int(positions([label], self._fitted_classes())[0]), check_whole("n", n, 1)
        scorers = self._fitted().scorers.values()
        found = summed_terms(term for scorer in scorers for term in scorer.top_terms(place, count))
        return sorted(found, key=lambda term: (-term.contribution, term.term))[:count]

    def threshold_for(self, accuracy: float, X: Any = None, y: Any = None) -> float:
        """Return the lowest `threshold` whose sure answers are this accurate.

        They are judged on `X` and `y`, which the model must not have learned, or else held out.
        """
        model, accuracy = self._fitted(), check_number("accuracy", accuracy, 0, 1)
        if (X is None) != (y is None):
            raise ValueError("give both the inputs and their labels, or neither")
        if X is not None:
            blocks = [block[1:] for block in self.scored_blocks(X)]
            right = self._right([one.label for _, verdicts in blocks for one in verdicts], y)
            if not right.any():
                raise ValueError(f"no answer is right; give labels such as {self._classes[0]!r}")
            return threshold_reaching(accuracy, np.concatenate([b[0] for b in blocks]), right)
        if not (blend := model.blend) or not (outcomes := model.outcomes):
            cause = "this model has no held-out answers that speak for it"
        elif self._changes_answers:
            cause = "priors or tag cutoffs are set, and the held-out answers were given without"
        else:
            if (both := model.history.two_accuracies) and both[0] < accuracy:
                warnings.warn(_REPEATS.format(both[0]), stacklevel=2)
            confidence = held_out_confidence(outcomes, blend.least_known_share, model.scope)
            return threshold_reaching(accuracy, confidence, outcomes.right, outcomes.weight)
        remedy = Option("give threshold_for X and y", "pick a --threshold from `textnb eval`")
        raise OptionError(f"{cause}; ", remedy, ", with labelled data that it has not learned")

    @property
    def _changes_answers(self) -> bool:
        """Whether a setting makes the answers differ from those that were held out."""
        return self.priors is not None

    @property
    def multilabel_(self) -> bool:
        return self._model is not None and self._model.tally.multilabel

    @property
    def class_count_(self) -> Array:
        """The records of each of `classes_`, or the sum of their weights."""
        return self._fitted().tally.class_counts.copy()

    @property
    def held_out_accuracy_(self) -> float | None:
        """The default model's accuracy on the held-out scores of records never seen."""
        return self._fitted().accuracy

    @property
    def accuracy_with_repeats_(self) -> float | None:
        """If many of the texts repeat, the held-out accuracy on texts like them."""
        both = self.held_out_accuracy_ is not None and self._fitted().history.two_accuracies
        return both[1] if both else None

    @property
    def _classes(self) -> list[Label]:
        return self._model.tally.classes if self._model else []

    def _fitted(self) -> Model:
        if self._model is None or not self._model.tally.classes:
            raise self._not_fitted()
        return self._model

    def _adopt(self, model: Model | None) -> Self:
        self._model = model if model and model.tally.total else None
        return self

    def _relabel(self, change: Relabelling) -> None:
        self._model = self._fitted().relabelled(change)

    def _with_model(self, model: Model) -> Self:
        return self._from_state(vars(self) | {"_model": model})

    def _check_update(self, tally: Tally[Any]) -> None:
        """Refuse an update that is prepared and not yet committed."""

    def _log_prior(self) -> Array:
        model = self._fitted()
        if self.priors is None:
            return model.prior_scores
        return log_shares(class_shares(self.priors, model.tally.classes, model.tally.class_counts))

    def _base(self) -> Array:
        """Return what evidence is added to."""
        return self._log_prior()

    def _with_prior(self, evidence: Evidence) -> tuple[Array, Array]:
        """Return the scores, and which had evidence; the others get the prior alone."""
        scores, informed = evidence.scores, evidence.coverage > 0
        scores += self._base()
        if not self._fitted().tuning:  # Without smoothing, evidence can rule out every class.
            informed &= (
                np.maximum.reduce(scores, axis=1) > -np.inf if scores.min() == -np.inf else True
            )
        if np.count_nonzero(informed) < len(scores):
            scores[~informed] = self._log_prior()
        return scores, informed

    def _score(self, encoded: Mapping[str, Any], records: int) -> Scored:
        model = self._fitted()
        evidence = model.evidence(encoded, records)
        scores, informed = self._with_prior(evidence)
        if blend := model.blend:
            informed &= evidence.known_share >= blend.least_known_share
        return Scored(scores, informed, partial(self._ceiling, scores, evidence))

    def _ceiling(self, scores: Array, about: Evidence) -> Array | float:
        if not (scope := self._fitted().scope):
            return 1.0
        prior = self._log_prior()
        if self.priors is not None:  # They may rule classes out.
            scores, prior = scores.compress(prior > -np.inf, axis=1), prior[prior > -np.inf]
        evidence = np.subtract(scores, prior, order="C")
        best, mean = np.maximum.reduce(evidence, 1), np.add.reduce(evidence, 1) / len(prior)
        return scope.ceiling(lead(best, mean, about.known_share, about.length))

    def _explain(
        self,
        values: Mapping[str, Any],
        encoded: Mapping[str, Any],
        label: Label | None,
        against: Label | None,
        text: str = "",
    ) -> Explanation:
        model = self._fitted()
        evidence = model.evidence(encoded, 1)
        scores, informed = self._with_prior(evidence)
        return explained(
            model.tally.classes,
            model.tally.multilabel,
            scores[0],
            self._base() if informed[0] else self._log_prior(),
            lambda direction: model.reasons(values, evidence, direction).unless(not informed[0]),
            label,
            against,
            text,
        )

    def _store(self) -> Stored:
        self._check_settings(self._model)
        self._check_update(self._fitted().tally)
        return self._fitted().stored()

    def _restore(self, stored: Stored) -> None:
        model = Model.restored(stored, self._restore_sources)
        self._check_settings(model)
        self._check_update(model.tally)
        self._model = model

    def __copy__(self) -> Self:
        # Updates change the counts in place, so two classifiers cannot share them.
        return self._from_state(vars(self) | {"_model": deepcopy(self._model)})

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._from_state(deepcopy(vars(self), memo))

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        """Return a classifier with these attributes, which unlike a pickle keep its sample."""
        classifier = object.__new__(cls)
        vars(classifier).update(state)
        return classifier

    def __getstate__(self) -> dict[str, Any]:
        # As in a file: no sample, no forgotten words, and no trace of the records' order.
        return vars(self) | {"_model": self._model and self._model.stored()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._model = state["_model"] and Model.restored(state["_model"], self._restore_sources)
