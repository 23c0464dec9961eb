"""The terms met so far, each with a number."""

from typing import Any, Self

import numpy as np

from textnb.io.modelfile import Stored, expect, narrowed
from textnb.models.rows import Array, grown, ranges
from textnb.text.characters import PADDING, from_utf8
from textnb.text.keys import KeyTable, token_keys
from textnb.text.spans import Spans

# Stands before the first token of a text, so that the first word also makes a bigram.
START = 1
START_SIGN = "^"
LONGEST_NGRAM = 8

# An n-gram's key is the number of all but its last token, then the number of that token.
_BITS = 28
_MOST_TERMS = 1 << _BITS
_SHIFT = np.uint64(_BITS)
# UTF-8 uses neither of these top bytes, so no short token has such a key.
_FLAG, _START_KEY = np.uint64(0xFE << 56), np.uint64(0xFD << 56)


def _ngram_keys(heads: Array, tails: Array) -> Array:
    keys = heads.astype(np.uint64)
    keys <<= _SHIFT
    keys |= tails.astype(np.uint64)
    keys |= _FLAG
    return keys


class Vocabulary:
    """Numbers tokens, and n-grams as pairs of numbers. Number 0 is any unknown term.

    It only ever grows. A term that no count refers to is as good as absent, and is left behind
    when the vocabulary is stored or absorbed.
    """

    def __init__(self) -> None:
        self._table = KeyTable()
        self._table.extend(np.array([_START_KEY]))
        self._lengths = np.zeros(START + 1, np.uint8)  # in tokens
        self._spellings = bytearray()  # of the tokens in order, each followed by PADDING

    def __len__(self) -> int:
        return self._table.size

    @property
    def lengths(self) -> Array:
        """The number of tokens in each term, the start of a text counting as one."""
        return self._lengths[: len(self)]

    def tokens(self, spans: Spans, keys: Array, learn: bool) -> Array:
        """Return the number of each token."""
        if not learn:
            return self._table.find(keys)
        numbers, new = self._add(keys, 1)
        if len(new):
            starts = spans.starts.take(new)
            places, bounds = ranges(starts, spans.ends.take(new) - starts + 1)
            spellings = spans.data.take(places)
            spellings[bounds[1:] - 1] = PADDING[0]
            self._spellings += spellings.tobytes()
        return numbers

    def ngrams(self, heads: Array, tails: Array, length: int, learn: bool) -> Array:
        """Return the number of each term `heads[i]` followed by the token `tails[i]`."""
        keys = _ngram_keys(heads, tails)
        if not learn:
            return self._table.find(keys)
        keys[heads == 0] = 0
        return self._add(keys, length)[0]

    def halves(self, ngrams: Array) -> tuple[Array, Array]:
        """Undo `ngrams`."""
        keys = self._table.keys.take(ngrams).view(np.int64)
        return (keys >> _BITS) & (_MOST_TERMS - 1), keys & (_MOST_TERMS - 1)

    def groups(self, terms: Array) -> Array:
        """Return the group that each term is blended in: 0 for a token, 1 for an n-gram."""
        return (self._lengths.take(terms) > 1).view(np.uint8)

    def names(self, terms: Array) -> list[str]:
        """Return the terms as readable words."""
        words = np.empty(len(self), object)
        words[START] = START_SIGN
        words[self.lengths == 1] = [from_utf8(word) for word in self._split_spellings()]
        return list(self._joined(terms, words))

    def _joined(self, terms: Array, words: Array) -> Array:
        names = words[terms]
        longer = (self._lengths[terms] > 1).nonzero()[0]
        if len(longer):
            heads, tails = self.halves(terms[longer])
            names[longer] = self._joined(heads, words) + " " + words[tails]
        return names

    def absorb(self, other: "Vocabulary", wanted: Array) -> Array:
        """Add the wanted terms of another vocabulary; return the number here of each one there."""
        numbers = np.zeros(len(other), np.int32)
        numbers[START] = START
        needed = other._with_halves(wanted)
        is_token = other.lengths == 1
        spans = Spans.between_dividers(PADDING + other._spellings).where(needed[is_token])
        numbers[needed & is_token] = self.tokens(spans, token_keys(spans), learn=True)
        for length, ngrams in other._ngrams_by_length(needed):
            heads, tails = other.halves(ngrams)
            numbers[ngrams] = self.ngrams(numbers[heads], numbers[tails], length, learn=True)
        return numbers

    def stored(self, wanted: Array) -> tuple[Stored, Array]:
        """Return the wanted terms, and the number here of each term as `restored` numbers them.

        They are sorted, by length and then by spelling: in order of arrival, bigrams would
        replay the training text.
        """
        needed = self._with_halves(wanted)
        tokens = (self.lengths == 1).nonzero()[0]
        spellings = np.array(self._split_spellings(), object)[needed[tokens]].tolist()
        alphabetical = sorted(range(len(spellings)), key=spellings.__getitem__)
        joined = PADDING.join([b"", *map(spellings.__getitem__, alphabetical), b""])
        stored = Stored({"longest": 1}, {"tokens": np.frombuffer(joined, np.uint8)})
        order = np.concatenate([[0, START], tokens[needed[tokens]][alphabetical]])
        places = np.zeros(len(self), np.int32)
        places[order] = np.arange(len(order))
        for length, ngrams in self._ngrams_by_length(needed):
            heads, tails = (places.take(half) for half in self.halves(ngrams))
            ranked = _ngram_keys(heads, tails).argsort()
            stored.header["longest"] = length
            stored.arrays[f"heads{length}"] = narrowed(np.bincount(heads, minlength=len(order)))
            stored.arrays[f"tails{length}"] = narrowed(tails.take(ranked))
            places[ngrams.take(ranked)] = np.arange(len(order), len(order) + len(ngrams))
            order = np.concatenate([order, ngrams.take(ranked)])
        return stored, order

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        vocabulary = cls()
        joined = stored.array("tokens", "u", None, high=255).astype(np.uint8).tobytes()
        from_utf8(joined.replace(PADDING, b" "))  # Raises unless it is text.
        spans = Spans.between_dividers(joined)
        vocabulary.tokens(spans, token_keys(spans), learn=True)
        expect(PADDING + vocabulary._spellings == joined, "tokens")
        last_token = len(vocabulary) - 1
        expect(stored.header["longest"] in range(1, LONGEST_NGRAM + 1), "n-gram length")
        for length in range(2, stored.header["longest"] + 1):
            tails = stored.array(f"tails{length}", "u", None, low=START + 1, high=last_token)
            followers = stored.array(f"heads{length}", "u", len(vocabulary), high=len(tails))
            can_lead = vocabulary.lengths == length - 1
            can_lead[START] = length == 2
            expect(followers.sum() == followers[can_lead].sum() == len(tails), "n-grams")
            keys = _ngram_keys(np.arange(len(vocabulary)), np.zeros(1)).repeat(
                followers.astype(np.intp)
            )
            keys |= tails
            expect((keys[1:] > keys[:-1]).all(), "order of n-grams")
            vocabulary._make_room(len(keys), length)
            vocabulary._table.extend(keys)
        return vocabulary

    def __reduce__(self) -> tuple[Any, ...]:
        # Keys hold only within one process, so a pickle carries the terms; numbers are kept.
        ngrams = self._table.keys[: len(self)][self.lengths > 1]
        return _unpickled, (bytes(self._spellings), self.lengths, ngrams)

    def _add(self, keys: Array, length: int) -> tuple[Array, Array]:
        self._make_room(len(keys), length)
        return self._table.add(keys)

    def _make_room(self, count: int, length: int) -> None:
        size = len(self)
        if size + count > _MOST_TERMS:
            raise ValueError(f"a model holds at most {_MOST_TERMS:,} terms; set max_terms")
        self._lengths = grown(self._lengths, size + count)
        self._lengths[size : size + count] = length

    def _split_spellings(self) -> list[bytes]:
        return bytes(self._spellings).split(PADDING)[:-1]

    def _ngrams_by_length(self, among: Array) -> list[tuple[int, Array]]:
        lengths = self.lengths * among
        return [(n, (lengths == n).nonzero()[0]) for n in range(2, int(lengths.max()) + 1)]

    def _with_halves(self, wanted: Array) -> Array:
        """Mark the wanted terms and all that they are spelled with."""
        needed = np.zeros(len(self), bool)
        needed[wanted] = True
        for length in range(int(self.lengths.max()), 1, -1):
            for half in self.halves((needed & (self.lengths == length)).nonzero()[0]):
                needed[half] = True
        return needed


def _unpickled(spellings: bytes, lengths: Array, ngrams: Array) -> Vocabulary:
    vocabulary = Vocabulary()
    keys = np.zeros(len(lengths), np.uint64)
    keys[lengths == 1] = token_keys(Spans.between_dividers(PADDING + spellings))
    keys[lengths > 1] = ngrams
    vocabulary._table.extend(keys[START + 1 :])
    vocabulary._lengths, vocabulary._spellings = lengths.copy(), bytearray(spellings)
    return vocabulary
