"""The soft counts of a pool of unlabelled texts, as a source of evidence.

The pool is gone when the blend is next fitted, so the source keeps one more table for each fold,
made without that fold's labels. A text's fold follows from its content. So any labelled text,
learned before or after, has a table that never saw its label, and nothing is kept about it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.blend.sample import priorities_of
from textnb.blend.weightings import GROUPS
from textnb.core.csr import Array, Rows, segment_sums
from textnb.core.explanation import Contribution, Reasons
from textnb.core.labels import regrouped
from textnb.core.probability import log_probabilities
from textnb.core.relabelling import Relabelling
from textnb.core.source import Evidence, Parts, Scorer, Source
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored, expect, narrowed
from textnb.naive_bayes.scorer import round_to_grid
from textnb.text.explaining import best_terms, occurrences, spread_over_words
from textnb.text.learning import TEXT
from textnb.text.source import coverage
from textnb.text.terms import Scanned, TermFinder
from textnb.text.unlabelled.em import log_ratios
from textnb.text.vocabulary import GAPPED, START, Vocabulary

UNLABELLED = "unlabelled"  # the source's name in a model
_LARGEST_COUNT = float(np.finfo(np.float16).max)


class PoolWeighting(NamedTuple):
    """How soft counts become scores. A model file holds it."""

    groups: tuple[float, ...]  # a factor on the IDF of each of `GROUPS`
    smoothing: float
    default: float  # the blend's coefficient before any text is held out
    spread: float

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        numbers = (stored.number(name, 1e-3, 1e3) for name in cls._fields[1:])
        return cls(stored.numbers("groups", len(GROUPS), 0, 1e3), *numbers)


class Labelled(NamedTuple):
    """Labelled texts, as the soft counts see them."""

    documents: Rows
    folds: Array

    def take(self, rows: Array) -> "Labelled":
        return Labelled(self.documents.take(rows), self.folds.take(rows))


@dataclass(frozen=True)
class SoftSource(Source):
    """It never changes in place, and learning or forgetting labelled texts leaves it alone."""

    finder: TermFinder
    weighting: PoolWeighting
    vocabulary: Vocabulary
    texts: int
    frequencies: Array  # (terms,): the texts of the pool that hold each
    counts: Array  # (folds + 1, terms, classes), float16; the last table had all the labels

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.frequencies))

    @cached_property
    def idf(self) -> Array:
        terms = self.frequencies.nonzero()[0]
        idf = np.zeros(len(self.frequencies))
        idf[terms] = np.log((self.texts + 1) / self.frequencies.take(terms))
        idf[terms] *= np.take(self.weighting.groups, self.vocabulary.groups(terms))
        return idf

    @cached_property
    def totals(self) -> Array:
        """(classes,), and zero for a class that came after the pool."""
        totals: Array = self.counts[-1].sum(axis=0, dtype=float)
        return totals

    @cached_property
    def weights(self) -> Array:
        return self._weights_of(self.counts[-1])

    def documents(self, scanned: Scanned) -> Rows:
        return self._counted_only(self.finder.documents(scanned, self.vocabulary).terms)

    def norms(self, documents: Rows) -> Array:
        squares = segment_sums(self.idf.take(documents.indices) ** 2, documents.indptr)
        norms: Array = np.sqrt(np.where(squares, squares, 1))
        return norms

    def scores(self, documents: Rows, weights: Array) -> Array:
        """Return (documents, classes). A class without soft counts scores as the whole pool."""
        scores: Array = documents.times(weights) / self.norms(documents)[:, None]
        if 0 < np.count_nonzero(counted := self.totals > 0) < len(counted):
            scale = self.weighting.default
            logs = scores[:, counted] * scale + np.log(self.totals[counted] / self.totals.sum())
            scores[:, ~counted] = (logs - log_probabilities(logs))[:, :1] / scale
        return scores

    def keeping(self, count: int | None) -> Self:
        """Return a copy with at most that many terms, the commonest, numbered as in a file."""
        order = self.vocabulary.stored(self.frequencies.nonzero()[0])[1]
        terms = order[np.argsort(-self.frequencies[order], kind="stable")][: self.size][:count]
        stored, order = self.vocabulary.stored(terms)
        places = np.where(np.isin(order, terms), order, 0)
        return replace(
            self,
            vocabulary=Vocabulary.restored(stored),
            frequencies=self.frequencies.take(places),
            counts=self.counts.take(places, axis=1),
        )

    def plus(self, other: Self, sign: int) -> Self:
        ours, theirs = ((*s.weighting[:2], len(s.counts)) for s in (self, other))
        if ours != theirs:
            raise ValueError(
                "cannot merge models that weigh unlabelled text differently, as those of two "
                "releases can; train both anew"
            )
        vocabulary = Vocabulary()
        numbers = [
            vocabulary.absorb(side.vocabulary, side.frequencies.nonzero()[0])
            for side in (self, other)
        ]
        frequencies = np.zeros(len(vocabulary), np.int64)
        counts = np.zeros((len(self.counts), len(vocabulary), len(self.totals)), np.float32)
        for side, places in zip((self, other), numbers, strict=True):
            frequencies[places] += side.frequencies
            counts[:, places] += side.counts
        weighting = max(self.weighting, other.weighting)
        texts = self.texts + other.texts
        summed = type(self)(
            self.finder, weighting, vocabulary, texts, frequencies, in_half_precision(counts)
        )
        return summed.keeping(None)

    def regrouped(self, origins: Array) -> Self:
        return replace(self, counts=np.ascontiguousarray(regrouped(self.counts.T, origins).T))

    def relabelled(self, change: Relabelling) -> Self:
        counts = change.summed(self.counts.T.astype(np.float32)).T
        return replace(self, counts=in_half_precision(np.ascontiguousarray(counts)))

    def occupied(self) -> Array:
        # A class leaves with its last labelled text, and takes its soft counts along.
        return np.zeros(self.counts.shape[2], bool)

    def parts(self, unit: float) -> Parts:
        _, _, default, spread = self.weighting
        return Parts(np.array([default]), np.array([spread]), np.array([False]))

    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        assert coefficients is not None
        return SoftScorer(self, float(coefficients[0]))

    def missing(self, records: int) -> Array:
        return np.zeros(records, bool)

    def derived(
        self, encoded: Mapping[str, Any], keys: Array, sources: Mapping[str, Any]
    ) -> Labelled:
        """Renumber texts that the labelled counts have learned, and find the fold of each."""
        documents, origin = encoded[TEXT], sources[TEXT].vocabulary
        numbers = self.vocabulary.absorb(origin, documents.used(), learn=False)
        rows = self._counted_only(documents.renumbered(numbers).terms).sorted(len(self.vocabulary))
        # Near copies tend to share a priority, and so are held out together.
        return Labelled(rows, priorities_of(keys) % (len(self.counts) - 1))

    def for_scoring(self, encoded: Labelled) -> Rows:
        return encoded.documents

    def held_out(
        self, encoded: Labelled, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        documents, own_folds = encoded
        scores = np.zeros((documents.height, len(self.totals)))
        for fold in np.unique(own_folds):
            rows = (own_folds == fold).nonzero()[0]
            scores[rows] = self.scores(documents.take(rows), self._weights_of(self.counts[fold]))
        return (Evidence(scores[f, :, None], coverage(documents.lengths[f])) for f in folds)

    def stored(self) -> Stored:
        stored = Stored(
            {"texts": self.texts, "weighting": self.weighting._asdict()},
            {"frequencies": narrowed(self.frequencies), "counts": self.counts},
        )
        stored.nest("vocabulary", self.vocabulary.stored(np.arange(len(self.vocabulary)))[0])
        return stored

    @classmethod
    def restored(cls, stored: Stored, classes: int, finder: TermFinder) -> Self:
        vocabulary, texts = Vocabulary.restored(stored.part("vocabulary")), stored.whole("texts", 1)
        frequencies = stored.array("frequencies", "u", len(vocabulary), high=texts).astype(np.int64)
        counts = stored.array(
            "counts", "f", None, len(vocabulary), classes, low=0, high=_LARGEST_COUNT
        )
        expect(finder.binary and len(counts) > 2, "soft counts")
        expect(not frequencies[: START + 1].any(), "soft counts")
        expect(not counts[:, frequencies == 0].any(), "soft counts")
        weighting = PoolWeighting.restored(stored.part("weighting"))
        return cls(finder, weighting, vocabulary, texts, frequencies, counts.astype(np.float16))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _counted_only(self, documents: Rows) -> Rows:
        return documents.where(self.idf.take(documents.indices))

    def _weights_of(self, table: Array) -> Array:
        """Return what each term adds to each class's score, before dividing by the norm."""
        counts, weights = table.astype(float), np.zeros(table.shape)
        totals = counts.sum(axis=0)
        if (counted := totals > 0).any():
            ratios = log_ratios(counts[:, counted], totals[counted], self.weighting.smoothing)
            weights[:, counted] = ratios * self.idf[:, None]
        round_to_grid(weights)
        return weights


@dataclass(frozen=True)
class SoftScorer(Scorer):
    source: SoftSource
    coefficient: float

    def __call__(self, encoded: Rows) -> Evidence:
        scores = self.source.scores(encoded, self.source.weights)
        return Evidence(scores * self.coefficient, coverage(encoded.lengths))

    def reasons(self, value: str, direction: Array) -> Reasons:
        source = self.source
        scanned = source.finder.scan([value])
        document = source.documents(scanned)
        if not (self.coefficient and len(document.indices)):
            return Reasons([], 0.0)
        # A document lists its distinct terms in rising order.
        values = source.weights[document.indices] @ direction
        values *= self.coefficient / source.norms(document)
        baseline = float(self(document).scores[0] @ direction - values.sum())
        found = occurrences(source.finder, source.vocabulary, source.idf.take, scanned)
        words = spread_over_words(source.finder, value, scanned, found, values)
        return words._replace(baseline=baseline)

    def top_terms(self, place: int, count: int) -> list[Contribution]:
        source = self.source
        own, whole = source.totals[place], source.totals.sum()
        if not 0 < own < whole:
            return []
        counts = source.counts[-1].astype(float)
        # How much larger each term's entry is in the class's average row than in the others'.
        excess = counts[:, place] / own - (counts.sum(axis=1) - counts[:, place]) / (whole - own)
        excess *= whole / source.texts
        terms = ((excess > 0) & (source.idf > 0) & (source.vocabulary.forms < GAPPED)).nonzero()[0]
        classes = np.count_nonzero(source.totals)
        leads = source.weights[terms, place] / source.idf[terms] * classes / (classes - 1)
        return best_terms(source.vocabulary, terms, self.coefficient * leads * excess[terms], count)


def in_half_precision(counts: Array) -> Array:
    """Soft counts are rough estimates, and they fill most of a file."""
    return np.minimum(counts, _LARGEST_COUNT).astype(np.float16)
