"""The blend: coefficients for the sources' parts and offsets for the classes, and their fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from textnb.blend.fit import Fit, HeldOut, Normal, Point, bounded_step, fit
from textnb.blend.history import COVARIATES, History, Outcomes, Quadratic
from textnb.blend.holdout import IMPOSSIBLE, Scores, with_offsets
from textnb.blend.scope import lead
from textnb.blend.sources import Layout, Sources
from textnb.blend.thresholds import (
    chosen_tags,
    least_known_share,
    tag_cutoffs,
    typical,
    weakest_tag,
)
from textnb.core.csr import Array
from textnb.core.labels import regrouped
from textnb.core.probability import log_probabilities
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.tally import Tally

# The prior: besides each part's own spread, all of a source's coefficients may be off by one
# factor, and all the model's by another. These are the standard deviations of those factors.
_SOURCE_SPREAD, _OVERALL_SPREAD = 0.3, 0.2
# The prior's precision for a class's offset and slope, then for a tag's.
OFFSET_L2 = (1.0, 2.0), (0.02, 1.0)
# Offsets hold for records up to about three times shorter or longer than the typical, and are gone
# at nine times: these are the logarithms. They were not fitted on anything like those.
_LENGTHS, _SHARES = np.array([[-2.2, -1.2, 1.2, 2.2], [0, 1, 1, 0]])
# Holding a record out of a tiny class shrinks the class, which misleads the fit. With this many
# records in the average class, scores count for a quarter.
_FEW_IN_A_CLASS = 15
# Evidence keeps this share of its default, so that a telling word never counts for nothing, as it
# could where its bigrams say the same.
_LEAST_SHARE = 0.03
_CUTOFF_ROUNDS = 3


class Blend(NamedTuple):
    """score = log prior + parts @ coefficients + covariates @ offsets[class]"""

    coefficients: Array
    offsets: Array  # (classes, covariates)
    typical_length: float
    least_known_share: float  # a record with a lower share is unfamiliar
    accuracy: float | None

    def regrouped(self, origins: Array) -> Self:
        return self._replace(offsets=regrouped(self.offsets, origins))

    def offsets_for(self, coverage: Array, length: Array | float) -> Array:
        """Return (records, classes)."""
        shares, excess = _fading(coverage, length, self.typical_length)
        offsets: Array = ((self.offsets[:, :1] + self.offsets[:, 1:] * excess) * shares).T
        return offsets

    def stored(self) -> Stored:
        fields = self._asdict()
        return Stored(fields, {name: fields.pop(name) for name in self._fields[:2]})

    @classmethod
    def restored(cls, stored: Stored, layout: Layout, classes: int) -> Self:
        coefficients = stored.array("coefficients", "f", len(layout.names), low=-1e9, high=1e9)
        expect((coefficients[~layout.parts.signed] >= 0).all(), "coefficients")
        return cls(
            coefficients.astype(float),
            stored.array("offsets", "f", classes, COVARIATES, low=-1e9, high=1e9).astype(float),
            stored.number("typical_length"),
            stored.number("least_known_share", high=1),
            None if stored.header["accuracy"] is None else stored.number("accuracy", high=1),
        )


def _fading(coverage: Array, length: Array | float, typical_length: float) -> tuple[Array, Array]:
    """Return how much of the offsets applies, and the log of each length against the typical.

    They fade with the evidence, so that none means the prior.
    """
    excess = np.log((length + 1) / (typical_length + 1))
    return coverage * np.interp(excess, _LENGTHS, _SHARES), excess


def calibrated(
    tally: Tally[Sources], held_out: Callable[[Layout, Array], Scores | None], earlier: History
) -> tuple[Blend, History]:
    """Fit the blend to held-out scores, given rough coefficients, and to `earlier` ones."""
    layout = tally.statistic.layout(tally.unit)
    history = earlier.faded(tally.classes, tally.class_counts, layout.names)
    prior = _prior(layout, history, tally.multilabel)
    point = _likeliest(prior, _lowest(layout))
    has_choice = layout.names and len(tally.classes) >= 2 - tally.multilabel
    if has_choice and (scores := held_out(layout, point.coefficients)):
        point, latest = _fitted(tally, layout, scores, history, prior, point)
        history = history.plus(latest)
    history = replace(history, outcomes=history.outcomes.rounded())
    judged = typical(history.outcomes, tally.class_counts, tally.multilabel)
    accuracy = judged and float(np.average(judged.right, weights=judged.weight))
    if judged and (both := history.two_accuracies):
        accuracy = both[0]
    return Blend(
        *point, history.typical_length, least_known_share(history.outcomes), accuracy
    ), history


def scaled_defaults(tally: Tally[Sources], factor: float) -> History:
    """Return a history that multiplies the default coefficients, until the counts move on."""
    layout = tally.statistic.layout(tally.unit)
    history = History.empty().faded(tally.classes, tally.class_counts, layout.names)
    precision = _prior(layout, history, tally.multilabel).precision.coefficients
    shift = (factor - 1) * precision @ layout.parts.default
    return replace(history, coefficients=history.coefficients._replace(shift=shift))


def _prior(layout: Layout, history: History, multilabel: bool) -> Normal:
    """Return what is believed before the sample is scored: the defaults, and the history."""
    default, spread, _ = layout.parts
    covariance = np.diag(spread**2) + _OVERALL_SPREAD**2 * np.outer(default, default)
    for slot in layout.distinct_slots:
        covariance[slot, slot] += _SOURCE_SPREAD**2 * np.outer(default[slot], default[slot])
    precision = np.linalg.inv(covariance) + history.coefficients.precision
    l2 = OFFSET_L2[multilabel] + history.offsets.precision
    mean = default + np.linalg.solve(precision, history.coefficients.shift)
    return Normal(Point(mean, history.offsets.shift / l2), Point(precision, l2))


def _lowest(layout: Layout) -> Array:
    return np.where(layout.parts.signed, -np.inf, _LEAST_SHARE * layout.parts.default)


def _likeliest(prior: Normal, floor: Array) -> Point:
    mean, precision = prior.mean.coefficients, prior.precision.coefficients
    if (mean >= floor).all():
        return prior.mean
    start = np.maximum(mean, floor)
    step = bounded_step(precision @ (start - mean), precision, floor - start)
    return prior.mean._replace(coefficients=start + step)


def _fitted(
    tally: Tally[Sources],
    layout: Layout,
    scores: Scores,
    history: History,
    prior: Normal,
    start: Point,
) -> tuple[Point, History]:
    """Return the fit, and what this sample alone has shown."""
    has_slopes = history.offsets.precision[:, 1].any()
    typical_length = history.typical_length if has_slopes else float(np.median(scores.length))
    shares, excess = _fading(scores.coverage, scores.length, typical_length)
    held = HeldOut(
        scores.parts,
        with_offsets(tally),
        scores.base,
        scores.truth,
        scores.weights,
        np.column_stack([shares, shares * excess]),
        tally.multilabel,
    )
    labels = rarest_labels(scores.truth, scores.classes, tally.class_counts)
    to_model = scores.prior - scores.base
    weights = scores.weights
    trust = (tally.records / (tally.records + _FEW_IN_A_CLASS * len(tally.classes))) ** 2
    held = replace(held, weights=weights * scores.learnable * trust)
    if not tally.multilabel and labels.min() == labels.max():
        held = _scales_only(held, start, prior, layout)
    result = fit(held, prior, _lowest(layout))

    final = result.left_out + to_model
    tag_counts = np.zeros_like(history.tag_counts)
    for _ in range(_CUTOFF_ROUNDS * tally.multilabel):
        given = answers(
            final, scores.classes, scores.truth, tally, history.tag_counts + tag_counts
        )[2]
        tag_counts = _tag_counts(given, scores, weights, len(tally.classes))
    right, log_odds, _ = answers(
        final, scores.classes, scores.truth, tally, history.tag_counts + tag_counts
    )
    best = np.where(scores.classes < 0, -np.inf, final - scores.prior).max(axis=1)
    mean = np.einsum("dp,p->d", scores.mean_parts, result.point.coefficients)
    leads = lead(best, mean, scores.known_share, scores.length)
    outcomes = Outcomes(labels, right, log_odds, leads, scores.known_share, weights)
    coefficients, offsets = _quadratics(result, layout.parts.default)
    return result.point, replace(
        history,
        coefficients=coefficients,
        offsets=offsets,
        tag_counts=tag_counts,
        outcomes=outcomes.take(weights > 1e-6),
        typical_length=typical_length,
        views=np.array([scores.views[right].sum(axis=0), scores.views.sum(axis=0)]),
    )


def _scales_only(held: HeldOut, point: Point, prior: Normal, layout: Layout) -> HeldOut:
    """Leave free only each source's scale. Records of one class would bend all else their way."""
    parts = np.zeros_like(held.parts)
    for slot in layout.distinct_slots:
        own = point.coefficients[slot]
        # Under the prior, pulling this way moves all of the source's coefficients in proportion.
        direction = prior.precision.coefficients[slot, slot] @ own
        direction /= max(own @ direction, 1e-300)
        parts[:, :, slot] = (held.parts[:, :, slot] @ own)[:, :, None] * direction
    base = held.scores(point._replace(coefficients=point.coefficients * 0))
    return replace(held, parts=parts, base=base, covariates=held.covariates * 0)


def _quadratics(result: Fit, default: Array) -> tuple[Quadratic, Quadratic]:
    (coefficients, offsets), gradient, (precision, diagonal) = result[:3]
    # In float32 the Hessian comes out a little short of symmetric and positive semi-definite.
    values, vectors = np.linalg.eigh((precision + precision.T) / 2)
    precision, diagonal = (vectors * np.maximum(values, 0)) @ vectors.T, np.maximum(diagonal, 0)
    shift = precision @ (coefficients - default) - gradient.coefficients
    return Quadratic(precision, shift), Quadratic(diagonal, diagonal * offsets - gradient.offsets)


def rarest_labels(truth: Array, classes: Array, class_counts: Array) -> Array:
    """Return each record's class, or its rarest tag; -1 if it has none among the candidates."""
    sizes = np.where(truth, class_counts.take(classes), np.inf)
    return np.where(truth.any(axis=1), classes[np.arange(len(sizes)), sizes.argmin(axis=1)], -1)


def answers(
    scores: Array, classes: Array, truth: Array, tally: Tally[Sources], tag_counts: Array
) -> tuple[Array, Array, Array]:
    """Return whether each answer is right, its log-odds, and the candidates that it gives."""
    listed = np.where(classes < 0, IMPOSSIBLE + scores.min(), scores)
    if tally.multilabel:
        cutoffs = tag_cutoffs(tag_counts, tally.prior_scores()).take(classes)
        given, _ = chosen_tags(listed, cutoffs, not tally.untagged)
        return (given == truth).all(axis=1), weakest_tag(listed, given), given
    given = listed.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
    others = np.where(given, -np.inf, scores)
    # The log of the others' summed odds is their best score less its log share among them.
    rest = others.max(axis=1) - log_probabilities(others).max(axis=1)
    return (given & truth).any(axis=1), scores[given] - rest, given


def _tag_counts(given: Array, scores: Scores, weights: Array, tags: int) -> Array:
    hits, sizes = 2.0 * (given & scores.truth), given + scores.truth.astype(float)
    places = scores.classes.ravel() + 1
    sums = (np.bincount(places, (n * weights[:, None]).ravel(), tags + 1) for n in (hits, sizes))
    return np.column_stack(list(sums))[1:]
