"""A text a line, bare or with fastText's `__label__` marks."""

import re
from collections.abc import Iterator
from itertools import repeat

from textnb.io.batch import Batch
from textnb.io.source import Source

# The look-behind comes second so that the search can skip ahead to the literal.
LABEL_MARK = re.compile(r"__label__(?<!\S__label__)(\S+)[ \t]*")


def read_lines(source: Source) -> Iterator[Batch]:
    source.findings.formats["lines"] = None
    for first, lines, size in source.lines():
        texts = list(map(str.rstrip, lines, repeat("\r\n")))
        yield Batch(source.name, list(range(first, first + len(lines))), size, {"text": texts})


def read_fasttext(source: Source) -> Iterator[Batch]:
    """A line's label is a string, a list if it has several marks, or None if it has none."""
    source.findings.formats["fasttext"] = None
    for first, lines, size in source.lines():
        numbers = [number for number, line in enumerate(lines, first) if not line.isspace()]
        parts = [LABEL_MARK.split(lines[number - first]) for number in numbers]
        labels = [part[1] if len(part) == 3 else part[1::2] or None for part in parts]
        texts = ["".join(part[::2]).strip() for part in parts]
        yield Batch(source.name, numbers, size, {"label": labels, "text": texts})
