"""Tokens as spans of one UTF-8 buffer, so that no Python object is made for any of them."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from textnb.core.csr import Array, gathered, offsets, ranges, run_starts
from textnb.text.characters import PADDING, WIDTHS, code_points, from_utf8, utf8

# Tokens are read eight bytes at a time, so a buffer goes on past its last one.
TAIL = b" " * 8
# A soft hyphen: folding removes it, so no token holds one.
_DIVIDER = "\xad"
# By length: the bytes of a 64-bit word that are a token's own.
_KEPT = np.array([2 ** (8 * length) - 1 for length in range(9)], np.uint64)
# By its first byte: PADDING over the rest of a character's four bytes.
_AFTER_CHARACTER = (~_KEPT.take(WIDTHS)).astype("<u4")


class Spans(NamedTuple):
    """Token `i` is `data[starts[i]:ends[i]]`; text `j` has the tokens from `indptr[j]` on."""

    data: Array  # uint8
    starts: Array
    ends: Array
    indptr: Array

    @classmethod
    def of(cls, texts: Sequence[Sequence[str]]) -> Self:
        """Return the spans of folded tokens, given as a list for each text."""
        joined = utf8(_DIVIDER.join(chain([""], *texts, [""])))
        spans = cls.between_dividers(joined.replace(utf8(_DIVIDER), PADDING))
        spans = spans._replace(indptr=offsets(np.fromiter(map(len, texts), np.int64)))
        return spans.where(spans.starts < spans.ends)

    @classmethod
    def between_dividers(cls, *pieces: bytes | memoryview) -> Self:
        """Return the spans, as of one text, of tokens that have PADDING on either side."""
        data = np.frombuffer(b"".join([*pieces, TAIL]), np.uint8)
        dividers = (data == PADDING[0]).nonzero()[0]
        return cls(data, dividers[:-1] + 1, dividers[1:], np.array([0, len(dividers) - 1]))

    def where(self, keep: Array) -> Self:
        kept = keep.nonzero()[0]
        return type(self)(
            self.data, self.starts.take(kept), self.ends.take(kept), kept.searchsorted(self.indptr)
        )

    def take(self, tokens: Array | slice) -> Self:
        """Return those tokens, as of one text."""
        starts = self.starts[tokens]
        return type(self)(self.data, starts, self.ends[tokens], np.array([0, len(starts)]))

    def divided(self) -> Array:
        """Return the tokens end to end, each followed by PADDING."""
        lengths = self.ends - self.starts + 1
        (data,) = gathered(self.starts, lengths, self.data)
        data[lengths.cumsum() - 1] = PADDING[0]
        return data

    def alphabetical(self) -> Array:
        """Return the order that sorts the tokens by their bytes."""
        words, lengths = self.words(), self.ends - self.starts
        openings = np.empty((len(lengths), 2), "<u8")
        for column, at in zip(openings.T, (0, 8), strict=True):
            column[:] = words[np.minimum(self.starts + at, self.ends)]
            column &= _KEPT.take(lengths - at, mode="clip")
        # A stable sort is quick on what is nearly in order, as the tokens of a loaded model are.
        order = (first_bytes := openings.view("S16")[:, 0]).argsort(kind="stable")
        distinct = np.append(run_starts(first_bytes.take(order)), True)
        tied = (~(distinct[:-1] & distinct[1:])).nonzero()[0]
        whole = self.take(order[tied]).encoded()
        order[tied] = order[tied][sorted(range(len(tied)), key=whole.__getitem__)]
        return order

    def words(self) -> Array:
        """View each byte as the start of a 64-bit word."""
        return np.ndarray(len(self.data) - 7, "<u8", self.data, 0, (1,))

    def encoded(self) -> list[bytes]:
        data = self.data.tobytes()
        return [data[a:b] for a, b in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def strings(self) -> list[str]:
        return list(map(from_utf8, self.encoded()))

    def initials(self, tokens: Array | slice = slice(None)) -> Array:
        """Return the first code point of each of these tokens."""
        starts = self.starts[tokens]
        padded = self.words()[starts].astype("<u4") | _AFTER_CHARACTER.take(self.data.take(starts))
        return code_points(from_utf8(padded.tobytes().translate(None, PADDING)))

    def packed(self) -> Self:
        """Copy the tokens into a new buffer, with one space where there was any gap.

        Each text also begins and ends with a space of its own.
        """
        count, indptr = len(self.starts), self.indptr
        before, after = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
        before[1:count] = self.starts[1:] > self.ends[:-1]
        before[indptr[:-1]] = 1
        after[indptr[1:] - 1] = 1
        lengths = self.ends - self.starts
        ends = (before[:count] + lengths + after[:count]).cumsum() - after[:count]
        data = np.full(ends.max(initial=0) + 1 + len(TAIL), ord(" "), np.uint8)
        data[ranges(ends - lengths, lengths)[0]] = self.data.take(ranges(self.starts, lengths)[0])
        return type(self)(data, ends - lengths, ends, indptr)

    def windows(self, shortest: int, longest: int) -> Self:
        """Return every run of that many characters in each text of packed spans."""
        characters = ((self.data & 0xC0) != 0x80).nonzero()[0]
        # A text runs from the space before its first token to the one before the next text's.
        limit = self.ends.max(initial=-1) + 1
        openings = np.append(self.starts - 1, limit)[self.indptr]
        firsts = characters.searchsorted(openings)
        left = firsts[1:].repeat(np.diff(firsts)) - np.arange(firsts[-1])
        counts = np.clip(left - shortest + 1, 0, longest - shortest + 1)
        stops, indptr = ranges(np.arange(len(counts)) + shortest, counts)
        starts = characters[: len(counts)].repeat(counts)
        return type(self)(self.data, starts, characters.take(stops), indptr[firsts])
