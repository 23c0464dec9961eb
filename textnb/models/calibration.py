"""Turning a sample of held-out scores into the blend's coefficients, offsets and cutoffs."""

from typing import NamedTuple, Self

import numpy as np

from textnb.io.modelfile import Stored, expect
from textnb.models import weightings as recipe
from textnb.models.counts import Margins
from textnb.models.labels import Label
from textnb.models.rows import Array
from textnb.models.sample import Sample, moved
from textnb.models.tuning import Blend, HeldOut, tune

_PULL = 3.0
_OFFSET_PULL = 3.0
_UNSCORED = -60.0
_SIGNED_FROM = 1000
_SIGNAL = 0.9


class Calibration(NamedTuple):
    coefficients: Array  # (groups of terms, weightings)
    offsets: Array  # (classes,)
    cutoffs: Array  # (classes,): with tags, the log-odds from which each is given
    typical: float  # the usual number of known terms in a document
    accuracy: float | None  # on the sample

    @classmethod
    def untuned(cls, multilabel: bool, classes: int) -> Self:
        return cls(recipe.untuned(multilabel), np.zeros(classes), np.zeros(classes), 1.0, None)

    def moved(self, old: list[Label], new: list[Label]) -> "Calibration":
        return self._replace(
            offsets=moved(self.offsets, old, new), cutoffs=moved(self.cutoffs, old, new)
        )

    def stored(self) -> Stored:
        arrays = {
            "coefficients": self.coefficients,
            "offsets": self.offsets,
            "cutoffs": self.cutoffs,
        }
        return Stored({"typical": self.typical, "accuracy": self.accuracy}, arrays)

    @classmethod
    def restored(cls, stored: Stored, multilabel: bool, classes: int) -> Self:
        def numbers(name: str, *shape: int) -> Array:
            return stored.array(name, "f", *shape, low=-1e9, high=1e9)

        typical, accuracy = stored.header["typical"], stored.header["accuracy"]
        expect(1 <= typical < 1e12 and (accuracy is None or 0 <= accuracy <= 1), "blend")
        coefficients = numbers("coefficients", *recipe.untuned(multilabel).shape)
        return cls(
            coefficients,
            numbers("offsets", classes),
            numbers("cutoffs", classes),
            typical,
            accuracy,
        )


def fade(known: Array, typical: float) -> Array:
    """Return how much of the offsets applies: none without evidence, all on a usual document."""
    share: Array = np.sqrt(np.minimum(known / typical, 1))
    return share


def prior_scores(margins: Margins, multilabel: bool) -> Array:
    """Return the log of each class's share of the documents; with tags, the log-odds."""
    documents = margins.by_class.documents
    others = np.maximum(margins.documents - documents, 1e-9) if multilabel else margins.documents
    scores: Array = np.log(documents / others)
    return scores


def calibrated(sample: Sample, margins: Margins, multilabel: bool) -> Calibration:
    untuned = Calibration.untuned(multilabel, len(margins.by_class.documents))
    sample = sample.take(sample.scored.sum(axis=1) >= 2 - multilabel)
    if not sample.size:
        return untuned
    truth = sample.truth & sample.scored
    weights = np.ones(sample.size)
    if not multilabel:
        classes = sample.truth.argmax(axis=1)
        weights = margins.by_class.documents[classes] / np.bincount(classes)[classes]
        weights *= sample.size / weights.sum()
    typical = max(float(np.median(sample.known)) / 2, 1)
    held = HeldOut(
        np.ascontiguousarray(sample.parts.transpose(1, 0, 2), np.float32),
        np.where(sample.scored, prior_scores(margins, multilabel), _UNSCORED),
        truth,
        weights * (multilabel | truth.any(axis=1)),
        fade(sample.known, typical),
        multilabel,
    )
    centre = untuned.coefficients.ravel()
    blend = tune(held, centre, _PULL, _OFFSET_PULL)
    if sample.size >= _SIGNED_FROM:
        guess = Blend(np.zeros(len(centre)), untuned.offsets)
        if held.assess(blend)[0] < _SIGNAL * held.assess(guess)[0]:
            blend = tune(held, centre, _PULL, _OFFSET_PULL, signed=True, start=blend)
    scores = held.scores(blend)
    if multilabel:
        right = ((scores > 0) == sample.truth).all(axis=1)
    else:
        right = sample.truth[np.arange(sample.size), scores.argmax(axis=1)]
    coefficients = blend.coefficients.reshape(untuned.coefficients.shape)
    return Calibration(
        coefficients,
        blend.offsets,
        untuned.cutoffs,
        typical,
        float(np.average(right, weights=weights)),
    )
