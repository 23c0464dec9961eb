"""64-bit keys for tokens, and a hash table of them held in arrays.

A token of up to eight bytes is its own key. A longer one is hashed, with a secret drawn afresh
in each process: among n terms some two share a key with odds of about n² / 2⁶⁵, and words
cannot be crafted to collide or to crowd the table. Keys are never saved, and no result depends
on the secrets.
"""

import os
import threading
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from textnb.core.csr import Array, mixed, ranges, take_scattered
from textnb.core.memory import grown, zeros
from textnb.core.threads import Helpers
from textnb.text.spans import Spans

_SLOT_SECRET, *_SECRETS = np.frombuffer(os.urandom(32), np.uint64) | np.uint64(1)
_HALF = np.uint64(32)
# By length: 0xFF, which UTF-8 never uses, over each byte past the token's end.
_FILL = np.array([2**64 - 2 ** (8 * length) for length in range(9)], np.uint64)
_CACHED_BITS = 19
# Hashing one key costs 1. These are the costs of bisecting for one, and of any call that bisects.
_BISECTION_COST, _CALL_COST = 16, 300
_LINKING = threading.Lock()


def token_keys(spans: Spans) -> Array:
    words, lengths = spans.words(), spans.ends - spans.starts
    keys: Array = words[spans.starts]
    keys |= _FILL.take(lengths, mode="clip")
    long = (lengths > 8).nonzero()[0]
    if len(long):
        starts, lengths = spans.starts.take(long), lengths.take(long)
        # The first and the last eight bytes are all there is to most long words.
        hashes = mixed(keys.take(long) ^ _SECRETS[0])
        hashes += lengths.view(np.uint64)
        hashes += mixed(words[starts + lengths - 8] ^ _SECRETS[1])
        longer = (lengths > 16).nonzero()[0]
        if len(longer):
            counts = (lengths.take(longer) - 9) >> 3
            steps, indptr = ranges(np.ones(len(longer), np.int64), counts)
            pieces = words[starts.take(longer).repeat(counts) + (steps << 3)]
            pieces ^= steps.view(np.uint64) * _SECRETS[2]
            hashes[longer] += np.add.reduceat(mixed(pieces), indptr[:-1])
        keys[long] = hashes
    return keys


def content_keys(spans: Spans) -> Array:
    """Return 64 bits for each text that follow from its tokens, and are the same in any process.

    The top half is from two MinHashes of its bigrams, so near copies are likely to share it.
    """
    count = spans.indptr[-1]
    starts, ends = spans.starts[:count], spans.ends[:count]
    hashes = spans.words()[starts] | _FILL.take(ends - starts, mode="clip")
    filled = (spans.indptr[:-1] < spans.indptr[1:]).nonzero()[0]
    firsts = spans.indptr.take(filled)
    before = np.roll(mixed(hashes), 1)
    before[firsts] = 0
    bigrams = mixed(hashes + (before << np.uint64(1)))
    sketch = mixed(
        np.minimum.reduceat(bigrams, firsts) + mixed(np.maximum.reduceat(bigrams, firsts))
    )
    # An empty text gets the last priority, having nothing to show.
    keys = np.full(len(spans.indptr) - 1, 2**64 - 1, np.uint64)
    keys[filled] = sketch << _HALF | np.add.reduceat(bigrams, firsts) >> _HALF
    return keys


def _slots(keys: Array, shift: np.uint64) -> Array:
    slots: Array = keys * _SLOT_SECRET
    slots >>= shift
    return slots.view(np.int64)


def first_places(keys: Array) -> Array:
    """Return, for each key, where it first occurs."""
    bits = (2 * len(keys)).bit_length()
    slots = _slots(keys, np.uint64(64 - bits))
    earliest = np.empty(1 << bits, np.intp)
    # Backwards, since the last write to a slot is the one that stays.
    earliest[slots[::-1]] = np.arange(len(keys) - 1, -1, -1)
    firsts = earliest.take(slots)
    waiting = (keys.take(firsts) != keys).nonzero()[0][::-1]
    while len(waiting):
        theirs = slots.take(waiting)
        earliest[theirs] = waiting
        firsts[waiting] = winners = earliest.take(theirs)
        waiting = waiting[keys.take(winners) != keys.take(waiting)]
    return firsts


class _Chains(NamedTuple):
    """The keys that share a slot, each leading to the next.

    With a random multiplier for the slots, chains are short for any keys at all, which open
    addressing could not promise.
    """

    heads: Array  # by slot
    next: Array  # by key
    shift: np.uint64
    left_out: range  # keys that are in no chain, and in rising order

    @classmethod
    def of(cls, keys: Array, size: int, left_out: range = range(0)) -> Self:
        count = size - len(left_out)
        # A table that fits in cache can afford to be emptier, which saves rounds of probing.
        bits = max((count + count // 2).bit_length(), min((16 * count).bit_length(), _CACHED_BITS))
        heads, following = zeros(1 << bits, np.int32), zeros(len(keys), np.int32)
        chains = cls(heads, following, np.uint64(64 - bits), left_out)
        chains.link(keys, 1, left_out.start)
        chains.link(keys, max(left_out.stop, 1), size)
        return chains

    def has_room(self, size: int) -> bool:
        slots = len(self.heads)
        return (size - len(self.left_out)) * (8 if slots < 1 << _CACHED_BITS else 1.5) <= slots

    def link(self, keys: Array, start: int, stop: int) -> None:
        """Put those keys into their chains, leaving the oldest at the head."""
        # Early keys tend to be the frequent ones; blocks also keep the temporaries in cache.
        for first in range(start, stop, 1 << 15):
            numbers = np.arange(first, min(first + (1 << 15), stop), dtype=np.int32)
            slots = _slots(keys[first : first + len(numbers)], self.shift)
            heads = take_scattered(self.heads, slots)
            self.heads[slots[::-1]] = np.where(heads, heads, numbers)[::-1]
            heads = self.heads.take(slots)
            waiting = (heads != numbers).nonzero()[0]
            while len(waiting):
                numbers, heads = numbers.take(waiting), heads.take(waiting).astype(np.intp)
                self.next[numbers] = take_scattered(self.next, heads)
                self.next[heads] = numbers
                waiting = (self.next.take(heads) != numbers).nonzero()[0]


class KeyTable:
    """Numbers keys 1, 2, 3, ... in order of arrival. Number 0, and key 0, stand for none.

    It may start from `size` distinct keys, of which a range is `in_order`, as a file's pairs are.
    Those are found by bisection until that has cost as much as hashing them, so opening a model
    for a few texts builds next to nothing.
    """

    def __init__(self, keys: Array | None = None, size: int = 1, in_order: range = range(0)):
        self.keys, self.size = np.zeros(1, np.uint64) if keys is None else keys, size
        self._chains = _Chains.of(self.keys, size, in_order)
        self._bisected = 0

    def find(self, keys: Array) -> Array:
        heads, following, shift, left_out = self._chains_for(len(keys))
        numbers = take_scattered(heads, _slots(keys, shift))
        waiting = (take_scattered(self.keys, numbers) != keys).nonzero()[0]
        tried = numbers.take(waiting)
        while len(waiting):
            numbers[waiting] = tried = take_scattered(following, tried)
            unmatched = take_scattered(self.keys, tried) != keys.take(waiting)
            going = np.logical_and(tried, unmatched).nonzero()[0]
            waiting, tried = waiting.take(going), tried.take(going)
        if left_out:
            places = self.keys[left_out.start : left_out.stop - 1].searchsorted(keys)
            places += left_out.start
            np.copyto(numbers, places, "unsafe", self.keys.take(places) == keys)
        return numbers

    def add(self, keys: Array) -> tuple[Array, Array]:
        """Return each key's number, and the places in `keys` of those that were new."""
        numbers = self.find(keys)
        absent = (numbers == 0).nonzero()[0]
        wanted = keys.take(absent)
        if np.count_nonzero(wanted) < len(wanted):
            absent, wanted = absent[wanted != 0], wanted[wanted != 0]
        if not len(absent):
            return numbers, absent
        firsts = first_places(wanted)
        distinct = (firsts == np.arange(len(absent))).nonzero()[0]
        given = np.empty(len(absent), np.int32)
        given[distinct] = np.arange(self.size, self.size + len(distinct))
        numbers[absent] = given.take(firsts)
        self._extend(wanted.take(distinct))
        return numbers, absent.take(distinct)

    def hash_during(self, work: Callable[[], None]) -> None:
        """Do the work, and meanwhile hash the keys that are still bisected."""
        with Helpers(1) as helpers:
            finish = helpers.start(self._hash_all) if self._chains.left_out else lambda: None
            work()
            finish()

    def _extend(self, keys: Array) -> None:
        start, size, chains = self.size, self.size + len(keys), self._chains
        self.keys = grown(self.keys, size)
        self.keys[start:size] = keys
        if chains.has_room(size):
            self._chains = chains._replace(next=grown(chains.next, size))
            self._chains.link(self.keys, start, size)
        else:
            self._chains = _Chains.of(self.keys, size, chains.left_out)
        self.size = size

    def _chains_for(self, count: int) -> _Chains:
        if self._chains.left_out:
            self._bisected += _BISECTION_COST * count + _CALL_COST
            if self._bisected > len(self._chains.left_out):
                self._hash_all()
        return self._chains

    def _hash_all(self) -> None:
        # Other threads go on with the old chains, or wait here for the new.
        with _LINKING:
            if self._chains.left_out:
                self._chains = _Chains.of(self.keys, self.size)
