"""Reading a pool of any size once, and keeping a bounded sample of it."""

from itertools import accumulate
from typing import Any

from textnb.text.chunks import chunks_with_progress

_MOST_CHARACTERS = 20_000_000
# Only this much of a text is read, so that a few huge ones cannot fill the sample.
_LONGEST_TEXT = 20_000
_KEY_BYTES = 8
_PAST_EVERY_KEY = b"\xff" * (_KEY_BYTES + 1)


def sampled(pool: Any, most_texts: int) -> list[str]:
    """Return the distinct, non-blank texts with the lowest hashes: the same in any order."""
    # Importing it loads OpenSSL, which a model without a pool should not pay for.
    from hashlib import blake2b

    kept: dict[bytes, str] = {}
    limit, characters = _PAST_EVERY_KEY, 0
    for chunk in chunks_with_progress(pool, "reading"):
        for whole in chunk:
            text = whole[:_LONGEST_TEXT]
            key = blake2b(text.encode(errors="surrogatepass"), digest_size=_KEY_BYTES).digest()
            if key < limit and text.strip():
                kept[key] = text
                characters += len(text)
        if len(kept) > 2 * most_texts or characters > 2 * _MOST_CHARACTERS:
            kept, limit = _lowest(kept, limit, most_texts)
            characters = sum(map(len, kept.values()))
    return list(_lowest(kept, limit, most_texts)[0].values())


def _lowest(texts: dict[bytes, str], limit: bytes, most: int) -> tuple[dict[bytes, str], bytes]:
    """Return the texts that fit, by rising key, and the lowest key that has been left out."""
    keys = sorted(texts)
    sizes = accumulate(len(texts[key]) for key in keys[:most])
    count = sum(size <= _MOST_CHARACTERS for size in sizes)
    return {key: texts[key] for key in keys[:count]}, [*keys, limit][count]
