"""Cutting a stream of texts into cache-sized chunks."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from textnb.core.labels import one_column
from textnb.io.terminal import with_progress

# Large enough to spread NumPy's cost per call, and small enough to stay in the cache.
CHUNK_CHARACTERS = 1 << 19
CHUNK_TEXTS = 1 << 12
# A generator is drawn on this many texts at a time, since their sizes are not known beforehand.
_DRAW = 128


def chunks(texts: Any, most: int = CHUNK_TEXTS) -> Iterator[list[str]]:
    """Yield the texts, checked, in lists of about `CHUNK_CHARACTERS` and `most` texts at most."""
    source = iter(one_column(texts, "texts"))
    chunk: list[str] = []
    size = done = 0
    while drawn := list(islice(source, min(_DRAW, most - len(chunk)))):
        if set(map(type, drawn)) != {str}:
            _check_texts(drawn, done)
        done += len(drawn)
        if (length := sum(map(len, drawn))) + size < CHUNK_CHARACTERS:
            chunk += drawn
            size += length
        else:
            for text in drawn:
                chunk.append(text)
                if (size := size + len(text)) >= CHUNK_CHARACTERS:
                    yield chunk
                    chunk, size = [], 0
        if len(chunk) >= min(most, CHUNK_TEXTS):
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _check_texts(texts: list[Any], before: int) -> None:
    for index, text in enumerate(texts, before):
        if isinstance(text, bytes):
            raise TypeError(f"the text at index {index} is bytes; decode it to a str first")
        if isinstance(text, dict | tuple | list):
            raise ValueError(
                f"the text at index {index} is a {type(text).__name__}, not a string; "
                "join its words, or give several columns as a data frame or a list of dicts"
            )
        if not isinstance(text, str):
            raise ValueError(
                f"the text at index {index} is {repr(text)[:40]}, not a string; "
                'drop it, or give "" for a missing text'
            )


def chunks_with_progress(texts: Any, verb: str, most: int = CHUNK_TEXTS) -> Iterator[list[str]]:
    texts = one_column(texts, "texts")
    total = len(texts) if isinstance(texts, Sequence) else None
    return with_progress(chunks(texts, most), verb, "texts", len, total)
