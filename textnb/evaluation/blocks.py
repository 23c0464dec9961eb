"""Comparing one block of scores with its labels."""

from typing import NamedTuple

import numpy as np

from textnb.core.csr import Array, Rows
from textnb.core.probability import log_probabilities

# An impossible label costs this much, as in scikit-learn, so that the mean stays finite.
_MOST_LOSS = -np.log(np.finfo(float).eps)


class BlockMetrics(NamedTuple):
    """An entry for each document, but for `hits`, which has one for each label."""

    given: Rows
    predicted: Rows
    hits: Array  # the predicted labels that were right
    right: Array
    top_probability: Array
    top_right: Array
    losses: Array  # of the documents that have one
    given_log_probability: Array
    predicted_log_probability: Array
    log_odds: Array | None = None  # of the second class, if there are two


def block_metrics(scores: Array, truth: Rows, predicted: Rows, multilabel: bool) -> BlockMetrics:
    """The labels are places among the model's classes, followed by unseen labels."""
    return (_of_tags if multilabel else _of_classes)(scores, truth, predicted)


def _of_classes(scores: Array, truth: Rows, predicted: Rows) -> BlockMetrics:
    rows, best, logs = np.arange(len(scores)), predicted.indices, log_probabilities(scores)
    known, right = truth.indices < scores.shape[1], best == truth.indices
    given = np.where(known, logs[rows, truth.indices * known], -np.inf)
    top = logs[rows, best]
    return BlockMetrics(
        given=truth,
        predicted=predicted,
        hits=best[right],
        right=right,
        top_probability=np.exp(top),
        top_right=right,
        losses=np.minimum(-given[known], _MOST_LOSS),
        given_log_probability=given,
        predicted_log_probability=top,
        log_odds=scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else None,
    )


def _of_tags(scores: Array, truth: Rows, predicted: Rows) -> BlockMetrics:
    known = truth.where(truth.indices < scores.shape[1])
    wanted, chosen = np.zeros((2, *scores.shape), bool)
    wanted[known.owners(), known.indices] = True
    chosen[predicted.owners(), predicted.indices] = True
    possible = known.lengths == truth.lengths
    given = log_probabilities(np.where(wanted, scores, -scores), multilabel=True)
    best = np.arange(len(scores)), scores.argmax(axis=1)
    answered = log_probabilities(np.where(chosen, scores, -scores), multilabel=True)
    return BlockMetrics(
        given=truth,
        predicted=predicted,
        hits=(wanted & chosen).nonzero()[1],
        right=possible & (wanted == chosen).all(axis=1),
        top_probability=np.exp(log_probabilities(scores[best], multilabel=True)),
        top_right=wanted[best],
        losses=np.minimum(-given, _MOST_LOSS).mean(axis=1),
        given_log_probability=np.where(possible, given.sum(axis=1), -np.inf),
        predicted_log_probability=answered.sum(axis=1),
    )
