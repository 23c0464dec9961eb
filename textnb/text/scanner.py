"""Finding the default tokens of many texts at once."""

from collections.abc import Sequence

import numpy as np

from textnb.models.rows import Array, offsets
from textnb.text.characters import PADDING, Alphabet, Kind, fold, from_utf8, kind_of, utf8
from textnb.text.spans import TAIL, Spans

# The role of a byte. From _WORD on it is part of a token.
_GAP, _APOSTROPHE, _WORD, _OPENS, _CONTINUES = np.arange(5, dtype=np.uint8)
_ROLE_OF = {Kind.LETTER: _WORD, Kind.APOSTROPHE: _APOSTROPHE, Kind.SIGN: _OPENS}
# Gaps beyond ASCII are blanked before this applies, so other high bytes start out as words.
_ROLES = bytes(_ROLE_OF.get(kind_of(chr(byte)), _GAP) for byte in range(128)) + bytes([_WORD]) * 128
# By a character's first byte.
_MORE_BYTES = np.repeat([0, 1, 2, 3], [0xC0, 0x20, 0x10, 0x10])


def scan(texts: Sequence[str], alphabet: Alphabet) -> Spans:
    encoded = [text.replace("’", "'").encode("utf-8", "surrogatepass") for text in texts]
    buffer, openings = _joined(encoded, alphabet)
    if is_ascii := buffer.isascii():
        roles = np.frombuffer(buffer.translate(_ROLES), np.uint8)
    else:
        beyond = _BeyondAscii(buffer, alphabet)
        if len(troubled := beyond.troubled()):
            for number in set((openings.searchsorted(troubled, "right") - 1).tolist()):
                encoded[number] = utf8(fold(texts[number], alphabet.keep_case))
            buffer, openings = _joined(encoded, alphabet)
            beyond = _BeyondAscii(buffer, alphabet)
        roles = beyond.fold_and_classify()

    word = roles == _WORD
    if b"'" in buffer:
        word[1:-1] |= (roles[1:-1] == _APOSTROPHE) & word[:-2] & word[2:]
    inside = roles > _WORD
    inside |= word
    joined = word[1:] & word[:-1]
    if not is_ascii:
        joined |= roles[1:] == _CONTINUES
    starts = (inside[1:] > joined).nonzero()[0]
    ends = (inside[:-1] > joined).nonzero()[0]
    # Those positions count from the second byte.
    return Spans(
        np.frombuffer(buffer, np.uint8, offset=1), starts, ends, starts.searchsorted(openings)
    )


def _joined(encoded: list[bytes], alphabet: Alphabet) -> tuple[bytearray, Array]:
    """Return the texts, each after a space and with ASCII folded, and where those spaces are."""
    buffer = bytearray(b" ").join([b"", *encoded, TAIL]).translate(alphabet.ascii)
    return buffer, offsets(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)


class _BeyondAscii:
    """The non-ASCII characters of a buffer, at a cost that follows their number."""

    def __init__(self, buffer: bytearray, alphabet: Alphabet) -> None:
        self.buffer, self.alphabet = buffer, alphabet
        self.data = np.frombuffer(buffer, np.uint8)
        self.bytes = self.data >= 0x80
        wide = from_utf8(self.data[self.bytes].tobytes()).encode("utf-32-le", "surrogatepass")
        self.points = np.frombuffer(wide, "<u4").astype(np.intp)
        self.kinds = alphabet.kinds(self.points)

    def places(self) -> Array:
        return (self.data >= 0xC0).nonzero()[0]

    def troubled(self) -> Array:
        """Return the positions of the characters that cannot be folded in place."""
        which = self.alphabet.troublesome.take(self.points).nonzero()[0]
        return self.places().take(which) if len(which) else which

    def fold_and_classify(self) -> Array:
        """Fold the characters in place and return the role of every byte of the buffer."""
        alone = self.kinds >= Kind.SIGN.value
        places = self.places() if np.count_nonzero(alone) else self.points[:0]
        lasts = places + _MORE_BYTES.take(self.data.take(places))
        spellings = self.alphabet.spellings.take(self.points).tobytes()
        self.data[self.bytes] = np.frombuffer(spellings.translate(None, PADDING), np.uint8)
        roles = np.frombuffer(self.buffer.translate(_ROLES), np.uint8)
        if len(places):
            continues = _continuations(self.kinds, places[1:] - 1 == lasts[:-1])
            apart = (alone | continues).nonzero()[0]
            places, lasts = places.take(apart), lasts.take(apart)
            # A character has two to four bytes, so these reach all of them.
            roles[lasts] = roles[lasts - 1] = roles[places + 1] = _CONTINUES
            roles[places] = _OPENS + continues.take(apart)
        return roles


def _continuations(kinds: Array, touches: Array) -> Array:
    """Mark the characters that belong to the emoji or unspaced letter before them.

    `touches[i]` says whether character `i + 1` comes directly after character `i`.
    """
    continues = np.zeros(len(kinds), bool)
    before, after = kinds[:-1], kinds[1:]
    if kinds.max() > Kind.PICTOGRAPH.value:
        toned = (before == Kind.PICTOGRAPH.value) & (after == Kind.SKIN_TONE.value)
        joining = (before == Kind.JOINER.value) | (after == Kind.JOINER.value)
        flags = touches & (before == after) & (after == Kind.FLAG_LETTER.value)
        # Flag letters pair off from the start of their run.
        second = (np.arange(1, len(kinds)) - _run_openers(flags)) % 2 == 1
        continues[1:] = (touches & (toned | joining)) | second
    if (marks := touches & (after == Kind.MARK.value)).any():
        continues[1:] |= marks & (kinds.take(_run_openers(marks)) >= Kind.UNSPACED.value)
    return continues


def _run_openers(follows: Array) -> Array:
    """For characters 1, 2, ..., return the latest one that does not follow on from another."""
    return np.maximum.accumulate(np.arange(1, len(follows) + 1) * ~follows)
