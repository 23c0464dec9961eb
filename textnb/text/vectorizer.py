"""Texts as a SciPy sparse matrix of term counts."""

from collections.abc import Iterator
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from textnb.core.csr import Array, Rows, index_type, offsets, run_starts, segment_sums
from textnb.core.estimator import Estimator, check_flag, check_number, check_whole
from textnb.core.threads import in_threads
from textnb.text.chunks import chunks_with_progress
from textnb.text.terms import TermFinder
from textnb.text.tokenizer import Tokenizer
from textnb.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix


class Vectorizer(Estimator):
    """Counts the terms of each text. Columns are in alphabetical order.

    ngrams: the longest run of words that is a term, or (shortest, longest).
    min_df, max_df: keep terms held by this many texts (an int) or this share of them (a float).
    max_features: of those, keep the most frequent.
    binary: count a term once in a text.
    tfidf: weigh by 1 + ln((1 + texts) / (1 + texts holding the term)), rows of unit length.
    """

    def __init__(
        self,
        ngrams: int | tuple[int, int] = 1,
        min_df: float = 1,
        max_df: float = 1.0,
        max_features: int | None = None,
        binary: bool = False,
        tfidf: bool = False,
        tokenizer: Tokenizer | None = None,
    ) -> None:
        self.ngrams = ngrams
        self.min_df = min_df
        self.max_df = max_df
        self.max_features = max_features
        self.binary = binary
        self.tfidf = tfidf
        self.tokenizer = tokenizer

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> "csr_matrix[Any]":
        parts, columns = self._learn(X)
        return self._matrix(in_threads(lambda part: self._counted(part, columns), parts))

    def transform(self, X: Any) -> "csr_matrix[Any]":
        self._check_fitted()

        def counted(texts: list[str]) -> Rows:
            documents = self._finder.documents(self._finder.scan(texts), self._vocabulary)
            return self._counted(documents.terms, self._columns)

        return self._matrix(in_threads(counted, chunks_with_progress(X, "counting")))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Let a Pipeline's later steps return data frames. The counts themselves stay sparse."""
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        self._check_fitted()
        return np.array(self._vocabulary.names(self._terms), object)

    @property
    def vocabulary_(self) -> dict[str, int]:
        """The column of each term."""
        self._check_fitted()
        if not self._named:
            self._named.update(
                zip(self.get_feature_names_out(), range(len(self._terms)), strict=True)
            )
        return self._named

    def _learn(self, texts: Any) -> tuple[list[Rows], Array]:
        """Fit, and return the texts' rows and the column of each term number in them."""
        finder = TermFinder.checked(self.tokenizer, self.ngrams, self.binary)
        tfidf = check_flag("tfidf", self.tfidf)
        self._limits(1)
        met = Vocabulary()
        scans = in_threads(finder.scan, chunks_with_progress(texts, "counting"), busy=True)
        parts = [finder.documents(scanned, met, learn=True).terms for scanned in scans]
        count = sum(part.height for part in parts)
        if not any(len(part.indices) for part in parts):
            raise ValueError("there are no texts, or all are empty of terms; give texts with words")

        occurrences = document_frequency = _frequencies(parts, len(met))
        fewest, most = self._limits(count)
        wanted = occurrences > 0
        if tfidf or fewest > 1 or most < count:
            document_frequency = _frequencies(
                [_distinct(part, len(met)) for part in parts], len(met)
            )
            wanted &= (document_frequency >= fewest) & (document_frequency <= most)
        if not wanted.any():
            raise ValueError("no term is left; lower min_df or raise max_df")
        stored, order = met.stored(wanted.nonzero()[0])
        vocabulary = Vocabulary.restored(stored)
        terms = _alphabetical(vocabulary)
        terms = terms[wanted[order[terms]]]
        if self.max_features is not None:
            frequent = np.argsort(-occurrences[order[terms]], kind="stable")[: self.max_features]
            terms = terms[np.sort(frequent)]

        self._finder, self._vocabulary, self._terms = finder, vocabulary, terms
        self._columns = _inverse(terms, len(vocabulary))
        self._named: dict[str, int] = {}
        self.idf_ = (
            1 + np.log((1 + count) / (1 + document_frequency[order[terms]])) if tfidf else None
        )
        return parts, _inverse(order[terms], len(met))

    def _limits(self, count: int) -> tuple[float, float]:
        """Return the fewest and the most texts that may hold a term."""
        if self.max_features is not None:
            check_whole("max_features", self.max_features, 1)

        def limit(name: str, value: float) -> float:
            if isinstance(value, Integral):
                return check_whole(name, value, 0)
            return check_number(f"{name}, as a share,", value, 0, 1) * count

        return limit("min_df", self.min_df), limit("max_df", self.max_df)

    def _counted(self, documents: Rows, columns: Array) -> Rows:
        placed = documents._replace(indices=columns.take(documents.indices))
        counts = _distinct(placed.where(placed.indices >= 0), len(self._terms))
        if self.idf_ is None:
            return counts
        weights = counts.data * self.idf_.take(counts.indices)
        weights /= np.sqrt(segment_sums(weights**2, counts.indptr)).repeat(counts.lengths)
        return counts._replace(data=weights)

    def _matrix(self, parts: Iterator[Rows]) -> "csr_matrix[Any]":
        from scipy.sparse import csr_matrix

        nothing = Rows(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.int64))
        return csr_matrix(Rows.stack([nothing, *parts]).matrix(len(self._terms)))

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "idf_")

    def __sklearn_tags__(self) -> Any:
        # Only scikit-learn calls this, so importing textnb never loads it.
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=[]),
            input_tags=InputTags(string=True, two_d_array=False),
        )


def _distinct(documents: Rows, width: int) -> Rows:
    """Sort each row and turn its repeated entries into counts."""
    floors = (
        np.arange(documents.height + 1, dtype=index_type((documents.height + 1) * width)) * width
    )
    cells = floors[:-1].repeat(documents.lengths) + documents.indices
    cells.sort()
    starts = run_starts(cells).nonzero()[0]
    terms = (cells.take(starts) % width).astype(np.int32, copy=False)
    return Rows(starts.searchsorted(documents.indptr), terms, np.diff(starts, append=len(cells)))


def _frequencies(parts: list[Rows], size: int) -> Array:
    totals = np.zeros(size, np.int64)
    for part in parts:
        np.add.at(totals, part.indices, 1)
    return totals


def _inverse(terms: Array, size: int) -> Array:
    columns = np.full(size, -1, np.int32)
    columns[terms] = np.arange(len(terms))
    return columns


def _alphabetical(vocabulary: Vocabulary) -> Array:
    """Return the terms of a restored vocabulary with each n-gram right after its head.

    Each length is sorted already, so the terms form a tree, and this is its preorder.
    """
    levels = [(vocabulary.forms == n + 1).nonzero()[0] for n in range(vocabulary.forms.max())]
    heads = [np.zeros_like(terms) for terms in levels[:1]]
    heads += [vocabulary.halves(terms)[0] for terms in levels[1:]]
    sizes = np.ones(len(vocabulary), np.int64)
    for terms, parents in zip(levels[::-1], heads[::-1], strict=True):
        np.add.at(sizes, parents, sizes[terms])
    places = np.full(len(vocabulary), -1)
    ordered = np.empty(sizes[0] - 1, np.intp)
    for terms, parents in zip(levels, heads, strict=True):
        before = offsets(sizes[terms])[:-1]
        before_siblings = np.maximum.accumulate(before * run_starts(parents))
        places[terms] = places[parents] + 1 + before - before_siblings
        ordered[places[terms]] = terms
    return ordered
