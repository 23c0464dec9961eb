"""The terms met so far, each with a number."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any, Self

import numpy as np

from textnb.blend.weightings import GROUPS
from textnb.core.csr import Array, blocks, marked, offsets, run_starts, sort_in_place
from textnb.core.memory import grown, zeros
from textnb.io.errors import OptionError, option
from textnb.io.modelfile import Stored, expect, narrowed
from textnb.text.characters import PADDING, from_utf8
from textnb.text.keys import KeyTable, token_keys
from textnb.text.spans import Spans

# Stands before the first token of a text, so that the first word also makes a bigram.
START = 1
START_SIGN = "^"

# A term's form is its number of tokens, or one of those after those. Every term but a token
# is a pair: a head, and then a token as its tail.
TOKEN = 1
LONGEST_NGRAM = 8
GAPPED = 9  # head and tail stand two or three places apart
PREFIX = 10  # the tail is how a word begins; the head is always START
FIELD = 11  # the head names a field of a message, and the tail is one of its words
_GROUP_NAMES = ["word"] * 2 + ["ngram"] * 7 + ["gapped", "prefix", "field"]
_GROUPS = np.array(list(map(GROUPS.index, _GROUP_NAMES)), np.uint8)

_BITS = 28
_MOST_TERMS = 1 << _BITS
_SHIFT = np.uint64(_BITS)
# The top byte of a pair's key, by form. No character ends in one, so no short token has such a key.
_FLAGS = np.arange(0xE0, 0xE1 + FIELD, dtype=np.uint64) << np.uint64(56)


def _pair_keys(heads: Array, tails: Array, forms: Array | int) -> Array:
    keys = heads.astype(np.uint64)
    keys <<= _SHIFT
    keys |= tails.astype(np.uint64)
    keys |= _FLAGS.take(forms)
    return keys


def spelled(head: Any, tail: Any, form: int) -> Any:
    """Return the readable name of a pair, or names of arrays of pairs."""
    return (
        tail + "…" if form == PREFIX else head + {GAPPED: " … ", FIELD: ": "}.get(form, " ") + tail
    )


class Vocabulary:
    """Numbers tokens, and longer terms as pairs of numbers. Number 0 is any unknown term.

    It only ever grows. A term that no count refers to is as good as absent, and is left behind
    when the vocabulary is stored or absorbed.
    """

    def __init__(self) -> None:
        self._table = KeyTable(np.append(np.uint64(0), _FLAGS[0]), START + 1)
        self._forms = np.zeros(START + 1, np.uint8)
        # End to end these are the tokens in order, with PADDING around each.
        self._spellings: list[bytes | memoryview] = [PADDING]

    def __len__(self) -> int:
        return self._table.size

    @property
    def forms(self) -> Array:
        return self._forms[: len(self)]

    def groups(self, terms: Array) -> Array:
        return _GROUPS.take(self._forms.take(terms))

    def hash_during(self, work: Callable[[], None]) -> None:
        """Do the work, and meanwhile make ready for many look-ups."""
        self._table.hash_during(work)

    def tokens(self, spans: Spans, keys: Array, learn: bool) -> Array:
        """Return the number of each token."""
        return self._add(keys, TOKEN, spans) if learn else self._table.find(keys)

    def pairs(self, heads: Array, tails: Array, forms: Array | int, learn: bool) -> Array:
        """Return the number of each pair; 0 where the head is 0."""
        keys = _pair_keys(heads, tails, forms)
        if not learn:
            return self._table.find(keys)
        keys[heads == 0] = 0
        return self._add(keys, forms)

    def halves(self, pairs: Array) -> tuple[Array, Array]:
        """Undo `pairs`."""
        keys = self._table.keys.take(pairs).view(np.int64)
        return (keys >> _BITS) & (_MOST_TERMS - 1), keys & (_MOST_TERMS - 1)

    def names(self, terms: Array) -> list[str]:
        """Return the terms as readable words."""
        needed = marked(self._with_halves(terms))
        names, forms = np.full(len(needed), START_SIGN, object), self._forms[needed]
        names[forms == TOKEN] = self._spans(needed[forms == TOKEN]).strings()
        for form in range(TOKEN + 1, FIELD + 1):
            heads, tails = map(needed.searchsorted, self.halves(needed[forms == form]))
            names[forms == form] = spelled(names[heads], names[tails], form)
        return list(names[needed.searchsorted(terms)])

    def absorb(self, other: "Vocabulary", wanted: Array, learn: bool = True) -> Array:
        """Add or look up terms of another vocabulary; return the number here of each one there."""
        numbers = np.zeros(len(other), np.int32)
        numbers[START] = START
        for form, terms in other._by_form(other._with_halves(wanted)):
            spans = other._spans(terms) if form == TOKEN else None
            for block in blocks(len(terms)):
                if spans:
                    found = self.tokens(spans.take(block), token_keys(spans.take(block)), learn)
                else:
                    heads, tails = map(numbers.take, other.halves(terms[block]))
                    found = self.pairs(heads, tails, form, learn)
                numbers[terms[block]] = found
        return numbers

    def stored(self, wanted: Array) -> tuple[Stored, Array]:
        """Return the wanted terms, and the number here of each term as `restored` numbers them.

        They are sorted, by form and then by spelling: in order of arrival, bigrams would replay
        the training text.
        """
        needed = self._with_halves(wanted)
        del wanted
        stored = Stored({"forms": []}, {"tokens": np.frombuffer(PADDING, np.uint8)})
        order, places = np.zeros(np.count_nonzero(needed), np.int32), zeros(len(self), np.int32)
        order[START] = places[START] = START
        halves = {TOKEN, *(form - 1 for form in self._forms_present() if 1 < form <= LONGEST_NGRAM)}
        done = START + 1
        for form, terms in self._by_form(needed):
            if form == TOKEN:
                ranked = (spans := self._spans(terms)).alphabetical()
                joined = np.append(stored.arrays["tokens"], spans.take(ranked).divided())
                stored.arrays["tokens"] = joined
                del spans
            else:
                ranked, followers, tails = self._sorted_pairs(terms, places)
                stored.header["forms"].append(form)
                stored.arrays |= {f"followers{form}": followers, f"tails{form}": tails}
            for block in blocks(len(terms)):
                order[done:][block] = numbers = terms.take(ranked[block])
                if form in halves:
                    places[numbers] = np.arange(done + block.start, done + block.stop)
            done += len(terms)
            del ranked
        return stored, order

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        spellings = stored.array("tokens", "u", None, high=255).astype(np.uint8, copy=False).data
        last_token = START + _token_count(bytes(spellings))
        listed = stored.header["forms"]
        expect(listed == [form for form in range(2, FIELD + 1) if form in listed], "forms of terms")
        tails = [
            stored.array(f"tails{form}", "u", None, low=START + 1, high=last_token)
            for form in listed
        ]
        sizes = [START + 1, last_token - START, *map(len, tails)]
        forms = np.array([0, TOKEN, *listed], np.uint8).repeat(sizes)
        keys, done = _keys_of_tokens(spellings, forms), last_token + 1
        expect(run_starts(np.sort(keys[:done])).all(), "tokens")
        for form, own in zip(listed, tails, strict=True):
            followers = stored.array(f"followers{form}", "u", None, high=len(own))
            heads = followers.nonzero()[0]
            expect(followers.sum() == len(own) and len(followers) <= done, "pairs")
            if 2 < form <= LONGEST_NGRAM:
                expect((forms[heads] == form - 1).all(), "heads of pairs")
            else:
                expect(((heads >= START) & (heads <= last_token)).all(), "heads of pairs")
            # Summing the steps from head to head fills the keys in place, as `repeat` would not.
            pairs, steps = keys[done : done + len(own)], _pair_keys(heads, np.zeros(1), form)
            steps[1:] -= steps[:-1].copy()
            pairs[offsets(followers[heads])[:-1]] = steps
            np.add.accumulate(pairs, out=pairs)
            pairs |= own
            expect((pairs[1:] > pairs[:-1]).all(), "order of pairs")
            done += len(own)
        return cls._assembled([spellings], forms, KeyTable(keys, done, range(last_token + 1, done)))

    @classmethod
    def _assembled(cls, spellings: list[bytes | memoryview], forms: Array, table: KeyTable) -> Self:
        vocabulary = object.__new__(cls)
        vocabulary._table, vocabulary._forms, vocabulary._spellings = table, forms, spellings
        return vocabulary

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._assembled(self._spellings.copy(), self.forms.copy(), deepcopy(self._table))

    def __reduce__(self) -> tuple[Any, ...]:
        # The keys of long tokens hold only within one process.
        pairs = self._table.keys[: len(self)][self.forms > TOKEN]
        return self._unpickled, (b"".join(self._spellings), self.forms, pairs)

    @classmethod
    def _unpickled(cls, spellings: bytes, forms: Array, pairs: Array) -> Self:
        keys = _keys_of_tokens(spellings, forms)
        keys[: len(forms)][forms > TOKEN] = pairs
        return cls._assembled([spellings], forms.copy(), KeyTable(keys, len(forms)))

    def _add(self, keys: Array, forms: Array | int, spans: Spans | None = None) -> Array:
        size, pieces = len(self), len(self._spellings)
        if size + len(keys) > _MOST_TERMS:
            raise OptionError(
                f"a model holds at most {_MOST_TERMS:,} terms; set ", option("max_terms")
            )
        try:
            numbers, new = self._table.add(keys)
            self._forms = grown(self._forms, len(self))
            self._forms[size : len(self)] = forms if isinstance(forms, int) else forms.take(new)
            if spans and len(new):
                self._spellings.append(spans.take(new).divided().tobytes())
        except BaseException:
            # A token with a number but no spelling would give each later one the wrong spelling.
            del self._spellings[pieces:]
            self._table = KeyTable(self._table.keys, size)
            raise
        return numbers

    def _spans(self, tokens: Array) -> Spans:
        places = marked(self.forms == TOKEN).searchsorted(tokens)
        return Spans.between_dividers(*self._spellings).take(places)

    def _by_form(self, among: Array) -> Iterator[tuple[int, Array]]:
        """Yield the marked terms of each form, so that a pair comes after its halves."""
        for form in self._forms_present():
            if len(terms := marked(among & (self.forms == form))):
                yield form, terms

    def _forms_present(self) -> list[int]:
        return list(filter(self.forms.tobytes().__contains__, range(TOKEN, FIELD + 1)))

    def _sorted_pairs(self, pairs: Array, places: Array) -> tuple[Array, Array, Array]:
        """Return their order by their halves' `places`, the pairs of each head, and the tails."""
        keys, bits = np.empty(len(pairs), np.int64), int(places.max()).bit_length()
        for block in blocks(len(pairs)):
            heads, tails = map(places.take, self.halves(pairs[block]))
            keys[block] = heads.astype(np.int64) << bits | tails
        ranked = sort_in_place(keys)
        tails = np.empty(len(keys), np.uint32)
        followers = np.zeros((keys[-1] >> bits) + 1, np.int32)
        for block in blocks(len(keys)):
            heads, tails[block] = keys[block] >> bits, keys[block] & ((1 << bits) - 1)
            followers[heads[0] : heads[-1] + 1] += np.bincount(heads - heads[0])
        return ranked, narrowed(followers), narrowed(tails)

    def _with_halves(self, wanted: Array) -> Array:
        """Mark the wanted terms and all that they are spelled with."""
        needed = np.zeros(len(self), bool)
        needed[wanted] = needed[: START + 1] = True
        for form in reversed(self._forms_present()[1:]):
            if needed.all():
                break
            pairs = marked(needed & (self.forms == form))
            for block in blocks(len(pairs)):
                for half in self.halves(pairs[block]):
                    needed[half] = True
        return needed


def _token_count(joined: bytes) -> int:
    from_utf8(joined.replace(PADDING, b" "))  # Raises unless it is text.
    expect(joined[:1] == joined[-1:] == PADDING and PADDING * 2 not in joined, "tokens")
    return joined.count(PADDING) - 1


def _keys_of_tokens(spellings: bytes | memoryview, forms: Array) -> Array:
    """Return the keys of terms of these forms, with zeros for the pairs and for some to come."""
    keys = zeros(len(forms) + len(forms) // 4, np.uint64)
    keys[START] = _FLAGS[0]
    spans, tokens = Spans.between_dividers(spellings), marked(forms == TOKEN)
    for block in blocks(len(tokens)):
        keys[tokens[block]] = token_keys(spans.take(block))
    return keys
