"""The probabilities of spam at which a filter's verdict changes."""

import math
from typing import NamedTuple

import numpy as np

from textnb.blend.history import Outcomes
from textnb.core.csr import Array

# The share of held-out ham that may score as spam, and of held-out spam that may score as ham.
_LOST_HAM, _MISSED_SPAM = 1 / 500, 1 / 100
_ENOUGH = 50
# The rest are log-odds. However well the past was told apart, the cutoffs are no bolder than these,
_SURE_SPAM, _SURE_HAM = math.log(0.98 / 0.02), math.log(0.1 / 0.9)
_MARGIN = 12.0
# and a few messages learned under the wrong class cannot push them past this.
_FURTHEST = math.log(9999)


class Cutoffs(NamedTuple):
    """Probabilities of spam: up to `ham` a message is ham, and from `spam` on it is spam."""

    ham: float
    spam: float


def spam_probability(log_odds: Array) -> Array:
    probability: Array = np.exp(-np.logaddexp(0, -log_odds))
    return probability


def cautious_cutoffs(outcomes: Outcomes, class_counts: Array) -> Cutoffs:
    """Choose cutoffs from each class's held-out log-odds; ham is class 0 and spam class 1."""
    ham, spam = (outcomes.take(outcomes.label == label) for label in (0, 1))
    hams, spams = np.maximum(class_counts, 1)
    highest, lowest = -_low_end(ham, _LOST_HAM), _low_end(spam, _MISSED_SPAM)
    # A new ham outscores n others one time in n + 1, so a few cannot vouch for any cutoff. Markov's
    # inequality can: at most 1 ham in k has a likelihood ratio of k, if scores are calibrated.
    if (_effective_size(ham.weight) + 1) * _LOST_HAM < 1:
        highest = max(highest, math.log(spams / hams / _LOST_HAM))
    margin = _MARGIN / min(hams, spams)  # With few messages of either class, a score is rough.
    highest = max(_SURE_SPAM + margin, min(highest, _FURTHEST))
    lowest = min(_SURE_HAM - margin / 2, max(lowest, -_FURTHEST))
    return Cutoffs(*spam_probability(np.array([lowest, highest])).tolist())


def _low_end(own: Outcomes, share: float) -> float:
    """Return the log-odds of their own class that this share of the outcomes fall under."""
    if len(own.weight) < _ENOUGH:
        return math.inf
    return float(own.quantile(np.where(own.right, own.log_odds, -own.log_odds), share))


def _effective_size(weights: Array) -> float:
    """Kish's: the copies of a message, which share one outcome, are not independent."""
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0
