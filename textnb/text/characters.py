"""Characters as UTF-8, as code points, and as a reader sees them."""

import unicodedata
from itertools import pairwise

import numpy as np

from textnb.core.csr import Array
from textnb.text.tokens.rules import Kind, current_rules

# UTF-8 never uses this byte.
PADDING = b"\xff"
# The bytes in a character, by its first byte.
WIDTHS = np.repeat([1, 2, 3, 4], [0xC0, 0x20, 0x10, 0x10])
# NFKC turns the Korean letters that are typed alone, as in ㅋㅋ, into forms meant for combining.
_TYPED_JAMO = {ord(unicodedata.normalize("NFKC", chr(p))): p for p in range(0x3131, 0x3164)}


def utf8(text: str) -> bytes:
    """Encode text; a lone surrogate, which broken input can hold, passes as a symbol."""
    return text.encode("utf-8", "surrogatepass")


def from_utf8(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def code_points(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def as_written(term: str) -> str:
    """Close the spaces between the tokens of a term where their script has none."""
    if term.isascii():
        return term
    tokens = term.split(" ")
    written = tokens[:1]
    for before, after in pairwise(tokens):
        left, right = _kinds(before), _kinds(after)
        touching = left[-1:] == right[:1] == [Kind.UNSPACED] or left == right == [Kind.SYLLABLE]
        written.append(after if touching else f" {after}")
    return "".join(written).translate(_TYPED_JAMO)


def _kinds(token: str) -> list[int]:
    kinds = current_rules().kinds(code_points(token))
    return [kind for kind in kinds.tolist() if kind != Kind.MARK]
