"""Each character's kind and folded spelling, in tables that are filled as characters are met."""

from functools import lru_cache

import numpy as np

from textnb.core.csr import Array
from textnb.core.memory import zeros
from textnb.text.characters import PADDING, utf8
from textnb.text.tokens.emoticons import Emoticons
from textnb.text.tokens.folding import Folding
from textnb.text.tokens.rules import CODE_POINTS, CONTEXTUAL, KIND_BITS, Kind, Rules

# The role of a byte in the scanner's buffer. From WORD on it is part of a token.
GAP, MAY_OPEN_EMOTICON, APOSTROPHE, WORD, OPENS, CONTINUES = np.arange(6, dtype=np.uint8)
_ROLE_OF = {Kind.LETTER: WORD, Kind.APOSTROPHE: APOSTROPHE, Kind.SIGN: OPENS}


class Alphabet:
    """Most characters fold to something of their own length whatever their neighbours, and can be
    rewritten in place. The others are `irregular`: a text that holds one is folded whole first.
    """

    def __init__(self, rules: Rules, keep_case: bool) -> None:
        self.rules = rules
        self.fold = Folding(rules, keep_case)
        self._classes = rules.classes()
        ascii_characters = bytes(range(128)).decode()
        self.emoticons = Emoticons(list(map(self.fold, rules.emoticons)))
        roles = [_ROLE_OF.get(self._kind(character), GAP) for character in ascii_characters]
        for byte in self.emoticons.first_bytes:
            roles[byte] = max(roles[byte], MAY_OPEN_EMOTICON)
        # Beyond ASCII, this holds only for letters; `character_roles` has the rest.
        self.roles = bytes(roles + [WORD] * 128)
        # Replacing one of these is all that folding it takes, and much quicker.
        self.shortcuts = {
            ord(old): new
            for old, new in self.fold.replacements
            if len(old) == 1 and new.isascii() and not self._classes.item(ord(old)) & CONTEXTUAL
        }
        self._irregular = zeros(CODE_POINTS, bool)
        self.spellings = zeros(CODE_POINTS, "S4")  # folded UTF-8, filled up with PADDING
        self.character_roles = zeros(CODE_POINTS, "S4")  # of those bytes, filled up alike
        self._kinds = zeros(CODE_POINTS, np.uint8)

    def kinds(self, points: Array) -> Array:
        """Return the kind of each non-ASCII code point; GAP for one that folds to ASCII."""
        kinds = self._kinds.take(points)
        if np.count_nonzero(kinds) == len(kinds):
            return kinds
        for point in set(points[kinds == Kind.UNSEEN].tolist()):
            self._learn(point)
        return self._kinds.take(points)

    def irregular(self, points: Array) -> Array:
        self.kinds(points)
        return self._irregular.take(points)

    def _kind(self, character: str) -> Kind:
        return Kind(self._classes.item(ord(character)) & KIND_BITS)

    def _learn(self, point: int) -> None:
        character = chr(point)
        width = len(utf8(character))
        folded = self.fold(character)
        if folded.isascii():
            # Blanks may fill up what is left, so long as they cannot split a word.
            fits = 0 < len(folded) <= width and {*map(self._kind, folded)} <= {Kind.GAP, Kind.SIGN}
            # Nor may they split an emoticon, so they go on the side where none can go on.
            if fits and folded[-1] in self.emoticons.leading:
                fits = folded[0] not in self.emoticons.trailing
                folded = folded.rjust(width)
        else:
            fits = len(folded) == 1 and len(utf8(folded)) == width
            fits = fits and not self._classes.item(ord(folded)) & CONTEXTUAL
        if not (folded or self._kind(character) is Kind.JOINER):
            self.shortcuts[point] = ""  # such as a zero-width space or a mark of direction
        if not fits:
            folded = character
        kind = Kind.GAP if folded.isascii() else self._kind(folded)
        spelling = b"" if kind is Kind.GAP and not folded.isascii() else utf8(folded)
        self._irregular[point] = not fits
        spelling = spelling.ljust(width)
        alone = bytes([OPENS] + [CONTINUES] * (width - 1))
        roles = alone if kind >= Kind.SIGN else spelling.translate(self.roles)
        self.spellings[point] = spelling.ljust(4, PADDING)
        self.character_roles[point] = roles.ljust(4, PADDING)
        # Last, since other threads take a kind to mean that the rest is in place.
        self._kinds[point] = kind


@lru_cache(maxsize=8)
def alphabet(rules: Rules, keep_case: bool) -> Alphabet:
    return Alphabet(rules, keep_case)
