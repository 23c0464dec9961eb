"""Scoring the sample as if it had not been learned, by subtracting it a fold at a time."""

from typing import NamedTuple

import numpy as np

from textnb.blend.folds import sample_folds
from textnb.blend.sample import Sample
from textnb.blend.sources import Layout, Sources, pooled
from textnb.core.csr import Array
from textnb.core.source import Evidence
from textnb.core.targets import Targets
from textnb.naive_bayes.tally import Tally, prior_scores

# The largest classes get offsets. For the others the class-size correction does as well, but a
# rare tag needs its own.
_CLASSES_WITH_OFFSETS, _TAGS_WITH_OFFSETS = 20, 128
# A record keeps the scores of those, of its own classes, and of this many likeliest others.
_CANDIDATES = 12
_TYPICALITY_POWER = 4
# The repeats of a text with this many tokens count for half, and of longer ones for ever less.
# Those are recognised anyway and often copied by accident, and tuning for them harms new texts.
_SHORT_TEXT = 8
# The log prior of a class that cannot be the answer.
IMPOSSIBLE = -60.0


class Scores(NamedTuple):
    """Some records' held-out scores, for candidate classes. The fields are as in `HeldOut`."""

    parts: Array
    classes: Array  # (records, candidates); -1 stands for all the classes that are not listed
    truth: Array
    prior: Array  # of the model
    base: Array  # of the records that the sample was drawn from
    learnable: Array  # whether any record of the true class was left
    mean_parts: Array  # (records, parts), over all the classes
    coverage: Array
    length: Array
    known_share: Array
    weights: Array  # about one on average
    # (records, 2): their weights among texts never seen, and among texts like these
    views: Array


def held_out_scores(
    tally: Tally[Sources], sample: Sample, scale: float, layout: Layout, coefficients: Array
) -> Scores | None:
    """Score a compacted sample. Rough `coefficients` will do: they only choose the candidates.

    The parts are multiplied by `scale`, as they will be when the model predicts.
    """
    if not sample.batches:
        return None
    (records,), sources = sample.batches, tally.statistic.by_name
    groups = None
    for name, source in sources.items():
        if (copies := source.near_copies(records.encoded[name])) is not None:
            groups = copies
    base, typicality = _sampling_prior(tally, sample, records.targets)
    records, folds, weights = sample_folds(records, groups, tally.class_counts)
    targets = records.targets
    most_labels, chances = int(targets.rows().lengths.max()), sample.chances(records)
    weights = weights / tally.unit / chances[:, None] * chances.mean() * typicality
    encoded = tally.statistic.completed(records.encoded, records.keys)
    streams = [
        source.held_out(encoded[name], targets, folds, tally.unit)
        for name, source in sources.items()
    ]
    blocks = []
    for fold, *evidence in zip(folds, *streams, strict=True):
        own = targets.take(fold)
        truth, summed = own.indicators(), _summed(evidence, layout)
        summed.scores[:] *= scale
        emptied = own.class_counts() >= tally.class_counts * (1 - 1e-8)
        chosen = candidates(tally, summed.scores, truth, base, coefficients, most_labels)
        about = (np.broadcast_to(field, len(fold)) for field in summed[1:])
        learnable = tally.multilabel | ~(truth & emptied).any(axis=1)
        as_new, as_repeat, _ = weights[fold].T
        counted = as_new + as_repeat / (1 + (summed.length / _SHORT_TEXT) ** 4)
        means = np.einsum("dcp->dp", summed.scores) / len(tally.classes)
        blocks.append((*chosen, learnable, means, *about, counted, weights[fold, ::2]))
    return Scores(*map(np.concatenate, zip(*blocks, strict=True)))


def _sampling_prior(tally: Tally[Sources], sample: Sample, targets: Targets) -> tuple[Array, float]:
    """Return the log prior to fit under, and how much the sample counts.

    The records of one process may have another mix of classes than the model. Fitting under
    their own mix keeps that out of the offsets (King and Zeng 2001, prior correction).
    """
    offered = np.maximum(sample.class_counts, targets.class_counts())
    total = max(sample.total, targets.row_weights().sum()) if tally.multilabel else offered.sum()
    base = np.maximum(prior_scores(offered, total, tally.multilabel), IMPOSSIBLE)
    shares = tally.class_counts / tally.class_counts.sum()
    overlap = float(np.minimum(offered / max(offered.sum(), 1e-300), shares).sum())
    if tally.multilabel:
        # Texts chosen by one tag are no fair negatives for another, and no prior mends that.
        return base, overlap**_TYPICALITY_POWER
    if np.count_nonzero(offered) == 1:
        # Under its own mix one class shows nothing. At even odds it can stand in for the others.
        return np.zeros(len(base)), overlap
    return base, 1.0


def with_offsets(tally: Tally[Sources]) -> Array:
    count = _TAGS_WITH_OFFSETS if tally.multilabel else _CLASSES_WITH_OFFSETS
    return np.sort(np.argsort(-tally.class_counts, kind="stable")[:count])


def _summed(evidence: list[Evidence], layout: Layout) -> Evidence:
    parts = evidence[0].scores
    if len(evidence) > 1:
        parts = np.zeros((*parts.shape[:2], len(layout.names)), np.float32)
        for slot, own in zip(layout.slots.values(), evidence, strict=True):
            parts[:, :, slot] += own.scores
    return pooled(parts.astype(np.float32, copy=False), evidence)


def candidates(
    tally: Tally[Sources],
    parts: Array,
    truth: Array,
    base: Array,
    coefficients: Array,
    most_labels: int,
) -> tuple[Array, ...]:
    """Keep each record's own and likeliest classes, and one more that stands for all the others.

    That one scores the log of the others' summed odds, to first order in the coefficients.
    """
    first, prior = with_offsets(tally), np.maximum(tally.prior_scores(), IMPOSSIBLE)
    width = len(first) + _CANDIDATES + most_labels
    if len(prior) <= width + 1:
        order = np.append(first, np.setdiff1d(np.arange(len(prior)), first, assume_unique=True))
        if len(first) < len(prior):
            parts, truth = parts[:, order], truth[:, order]
        classes = np.broadcast_to(order, truth.shape)
        return parts, classes, truth, prior[classes], base[classes]
    coefficients = coefficients.astype(np.float32)
    evidence = np.einsum("dcp,p->dc", parts, coefficients)
    scores = evidence + prior
    ranks = np.where(truth, -np.inf, -scores)
    ranks[:, first] = np.inf
    classes = np.argpartition(ranks, width - len(first), axis=1)[:, : width - len(first)]
    classes = np.column_stack([np.tile(first, (len(parts), 1)), classes])
    rows = np.arange(len(parts))[:, None]
    scores[rows, classes] = -np.inf
    top = scores.max(axis=1)
    shares = np.exp(np.maximum(scores - top[:, None], IMPOSSIBLE))
    mass = shares.sum(axis=1)
    shares /= mass[:, None]
    rest = (shares.astype(np.float32)[:, None, :] @ parts)[:, 0]
    rest_prior = top + np.log(mass) - np.einsum("dp,p->d", rest, coefficients)
    rest_base = rest_prior + np.log(np.einsum("dc,c->d", shares, np.exp(base - prior)))
    return (
        np.concatenate([parts[rows, classes], rest[:, None]], axis=1),
        np.column_stack([classes, np.full(len(parts), -1)]),
        np.column_stack([truth[rows, classes], np.zeros(len(parts), bool)]),
        np.column_stack([prior[classes], rest_prior]),
        np.column_stack([base[classes], rest_base]),
    )
