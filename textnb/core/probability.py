"""From scores to probabilities, and how well they rank."""

import numpy as np

from textnb.core.csr import Array

# NumPy reduces a short last axis row by row, ten times slower than it sweeps whole columns.
_FEW_CLASSES = 24


def log_probabilities(scores: Array, multilabel: bool = False) -> Array:
    """Normalise (documents, classes) scores: across classes, or each tag's log-odds alone."""
    if multilabel:
        independent: Array = np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))
        return independent
    if scores.shape[1] <= _FEW_CLASSES:
        scores = np.asfortranarray(scores)
    # Long documents score below -745, where exp() gives zero for every class.
    shifted: Array = scores - np.maximum.reduce(scores, axis=1, keepdims=True)
    shifted -= np.log(np.add.reduce(np.exp(shifted), axis=1, keepdims=True))
    return shifted


def likeliest(scores: Array, count: int, multilabel: bool) -> tuple[Array, Array]:
    """Return each document's best classes, as (documents, count), and their probabilities."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :count]
    return best, np.exp(np.take_along_axis(log_probabilities(scores, multilabel), best, axis=1))


def roc_auc(positive: Array, negative: Array) -> float | None:
    """Return the chance that a positive scores above a negative; a tie counts half."""
    if not (len(positive) and len(negative)):
        return None
    positive, negative = np.sort(positive), np.sort(negative)
    beaten = negative.searchsorted(positive, "left") + negative.searchsorted(positive, "right")
    return float(beaten.mean() / (2 * len(negative)))
