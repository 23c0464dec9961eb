"""From texts to rows of term numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.models.estimator import check_flag
from textnb.models.rows import Array, Rows, run_starts
from textnb.text.keys import token_keys
from textnb.text.spans import Spans
from textnb.text.tokenizer import Tokenizer, check_lengths
from textnb.text.vocabulary import LONGEST_NGRAM, START, Vocabulary


class Scanned(NamedTuple):
    spans: Spans
    keys: Array


@dataclass(frozen=True)
class TermFinder:
    """The settings that decide which terms a text holds."""

    tokenizer: Tokenizer
    shortest: int
    longest: int
    binary: bool
    marks_start: bool = False

    @classmethod
    def checked(cls, tokenizer: Any, ngrams: Any, binary: Any, marks_start: bool = False) -> Self:
        tokenizer = Tokenizer() if tokenizer is None else tokenizer
        if not isinstance(tokenizer, Tokenizer):
            raise ValueError(
                f"tokenizer must be a textnb.Tokenizer, which can be saved, not {tokenizer!r}; "
                "for rules of your own, use Tokenizer(pattern=...)"
            )
        shortest, longest = check_lengths("ngrams", ngrams, LONGEST_NGRAM, shortest=1)
        if tokenizer.char_ngrams:
            if shortest > 1 or longest > 2:
                raise ValueError(
                    "ngrams counts words, and this tokenizer gives runs of characters; "
                    "leave ngrams out and set the lengths in char_ngrams"
                )
            longest = 1
        return cls(tokenizer, shortest, longest, check_flag("binary", binary), marks_start)

    def scan(self, texts: Sequence[str]) -> Scanned:
        """Do the part of the work that needs no vocabulary, and so can run in any thread."""
        spans = self.tokenizer.spans(texts)
        return Scanned(spans, token_keys(spans))

    def numbers(self, scanned: Scanned, vocabulary: Vocabulary, learn: bool = False) -> Array:
        """Return (tokens, lengths): the term of each length that ends at each token, or 0."""
        tokens = vocabulary.tokens(scanned.spans, scanned.keys, learn)
        numbers = np.empty((len(tokens), self.longest), np.int32)
        numbers[:, 0] = tokens
        for length in range(2, self.longest + 1):
            heads = np.empty(len(tokens) + 1, np.int32)
            heads[1:] = numbers[:, length - 2]
            heads[scanned.spans.bounds] = START if self.marks_start and length == 2 else 0
            numbers[:, length - 1] = vocabulary.ngrams(heads[:-1], tokens, length, learn)
        return numbers[:, self.shortest - 1 :]

    def documents(self, scanned: Scanned, vocabulary: Vocabulary, learn: bool = False) -> Rows:
        """Return a row for each text with an entry for each occurrence of a known term.

        When binary, a term that recurs in a text has one entry.
        """
        numbers = self.numbers(scanned, vocabulary, learn)
        terms, bounds = numbers.ravel(), scanned.spans.bounds * numbers.shape[1]
        if self.binary:
            terms, keep = sorted_within(terms, bounds, len(vocabulary))
            kept = np.logical_and(keep, terms).nonzero()[0]
        else:
            kept = terms.astype(bool).nonzero()[0]
        return Rows(kept.searchsorted(bounds), terms.take(kept), np.ones(len(kept), np.int8))


def sorted_within(terms: Array, bounds: Array, width: int) -> tuple[Array, Array]:
    """Sort each text's terms, and mark the first of each run of one term."""
    height = len(bounds) - 1
    # Half the width sorts twice as fast.
    kind = np.int32 if height * width < 2**31 else np.int64
    floors = np.arange(0, height * width, width, kind).repeat(bounds[1:] - bounds[:-1])
    cells = floors + terms
    cells.sort()
    first = run_starts(cells)
    cells -= floors
    return cells.astype(np.int32, copy=False), first
