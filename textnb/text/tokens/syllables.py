"""Whole Korean words, as tokens beside their syllables."""

import numpy as np

from textnb.core.csr import Array
from textnb.text.spans import Spans
from textnb.text.tokens.rules import Kind, Rules


def syllable_joins(spans: Spans, rules: Rules) -> Array:
    """Mark the boundaries of tokens that lie between two syllables of a word.

    Boundary `i` comes before token `i`, and one more follows the last token.
    """
    syllables = rules.kinds(spans.initials()) == Kind.SYLLABLE
    joins = np.zeros(len(syllables) + 1, bool)
    joins[1:-1] = syllables[:-1] & syllables[1:] & (spans.starts[1:] == spans.ends[:-1])
    return joins


def with_whole_words(spans: Spans, rules: Rules) -> Spans:
    """Return each text's tokens, followed by its words of two or more syllables.

    Syllables alone lose where words begin and end, which costs accuracy. The words
    come last so that syllables, and words, each stay neighbours for the n-grams.
    """
    joins = syllable_joins(spans, rules)
    firsts, lasts = (joins[1:] > joins[:-1]).nonzero()[0], (joins[:-1] > joins[1:]).nonzero()[0]
    words_before = firsts.searchsorted(spans.indptr)
    token_places = np.arange(len(spans.starts)) + words_before[:-1].repeat(np.diff(spans.indptr))
    word_places = np.arange(len(firsts)) + spans.indptr[1:].repeat(np.diff(words_before))
    starts, ends = np.empty((2, len(token_places) + len(word_places)), np.intp)
    starts[token_places], starts[word_places] = spans.starts, spans.starts.take(firsts)
    ends[token_places], ends[word_places] = spans.ends, spans.ends.take(lasts)
    return Spans(spans.data, starts, ends, spans.indptr + words_before)
