"""Finding the default tokens of many texts at once."""

from collections.abc import Sequence
from itertools import filterfalse, repeat

import numpy as np

from textnb.core.csr import Array, offsets, run_starts
from textnb.text.characters import PADDING, WIDTHS, code_points, from_utf8
from textnb.text.spans import TAIL, Spans
from textnb.text.tokens.alphabet import (
    APOSTROPHE,
    CONTINUES,
    MAY_OPEN_EMOTICON,
    OPENS,
    WORD,
    Alphabet,
)
from textnb.text.tokens.rules import CODE_POINTS, Kind

# The kinds of character that can belong to the token before them.
_CONTINUING = bytes([Kind.MARK, Kind.SKIN_TONE, Kind.FLAG_LETTER, Kind.JOINER])
_TAIL_TEXT = TAIL.decode()
_WORD_BYTE, _OPENS_BYTE, _CONTINUES_BYTE = (bytes([role]) for role in (WORD, OPENS, CONTINUES))


def scan(texts: Sequence[str], alphabet: Alphabet) -> tuple[Spans, bool]:
    """Return the tokens, and whether any of them is a syllable."""
    # Each text comes after a space.
    if is_ascii := all(map(str.isascii, texts)):
        buffer, sizes = bytearray(" ".join(["", *texts, _TAIL_TEXT]), "ascii"), map(len, texts)
    else:
        texts = _without_irregular(texts, alphabet)
        encoded = list(map(str.encode, texts, repeat("utf-8"), repeat("surrogatepass")))
        buffer, sizes = bytearray(b" ").join([b"", *encoded, TAIL]), map(len, encoded)
    if not alphabet.fold.keep_case:
        buffer = buffer.lower()
    openings = offsets(np.fromiter(sizes, np.int64, len(texts)) + 1)
    role_bytes = buffer.translate(alphabet.roles)
    kinds = b"" if is_ascii else _fold_in_place(buffer, role_bytes, alphabet)
    has_emoticons = _mark_emoticons(buffer, role_bytes, alphabet)

    roles = np.frombuffer(role_bytes, np.uint8)
    word = roles == WORD
    if b"'" in buffer:
        word[1:-1] |= (roles[1:-1] == APOSTROPHE) & word[:-2] & word[2:]
    inside = roles > WORD
    inside |= word
    joined = word[1:] & word[:-1]
    if has_emoticons or not is_ascii:
        joined |= roles[1:] == CONTINUES
    starts = (inside[1:] > joined).nonzero()[0]
    ends = (inside[:-1] > joined).nonzero()[0]
    # Those positions count from the second byte.
    data = np.frombuffer(buffer, np.uint8, offset=1)
    return Spans(data, starts, ends, starts.searchsorted(openings)), Kind.SYLLABLE in kinds


def _mark_emoticons(buffer: bytearray, roles: bytearray, alphabet: Alphabet) -> bool:
    """Give the bytes of each emoticon the roles of a token, and say whether there was any."""
    if int(MAY_OPEN_EMOTICON) not in roles:
        return False
    done = 0
    places = (np.frombuffer(roles, np.uint8) == MAY_OPEN_EMOTICON).nonzero()[0]
    for match in alphabet.emoticons.find(buffer, places):
        start, end = match.span()
        if start >= done and not (match[1] and roles.startswith(_WORD_BYTE, end)):
            roles[start:end] = _OPENS_BYTE.ljust(end - start, _CONTINUES_BYTE)
            done = end
    return done > 0


def _without_irregular(texts: Sequence[str], alphabet: Alphabet) -> Sequence[str]:
    """Fold what `_fold_in_place` cannot fold one character at a time."""
    foreign = list(filterfalse(str.isascii, texts))
    points = code_points("".join(foreign))
    places = (points >= 0x80).nonzero()[0]
    places = places[alphabet.irregular(points.take(places))]
    if not len(places):
        return texts
    lengths = np.fromiter(map(len, foreign), np.int64, len(foreign))
    owners = (~np.fromiter(map(str.isascii, texts), bool, len(texts))).nonzero()[0]
    owners = owners.take(lengths.cumsum().searchsorted(places, "right"))
    pairs = np.sort(owners * CODE_POINTS + points.take(places))
    owners, points = np.divmod(pairs[run_starts(pairs)], CODE_POINTS)
    texts, found = list(texts), list(zip(owners.tolist(), points.tolist(), strict=True))
    whole = {owner for owner, point in found if point not in alphabet.shortcuts}
    for owner, point in found:
        if owner not in whole:
            texts[owner] = texts[owner].replace(chr(point), alphabet.shortcuts[point])
    for owner in whole:
        texts[owner] = alphabet.fold(texts[owner])
    return texts


def _fold_in_place(buffer: bytearray, role_bytes: bytearray, alphabet: Alphabet) -> bytes:
    """Fold the non-ASCII characters, set the roles of their bytes, and return their kinds."""
    data = np.frombuffer(buffer, np.uint8)
    high = data >= 0x80
    encoded = data[high].tobytes()
    points = code_points(from_utf8(encoded)).astype(np.intp)
    kinds = alphabet.kinds(points)
    roles = alphabet.character_roles.take(points).view(np.uint8).reshape(-1, 4)
    present = kinds.tobytes()
    if any(map(present.__contains__, _CONTINUING)) and kinds.max() >= Kind.UNSPACED.value:
        places = (data >= 0xC0).nonzero()[0]
        ends = places + WIDTHS.take(data.take(places))
        continues = _continuations(kinds, places[1:] == ends[:-1])
        roles[continues] = np.maximum(roles[continues], CONTINUES)  # PADDING is higher, and stays
    unpadded = roles.tobytes().translate(None, PADDING)
    np.frombuffer(role_bytes, np.uint8)[high] = np.frombuffer(unpadded, np.uint8)
    spellings = alphabet.spellings.take(points).tobytes().translate(None, PADDING)
    if spellings != encoded:
        data[high] = np.frombuffer(spellings, np.uint8)
    return present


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
