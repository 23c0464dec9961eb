"""Dealing the sample into folds, each of which is then subtracted and scored."""

from typing import NamedTuple

import numpy as np

from textnb.blend.sample import Records
from textnb.core.csr import Array

_MOST_FOLDS = 10
# A handful of records is too few to tune on, and not worth many folds.
_RECORDS_FOR_EACH_FOLD = 6
# Copies of a record are held out together, so that none vouches for another. But a record with
# more copies than both of these is simply a common one, which new inputs will repeat.
_MOST_COPIES, _MOST_SHARE = 4, 0.01
# From this share, repeats are part of the task, as with bank payees. Public sets of messages and
# questions have up to 15%.
_MANY_REPEATS = 0.2


class Folds(NamedTuple):
    records: Records  # with the weights to subtract
    rows: list[Array]  # of each fold
    weights: Array  # (records, 3): as a text never seen, as a repeat, and among texts like these


def many_repeat(distinct: float, total: float) -> bool:
    return total - distinct >= _MANY_REPEATS * total


def deal(groups: Array, strata: Array, order: Array, count: int) -> Array:
    """Deal whole groups into folds, one stratum after another; return each record's fold.

    A group is named by one of its records, whose stratum and place in `order` it takes.
    """
    leaders = (groups == np.arange(len(groups))).nonzero()[0]
    dealt = np.empty(len(groups), np.intp)
    dealt[leaders[np.lexsort((order[leaders], strata[leaders]))]] = np.arange(len(leaders)) % count
    return dealt.take(groups)


def sample_folds(records: Records, groups: Array | None, class_counts: Array) -> Folds:
    """Return the folds. `groups` has each record's first near copy, if the records are texts.

    Classes are dealt evenly: holding out one record at a time would make weak evidence point away
    from its label, and the fit would exploit that.
    """
    count = _fold_count(records, class_counts)
    if groups is None:
        groups = np.arange(records.size)
    elif many_repeat(len(np.unique(groups)), records.copies.sum()):
        return _firsts_and_repeats(records, groups, count)
    most = max(_MOST_COPIES, _MOST_SHARE * records.copies.sum())
    common = np.bincount(groups, records.copies).take(groups) > most
    if common.any():
        pieces = np.where(common, np.minimum(records.copies, count), 1)
        rows = np.arange(records.size).repeat(pieces)
        firsts = pieces.cumsum() - pieces
        groups = np.where(common.take(rows), np.arange(len(rows)), firsts.take(groups.take(rows)))
        shared = records.targets._replace(weights=records.targets.row_weights() / pieces)
        records = records._replace(targets=shared, copies=records.copies / pieces).take(rows)
    folds = _rows(deal(groups, records.strata, records.keys, count))
    return Folds(records, folds, np.outer(records.targets.row_weights(), [1, 0, 1]))


def _firsts_and_repeats(records: Records, groups: Array, count: int) -> Folds:
    """Score a text with n copies once as new, without any, and n - 1 times with the others known.

    That is how its copies arrived. Without the repeats, the blend would learn that knowing a text
    is worth nothing; without the firsts, that every text is known.
    """
    copies, weights = (
        np.bincount(groups, records.copies).take(groups),
        records.targets.row_weights(),
    )
    again = np.flatnonzero(copies > 1)
    firsts = deal(groups, records.strata, records.keys, count)
    # Near copies are neighbours in this order, so they fall in different folds.
    order = groups.take(again)
    repeats = deal(np.arange(len(again)), records.strata.take(again), order, _MOST_FOLDS)
    both = records.take(np.append(np.arange(records.size), again))
    subtracted = np.append(weights, (weights / records.copies).take(again))
    # Among texts like these, one that has come more than once is known by now.
    as_new = np.column_stack([1 / copies, 0 * copies, copies <= 1])
    as_known = np.column_stack([0 * copies, 1 - 1 / copies, copies > 1]).take(again, axis=0)
    return Folds(
        both._replace(targets=both.targets._replace(weights=subtracted)),
        _rows(np.append(firsts, firsts.max() + 1 + repeats)),
        np.vstack([as_new, as_known]) * both.targets.row_weights()[:, None],
    )


def _rows(dealt: Array) -> list[Array]:
    return [(dealt == fold).nonzero()[0] for fold in range(dealt.max() + 1)]


def _fold_count(records: Records, class_counts: Array) -> int:
    """Return enough folds that none takes much more than a tenth of a typical class."""
    held = records.targets.class_counts()
    share = (held**2 / np.maximum(class_counts, 1e-300)).sum() / max(held.sum(), 1e-300)
    worthwhile = 2 + int(records.copies.sum()) // _RECORDS_FOR_EACH_FOLD
    return max(min(round(_MOST_FOLDS * min(share, 1)), worthwhile), 1)
