"""Text as a source of evidence: a vocabulary, its counts, and the way they become weights."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from textnb.blend.copies import copy_groups
from textnb.blend.term_scores import BlendRule, held_out_parts
from textnb.blend.weightings import Recipe
from textnb.core.csr import Array, Rows, segment_sums
from textnb.core.explanation import Contribution, Reasons
from textnb.core.relabelling import Relabelling
from textnb.core.source import Evidence, Parts, Scorer, Source
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.counts import CountTable
from textnb.naive_bayes.scorer import Rule, TermScorer
from textnb.naive_bayes.textbook import Textbook, TextbookRule
from textnb.text.explaining import distinctive_terms, reasons
from textnb.text.terms import Documents, Scanned, TermFinder
from textnb.text.vocabulary import START, Vocabulary

# A text with this many known terms gets half of the blend's offsets.
_HALF_COVERAGE = 10
# A text's share of known tokens is smoothed by this many, so that one odd word is not strange.
_KNOWN_PSEUDO_TOKENS = 2


@dataclass(frozen=True)
class TextSource(Source):
    """Its vocabulary only grows, and a term without counts does no harm, so updates share it."""

    finder: TermFinder
    weighting: Recipe | Textbook
    table: CountTable
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    finder_class: ClassVar = TermFinder
    # Whether a text's length and its share of known tokens say something of the whole record.
    is_whole_record: ClassVar = True
    lenient: ClassVar = False

    @classmethod
    def empty(cls, finder: TermFinder, weighting: Recipe | Textbook, multilabel: bool) -> Self:
        return cls(finder, weighting, CountTable.empty(multilabel, finder.binary, cls.lenient))

    def documents(self, scanned: Scanned, learn: bool = False) -> Documents:
        documents = self.finder.documents(scanned, self.vocabulary, learn)
        return documents if self.is_whole_record else Documents(documents.terms)

    def counted(self, documents: Documents, targets: Targets) -> Self:
        """Return a batch's own counts, to add or subtract."""
        weighted = self._weighted(documents.terms, targets)
        return replace(self, table=CountTable.of_documents(documents.terms, *weighted))

    def plus(self, other: Self, sign: int) -> Self:
        table = other.table
        if other.vocabulary is not self.vocabulary:
            if (self.finder, self.weighting) != (other.finder, other.weighting):
                raise ValueError(
                    "cannot merge models that differ in their tokenizer's rules or their terms, "
                    "as those of two releases can; teach one the other's texts, or train both anew"
                )
            terms, counts = table.contents()
            table = table.holding(self.vocabulary.absorb(other.vocabulary, terms)[terms], counts)
        return replace(self, table=self.table.plus(table, sign))

    def commit(self) -> None:
        self.table.commit()

    def regrouped(self, origins: Array) -> Self:
        return replace(self, table=self.table.regrouped(origins))

    def relabelled(self, change: Relabelling) -> Self:
        table = self.table.relabelled(change)
        # Adding two tables adds their pruned terms, but here those are the same ones.
        totals = table.totals._replace(terms=table.size + self.table.dropped)
        return replace(self, table=replace(table, totals=totals, dropped=self.table.dropped))

    def occupied(self) -> Array:
        return self.table.occupied()

    def keeping(self, terms: Array) -> Self:
        """Return a copy with only these terms."""
        vocabulary = Vocabulary()
        numbers = vocabulary.absorb(self.vocabulary, terms)
        table = self.table.holding(numbers[terms], self.table.rows(terms))
        table.commit()
        return replace(self, vocabulary=vocabulary, table=table)

    def commonest(self, count: int) -> Array:
        """Return that many of the most frequent terms; among equals, the shorter and older."""
        terms = self.table.terms()
        order = np.lexsort(
            (self.vocabulary.forms.take(terms), -self.table.document_frequency(terms))
        )
        return np.sort(terms[order[:count]])

    def without_singles(self, unit: float) -> Self:
        """Return a copy without the terms of a single text, or the counts of a class of one."""
        terms, is_single = self.table.terms(), partial(np.greater_equal, unit * (1 + 1e-9))
        kept = self.keeping(terms[~is_single(self.table.document_frequency(terms))])
        lone = is_single(self.table.totals.documents)
        blanked = kept.table.regrouped(np.where(lone, -1, np.arange(len(lone))))
        blanked.totals = blanked.totals._replace(documents=self.table.totals.documents)
        return replace(kept, table=blanked)

    def sorted_terms(self) -> Array:
        order = self.vocabulary.stored(self.table.terms())[1]
        terms: Array = order[self.table.knows(order)]
        return terms

    @property
    def part_count(self) -> int:
        return len(self.recipe.weightings)

    def parts(self, unit: float) -> Parts:
        return self.recipe.parts(self.table.totals, unit)

    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        rule: Rule
        if isinstance(self.weighting, Textbook):
            rule = TextbookRule(self.weighting, self.table)
        else:
            assert coefficients is not None
            rule = BlendRule.of(self.weighting, coefficients, self.table.totals, unit)
        return TextScorer(self, TermScorer(self.table, rule, self.vocabulary.groups))

    def held_out(
        self, encoded: Documents, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        def score(fold: Array) -> Evidence:
            documents, groups = encoded.take(fold), self.vocabulary.groups
            weighted = self._weighted(documents.terms, targets.take(fold))
            scores, known, terms = held_out_parts(
                self.recipe, self.table, groups, documents.terms, *weighted, unit
            )
            is_known = documents.opening and np.isin(documents.opening.indices, terms, kind="table")
            return _evidence(scores, known, documents, is_known)

        return map(score, folds)

    def known_share(self) -> float:
        kept = float(self.table.document_frequency(self.table.terms()).sum())
        return kept / max(self.table.totals.all_occurrences, kept, 1e-300)

    def missing(self, records: int) -> Documents:
        return self.documents(self.finder.scan([""] * records))

    def near_copies(self, encoded: Documents) -> Array | None:
        return copy_groups(encoded.terms)

    def translated(self, encoded: Documents, origin: Self) -> Documents:
        if origin.vocabulary is self.vocabulary:
            return encoded
        return encoded.renumbered(self.vocabulary.absorb(origin.vocabulary, encoded.used(), False))

    def stored(self) -> Stored:
        stored = Stored()
        vocabulary, order = self.vocabulary.stored(self.table.terms())
        stored.nest("terms", self.finder.stored())
        stored.nest(
            "textbook" if isinstance(self.weighting, Textbook) else "recipe",
            self.weighting.stored(),
        )
        stored.nest("vocabulary", vocabulary)
        stored.nest("counts", self.table.stored(order))
        return stored

    @classmethod
    def restored(cls, stored: Stored, classes: int) -> Self:
        finder = cls.finder_class.restored(stored.part("terms"))
        weighting: Recipe | Textbook
        if "recipe" in stored.header:
            weighting = Recipe.restored(stored.part("recipe"))
        else:
            weighting = Textbook.restored(stored.part("textbook"))
        vocabulary = Vocabulary.restored(stored.part("vocabulary"))
        table = CountTable.restored(stored.part("counts"), len(vocabulary), classes)
        expect(not table.knows(np.arange(START + 1)).any(), "counts")
        table.binary, table.lenient = finder.binary, cls.lenient
        return cls(finder, weighting, table, vocabulary)

    @property
    def recipe(self) -> Recipe:
        expect(isinstance(self.weighting, Recipe), "blend")
        assert isinstance(self.weighting, Recipe)
        return self.weighting

    def _weighted(self, terms: Rows, targets: Targets) -> tuple[Targets, Array | None]:
        """Return the documents' labels and weights, and what each of their terms counts for."""
        weights = self.finder.text_weights(terms.lengths)
        if targets.weights is not None:
            weights = targets.weights if weights is None else weights * targets.weights
        return targets, weights


@dataclass(frozen=True)
class TextScorer(Scorer):
    source: TextSource
    terms: TermScorer

    def __call__(self, encoded: Documents) -> Evidence:
        is_known = encoded.opening and self.source.table.knows(encoded.opening.indices)
        return _evidence(*self.terms.evidence(encoded.terms), encoded, is_known)

    def prepare(self) -> None:
        self.source.vocabulary.hash_during(self.terms.prepare)

    def reasons(self, value: str, direction: Array) -> Reasons:
        return reasons(self.source.finder, self.source.vocabulary, self.terms, value, direction)

    def top_terms(self, place: int, count: int) -> list[Contribution]:
        return distinctive_terms(self.source.vocabulary, self.terms, place, count)


def coverage(known: Array) -> Array:
    """Return how much of the blend's offsets applies to texts with that many known terms."""
    shares: Array = known / (known + _HALF_COVERAGE)
    return shares


def _evidence(
    scores: Array, known: Array, documents: Documents, is_known: Array | None
) -> Evidence:
    """`is_known` marks the opening tokens, if the documents list them."""
    if is_known is None or documents.opening is None or documents.lengths is None:
        return Evidence(scores, coverage(known))
    known_tokens = segment_sums(is_known.astype(np.int32), documents.opening.indptr)
    share = (known_tokens + _KNOWN_PSEUDO_TOKENS) / (
        documents.opening.lengths + _KNOWN_PSEUDO_TOKENS
    )
    return Evidence(scores, coverage(known), documents.lengths, share)
