"""Turning a sample of held-out scores into the blend's coefficients, offsets and cutoffs."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from textnb.io.modelfile import Stored, expect
from textnb.models.counts import Margins
from textnb.models.labels import Label
from textnb.models.rows import Array
from textnb.models.sample import Sample, moved
from textnb.models.tuning import Blend, HeldOut, tune
from textnb.models.weightings import Recipe

P = dict(pull=1e4, opull=1.0, tpull=1e3, topull=0.1, q=2, fewest=100, gate=5, cut=0)
_UNSCORED = -60.0


class Calibration(NamedTuple):
    coefficients: Array  # (parts,)
    offsets: Array  # (classes,)
    cutoffs: Array  # (classes,): with tags, the log-odds from which each is given
    shortest: float  # documents with fewer known terms than this were rare in the sample
    accuracy: float | None  # on the sample

    @classmethod
    def untuned(cls, recipe: Recipe, classes: int) -> Self:
        return cls(recipe.untuned(classes), np.zeros(classes), np.zeros(classes), 1.0, None)

    def moved(self, old: list[Label], new: list[Label]) -> "Calibration":
        offsets, cutoffs = moved(self.offsets, old, new), moved(self.cutoffs, old, new)
        return self._replace(offsets=offsets, cutoffs=cutoffs)

    def stored(self) -> Stored:
        arrays = {name: getattr(self, name) for name in self._fields[:3]}
        return Stored({"shortest": self.shortest, "accuracy": self.accuracy}, arrays)

    @classmethod
    def restored(cls, stored: Stored, recipe: Recipe, classes: int) -> Self:
        def numbers(name: str, size: int) -> Array:
            return stored.array(name, "f", size, low=-1e9, high=1e9)

        shortest, accuracy = stored.header["shortest"], stored.header["accuracy"]
        expect(1 <= shortest < 1e12 and (accuracy is None or 0 <= accuracy <= 1), "blend")
        return cls(
            numbers("coefficients", len(recipe.parts)),
            numbers("offsets", classes),
            numbers("cutoffs", classes),
            shortest,
            accuracy,
        )


def fade(known: Array, shortest: float) -> Array:
    """Return how much of the offsets applies. They were not fitted on much shorter texts."""
    share: Array = np.minimum(known / shortest, 1)
    return share


def prior_scores(margins: Margins, multilabel: bool) -> Array:
    """Return the log of each class's share of the documents; with tags, the log-odds."""
    documents = margins.by_class.documents
    others = np.maximum(margins.documents - documents, 1e-9) if multilabel else margins.documents
    scores: Array = np.log(documents / others)
    return scores


def held_out(sample: Sample, margins: Margins, multilabel: bool, shortest: float) -> HeldOut:
    """Return the sample ready for fitting, weighted to the mix of classes that the counts have."""
    truth = sample.truth & sample.scored
    weights = np.ones(sample.size)
    if not multilabel:
        usable = truth.any(axis=1) & (np.count_nonzero(sample.scored, axis=1) > 1)
        classes = truth.argmax(axis=1)
        sampled = np.maximum(np.bincount(classes, usable), 1)
        weights = usable * margins.by_class.documents[classes] / sampled[classes]
        weights *= usable.sum() / max(weights.sum(), 1)
    return HeldOut(
        np.ascontiguousarray(sample.parts.transpose(1, 0, 2), np.float32),
        np.where(sample.scored, prior_scores(margins, multilabel), _UNSCORED),
        truth,
        weights,
        fade(sample.known, shortest),
        multilabel,
    )


def calibrated(sample: Sample, margins: Margins, recipe: Recipe) -> Calibration:
    multilabel = recipe.multilabel
    untuned = Calibration.untuned(recipe, len(margins.by_class.documents))
    if not sample.size:
        return untuned
    shortest = max(float(np.sort(sample.known)[sample.size * P["q"] // 100]), 1)
    held = held_out(sample, margins, multilabel, shortest)
    if not held.weights.any():
        return untuned
    blend = _fitted(held, Blend(untuned.coefficients, untuned.offsets))
    scores = held.scores(blend)
    cutoffs = _cutoffs(scores, held.truth) if multilabel else untuned.cutoffs
    if multilabel:
        right = (chosen_tags(scores, cutoffs) == sample.truth).all(axis=1)
    else:
        right = sample.truth[np.arange(sample.size), scores.argmax(axis=1)]
    return Calibration(*blend, cutoffs, shortest, float(right.mean()))


def chosen_tags(scores: Array, cutoffs: Array | float) -> Array:
    given: Array = scores >= cutoffs
    given[np.arange(len(scores)), scores.argmax(axis=1)] = True
    return given


def _fitted(held: HeldOut, untuned: Blend) -> Blend:
    count = np.count_nonzero(held.weights)
    if count < P["fewest"]:
        return untuned
    whole = np.einsum("p,pdc->dc", untuned.coefficients.astype(np.float32), held.parts)
    if _signal(whole, held) < P["gate"]:
        # Free coefficients would find patterns in noise; only the confidence is set.
        scale = tune(replace(held, parts=whole[None]), np.ones(1), 3, 1e9).coefficients[0]
        return untuned._replace(coefficients=untuned.coefficients * max(scale, 0.05))
    # The untuned blend is one more part, so its scale can move freely while its proportions
    # are held to.
    stiffness = P["tpull"] if held.multilabel else P["pull"]
    pulls = stiffness / count * (held.parts.var(axis=(1, 2)) + 1e-3)
    centre = np.append(np.zeros(len(pulls)), 1)
    held = replace(held, parts=np.concatenate([held.parts, whole[None]]))
    offset_pull = P["topull"] if held.multilabel else P["opull"]
    fitted, offsets = tune(held, centre, np.append(pulls, 30), offset_pull, signed=True)
    return Blend(fitted[:-1] + fitted[-1] * untuned.coefficients, offsets)


def _signal(scores: Array, held: HeldOut) -> float:
    """Return by how many standard deviations the scores favour the true labels over chance."""
    scores, truth = scores - scores.mean(axis=0), held.truth - held.truth.mean(axis=0)
    agreement = (scores * truth).sum(axis=1)
    return float(agreement.sum() / np.sqrt((agreement**2).sum() + 1e-12))


def _cutoffs(scores: Array, truth: Array) -> Array:
    return np.full(truth.shape[1], np.log(0.4 / 0.6))
