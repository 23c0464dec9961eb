"""Dealing labelled documents into stratified folds that keep copies together."""

from typing import Any

import numpy as np

from textnb.blend.copies import copy_groups
from textnb.blend.folds import deal
from textnb.core.coding import coded
from textnb.core.csr import Array, Rows
from textnb.core.labels import one_column
from textnb.core.targets import check_one_label_each
from textnb.core.threads import in_threads
from textnb.io.batch import is_missing
from textnb.text.chunks import chunks
from textnb.text.terms import TermFinder
from textnb.text.tokenizer import Tokenizer
from textnb.text.vocabulary import Vocabulary


def text_groups(texts: list[str], tokenizer: Tokenizer | None) -> Array:
    """Return, for each text, the first of its near copies."""
    finder, vocabulary = TermFinder.checked(tokenizer, 2, binary=True), Vocabulary()
    # MinHash only makes a match likely; this makes it certain for exact copies.
    distinct, codes = coded(texts)
    scans = in_threads(finder.scan, chunks(distinct))
    documents = Rows.stack([finder.documents(scan, vocabulary, learn=True).terms for scan in scans])
    # Texts without a token give nothing away about each other, and may be most of a column.
    has_terms = documents.lengths[codes] > 0
    return np.where(has_terms, _firsts(copy_groups(documents)[codes]), np.arange(len(texts)))


def named_groups(names: Any, documents: int) -> Array:
    """Return, for each document, the first that has the same name. One with none stands alone."""
    distinct, codes = coded(list(one_column(names, "groups")))
    check_one_label_each(documents, len(codes), per="group")
    is_nameless = np.array([is_missing(name) or name == "" for name in distinct], bool)
    return np.where(is_nameless[codes], np.arange(documents), _firsts(codes))


def design_effect(right: Array, groups: Array) -> float:
    """Return how many times the accuracy's variance is that of independent documents (Kish)."""
    sizes, errors = np.bincount(groups), right - right.mean()
    if not errors.any():  # With nothing to measure it on, assume that groups fare alike throughout.
        return float(sizes @ sizes / len(groups))
    count = np.count_nonzero(sizes)
    between = (np.bincount(groups, errors) ** 2).sum() * count / (count - 1)
    return max(float(between / (errors @ errors) * (len(groups) - 1) / len(groups)), 1.0)


def _firsts(codes: Array) -> Array:
    _, firsts, places = np.unique(codes, return_index=True, return_inverse=True)
    return firsts[places]


def strata(members: Rows) -> Array:
    """Return each document's class or its rarest tag, by rank of rarity; -1 if it has no tag."""
    ranks = np.bincount(members.indices).argsort(kind="stable").argsort()
    rarest = np.full(members.height, -1)
    tagged = members.lengths > 0
    rarest[tagged] = np.minimum.reduceat(ranks[members.indices], members.indptr[:-1][tagged])
    return rarest


def assign_folds(members: Rows, groups: Array, folds: int, seed: int) -> Array:
    """Return each document's fold. With fewer groups than `folds`, each group is a fold."""
    sizes = np.bincount(groups, minlength=len(groups))
    # Dealing the largest groups first spreads them evenly.
    order = np.random.default_rng(seed).random(len(groups)) - sizes
    return deal(groups, strata(members), order, folds)
