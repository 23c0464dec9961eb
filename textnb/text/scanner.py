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


def scan(texts: Sequence[str], alphabet: Alphabet) -> Spans:
    encoded = [text.replace("’", "'").encode("utf-8", "surrogatepass") for text in texts]
    buffer, openings = _joined(encoded, alphabet)
    if buffer.isascii():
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
    inside = word | (roles > _WORD)
    joined = (word[1:] & word[:-1]) | (roles[1:] == _CONTINUES)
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
        self.bytes = (self.data >= 0x80).nonzero()[0]
        values = self.data.take(self.bytes)
        self.leads = (values >= 0xC0).nonzero()[0]
        wide = from_utf8(values.tobytes()).encode("utf-32-le", "surrogatepass")
        self.points = np.frombuffer(wide, "<u4").astype(np.intp)
        self.kinds = alphabet.kinds(self.points)

    def troubled(self) -> Array:
        """Return the positions of the characters that cannot be folded in place."""
        return self.bytes.take(self.leads[self.alphabet.troublesome.take(self.points)])

    def fold_and_classify(self) -> Array:
        """Fold the characters in place and return the role of every byte of the buffer."""
        spellings = self.alphabet.spellings.take(self.points).tobytes()
        self.data[self.bytes] = np.frombuffer(spellings.translate(None, PADDING), np.uint8)
        roles = np.frombuffer(self.buffer.translate(_ROLES), np.uint8)
        alone = self.kinds >= Kind.SIGN.value
        if alone.any():
            places = self.bytes.take(self.leads)
            widths = np.append(self.leads[1:], len(self.bytes)) - self.leads
            continues = _continuations(self.kinds, places[1:] == (places + widths)[:-1])
            roles[self.bytes[(alone | continues).repeat(widths)]] = _CONTINUES
            roles[places[alone > continues]] = _OPENS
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
