"""Giving a model the soft counts of a pool, starting from its labelled texts."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from textnb.blend.copies import copy_groups
from textnb.blend.model import Model
from textnb.blend.sample import Records, Sample
from textnb.blend.sources import Sources
from textnb.blend.tuning import Tuning
from textnb.blend.weightings import GROUPS
from textnb.core.csr import Array, Rows
from textnb.core.threads import in_threads
from textnb.io.batch import listing
from textnb.io.errors import Option, OptionError, option
from textnb.text.chunks import chunks
from textnb.text.learning import text_source
from textnb.text.terms import TermFinder
from textnb.text.unlabelled.em import soft_counts, unit_rows
from textnb.text.unlabelled.keywords import EvidenceOf, are_keywords, with_modest_blend
from textnb.text.unlabelled.pool import sampled
from textnb.text.unlabelled.source import (
    UNLABELLED,
    Labelled,
    PoolWeighting,
    SoftSource,
    in_half_precision,
)
from textnb.text.vocabulary import Vocabulary

_FOLDS = 5
# By group of terms: the factor on its IDF, and the fewest texts that must hold one of its terms.
# None is kept from a single text, whose row the soft counts would give away.
_GROUPS = {"word": (1.0, 2), "prefix": (0.7, 2), "ngram": (0.6, 3)}
_FACTORS, _LEAST_TEXTS = zip(*(_GROUPS.get(group, (0.0, np.inf)) for group in GROUPS), strict=True)
_WEIGHTING = PoolWeighting(_FACTORS, smoothing=0.3, default=1.5, spread=1.0)
# Probabilities and soft counts are dense, so with many classes fewer texts and terms are kept.
_MOST_TEXTS, _MOST_PROBABILITIES = 100_000, 10_000_000
_MOST_TERMS, _MOST_COUNTS = 100_000, 1_200_000


def soft_source(model: Model) -> SoftSource | None:
    source = model.sources.get(UNLABELLED)
    assert source is None or isinstance(source, SoftSource)
    return source


def with_pool(model: Model, pool: Any, max_terms: int | None, evidence: EvidenceOf) -> Model:
    """Return a model with this pool's soft counts in place of any that the given one has."""
    sample, text, classes = _whole_sample(model), text_source(model), model.tally.classes
    (records,) = sample.batches
    texts = sampled(pool, min(_MOST_TEXTS, _MOST_PROBABILITIES // len(classes)))
    most_terms = min(_MOST_TERMS, _MOST_COUNTS // len(classes), max_terms or _MOST_TERMS)
    source, documents = _indexed(texts, text.finder, most_terms)
    labelled = source.derived(records.encoded, records.keys, model.sources)
    _check_overlap(labelled, records)

    weights = records.targets.row_weights() / model.tally.unit / sample.chances(records)
    counts = _tables(source, documents, labelled, records.targets.indicators() * weights[:, None])
    sources = Sources({**model.sources, UNLABELLED: replace(source, counts=counts)})
    model = replace(model, tally=replace(model.tally, statistic=sources), tuning=Tuning(sample))
    if are_keywords(labelled.documents, documents, len(classes)):
        return with_modest_blend(model, texts, evidence)
    return model


def with_fewer_soft_terms(model: Model, most: int | None) -> Model:
    """Return the model with at most that many terms in its soft counts."""
    if most is None or not (source := soft_source(model)) or source.size <= most:
        return model
    return model.with_sources(Sources({**model.sources, UNLABELLED: source.keeping(most)}))


def _whole_sample(model: Model) -> Sample:
    """Return a sample of all the labelled texts, or refuse a model that cannot take a pool."""
    if not model.tuning:
        raise OptionError(
            "unlabelled text is weighed by the blend, which a textbook model lacks; choose ",
            option("model", "auto"),
            ", or leave out ",
            option("unlabelled"),
        )
    if model.tally.multilabel:
        raise OptionError(
            "unlabelled text needs one label for each text, not lists of tags; leave out ",
            option("unlabelled"),
            ", or train a model of two classes for each tag",
        )
    sample = model.tuning.sample.among(model.tally.classes)
    if not np.isclose(sample.total, model.tally.total):
        raise OptionError(
            "unlabelled text is learned from the labelled texts, which this model no longer has; "
            "give both to ",
            Option("fit", "`textnb train`"),
        )
    return sample.compacted(model.sources, model.tally.statistic.part_count)


def _indexed(texts: list[str], finder: TermFinder, most_terms: int) -> tuple[SoftSource, Rows]:
    """Return a source that has the pool's terms but no counts yet, and the pool's documents."""
    if not texts:
        remedy = Option("give some, and note that a generator is read only once", "check the file")
        raise OptionError("there are no unlabelled texts; ", remedy)
    seen = Vocabulary()
    scans = in_threads(finder.scan, chunks(texts), busy=True)
    documents = Rows.stack([finder.documents(scan, seen, learn=True).terms for scan in scans])
    # Near copies would make a class of their own, and pass one text's terms off as common ones.
    documents = documents.take(np.unique(copy_groups(documents)))
    frequencies = np.bincount(documents.indices, minlength=len(seen))
    support = frequencies / np.take(_LEAST_TEXTS, seen.groups(np.arange(len(seen))))
    terms = (support >= 1).nonzero()[0]
    if not len(terms):
        raise ValueError(
            "no word occurs in two different unlabelled texts; give hundreds of texts or more, "
            "and check the text column"
        )
    terms = terms[np.argsort(-support[terms], kind="stable")[:most_terms]]
    stored, order = seen.stored(terms)
    numbers = np.zeros(len(seen), np.int32)
    numbers[order] = np.where(kept := np.isin(order, terms), np.arange(len(order)), 0)
    documents = documents._replace(indices=numbers.take(documents.indices))
    source = SoftSource(
        finder,
        _WEIGHTING,
        Vocabulary.restored(stored),
        documents.height,
        frequencies[order] * kept,
        np.zeros((_FOLDS + 1, len(order), 0), np.float16),
    )
    return source, documents.where(documents.indices)


def _check_overlap(labelled: Labelled, records: Records) -> None:
    classes = records.targets.classes
    shared = np.bincount(records.targets.codes, labelled.documents.lengths, len(classes))
    if not shared.any():
        raise ValueError(
            "the labelled texts share no word with the unlabelled ones; "
            "give examples or keywords in the words that the unlabelled texts use"
        )
    if lacking := [classes[place] for place in np.flatnonzero(shared == 0)]:
        warnings.warn(
            f"the labelled texts of {listing(lacking)} share no word with the unlabelled ones; "
            "add examples or keywords that do",
            stacklevel=4,
        )


def _tables(source: SoftSource, documents: Rows, labelled: Labelled, members: Array) -> Array:
    """Return the soft counts without each fold's labels, and then with all.

    `members` is (labelled texts, classes), with each text's weight in its class.
    """
    idf = source.idf.astype(np.float32)
    pool, examples = (unit_rows(d, idf).matrix(len(idf)) for d in (documents, labelled.documents))

    def table(fold: int) -> Array:
        left = members * (labelled.folds != fold)[:, None]
        sizes = left.sum(axis=0)
        counts = np.zeros((len(idf), len(sizes)), np.float16)
        if (present := sizes > 0).any():
            shares = (sizes[present] + 1) / (sizes[present] + 1).sum()
            sums, smoothing = examples.T @ left[:, present], source.weighting.smoothing
            counts[:, present] = in_half_precision(soft_counts(pool, sums, shares, smoothing))
        return counts

    return np.stack(list(in_threads(table, range(_FOLDS + 1))))
