"""Naming the encoding of bytes. chardet decides; nothing else here guesses."""

import codecs
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress

HEAD_SIZE = 1 << 23
"""The bytes examined. Pass more where there are more, so that a character cut here is no fault."""
# Sound files of a few rows score 0.04 or more, and damaged or mixed ones 0.01 or less.
_MIN_CONFIDENCE = 0.02
_FEW_BYTES = 32


def _detect(head: bytes) -> tuple[str | None, float]:
    import chardet

    found = chardet.detect(
        head,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=HEAD_SIZE,
        compat_names=False,
        no_match_encoding=None,
    )
    if found["encoding"] is None or found["confidence"] < _MIN_CONFIDENCE:
        return None, 0.0
    name = codecs.lookup(found["encoding"]).name
    # An answer of ASCII covers only the head.
    return "utf-8" if name == "ascii" else name, found["confidence"]


def detect_encoding(head: bytes, likely: str | None = None) -> str | None:
    """Return the codec of text that starts with `head`; None if there is next to no confidence.

    A few words that are not Unicode could be in many codecs, so they are taken for a `likely` one.
    """
    found = _detect(head)[0]
    if likely and len(head) <= _FEW_BYTES and not any("utf" in (n or "") for n in (found, likely)):
        with suppress(UnicodeDecodeError):
            head.decode(likely)
            return likely
    return found


def detect_common_encoding(heads: Iterable[bytes]) -> str | None:
    """Return the codec of files that share one: the one with the most confidence in all.

    Their bytes cannot simply be joined. One picture among them, or one file cut in the middle of
    a character, would rule out the right answer for all.
    """
    totals: defaultdict[str | None, float] = defaultdict(float)
    for name, confidence in map(_detect, heads):
        totals[name] += confidence
    return max(totals, key=totals.__getitem__, default=None)
