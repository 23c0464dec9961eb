"""From scores to decisions: which tags to give, and when to be unsure."""

import math

import numpy as np

from textnb.blend.history import Outcomes
from textnb.blend.scope import Scope
from textnb.core.csr import Array
from textnb.core.probability import log_probabilities
from textnb.core.tradeoff import trade_off

# Pseudo-counts that shrink each tag's F1 toward the micro-F1, and that toward a typical one.
_TAG_SHRINKAGE, _OVERALL_SHRINKAGE, _TYPICAL_F1 = 5, 100, 0.8
_LOWEST_CUTOFF = 0.1
# A record is unfamiliar if fewer of its tokens are known than in all but this share of held-out
# ones. With few of those, the limit is lowered as if this many more had had no known token.
_UNFAMILIAR_SHARE, _FAMILIARITY_SHRINKAGE = 0.003, 200
# The outcomes say nothing of a model if they lack classes with more than this share of it.
_MOST_UNJUDGED = 0.1
# Fewer answers than this may all be right by chance, so they vouch for no threshold.
_FEWEST_ANSWERS = 20


def tag_cutoffs(tag_counts: Array, prior: Array) -> Array:
    """Return the log-odds from which to give each tag.

    With calibrated probabilities, F1 is highest at a threshold of half that F1 (Lipton et al.
    2014). Under even odds, a tag also needs the evidence in its favour.
    """
    hits, sizes = tag_counts.T
    overall = (hits.sum() + _OVERALL_SHRINKAGE * _TYPICAL_F1) / (sizes.sum() + _OVERALL_SHRINKAGE)
    f1 = (hits + _TAG_SHRINKAGE * overall) / (sizes + _TAG_SHRINKAGE)
    threshold = np.clip(f1 / 2, _LOWEST_CUTOFF, 0.5)
    cutoffs: Array = np.clip(prior + 1e-9, np.log(threshold / (1 - threshold)), 0)
    return cutoffs


def chosen_tags(scores: Array, cutoffs: Array, fallbacks: Array | bool) -> tuple[Array, Array]:
    """Mark the tags to give, and the records that get their best only for want of a better.

    `fallbacks` marks the tags that may be given so.
    """
    given: Array = scores >= cutoffs
    best = scores.argmax(axis=1)
    forced: Array = ~given.any(axis=1) & np.take(fallbacks, best, mode="clip")
    given[forced, best[forced]] = True
    return given, forced


def weakest_tag(scores: Array, given: Array) -> Array:
    """Return the log-odds of each answer. "No tag" is as sure as the likeliest one's absence."""
    weakest = np.where(given, scores, np.inf).min(axis=1)
    log_odds: Array = np.where(weakest < np.inf, weakest, -scores.max(axis=1))
    return log_odds


def least_known_share(outcomes: Outcomes) -> float:
    if not (weight := float(outcomes.weight.sum())):
        return 0.0
    lowest = float(outcomes.quantile(outcomes.known_share, _UNFAMILIAR_SHARE))
    return lowest * weight / (weight + _FAMILIARITY_SHRINKAGE)


def typical(outcomes: Outcomes, class_counts: Array, multilabel: bool) -> Outcomes | None:
    """Return the outcomes weighted to the model's mix of classes, if they can speak for it."""
    if not len(outcomes.weight):
        return None
    if multilabel:
        return outcomes
    judged = np.bincount(outcomes.label, outcomes.weight, len(class_counts))
    shares = class_counts / class_counts.sum()
    # A sample may lack a class by chance only if it would have held very few of it.
    if shares[(judged == 0) & (shares * len(outcomes.weight) > 3)].sum() > _MOST_UNJUDGED:
        return None
    factors = (shares * judged.sum() + 1) / (judged + 1)
    return outcomes._replace(weight=outcomes.weight * factors.take(outcomes.label))


def held_out_confidence(outcomes: Outcomes, least_known: float, scope: Scope | None) -> Array:
    """Return what a threshold would have been compared with."""
    chances = np.exp(log_probabilities(outcomes.log_odds, multilabel=True))
    chances = np.minimum(chances, scope.ceiling(outcomes.lead) if scope else 1)
    return np.where(outcomes.known_share >= least_known, chances, -np.inf)


def threshold_reaching(
    accuracy: float, confidence: Array, right: Array, weight: Array | None = None
) -> float:
    """Return the lowest threshold whose answers are this accurate; zero if all of them are."""
    curve = trade_off(confidence, right, weight)
    if not len(curve.threshold):
        raise ValueError("the model is unsure of every input; give some like those it learned")
    # One outcome may stand for many copies of a text.
    answers = len(right) if weight is None else max(len(right), weight.sum())
    few = curve.answered < min(_FEWEST_ANSWERS / answers, curve.answered[-1])
    curve.accuracy[few] = -1
    if (place := curve.reaching(accuracy)) is not None:
        return float(curve.threshold[place]) if place < len(few) - 1 else 0.0
    best = math.floor(curve.accuracy.max() * 1000) / 1000
    raise ValueError(
        f"no threshold reaches an accuracy of {accuracy:g}; the best is {best:g}, "
        f"with {curve.answered[curve.reaching(best)]:.1%} answered"
    )
