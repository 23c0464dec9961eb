"""`textnb.read`: records from the files that people have."""

import os
from collections.abc import Iterable
from typing import Any

from textnb.io.errors import OptionError, option
from textnb.io.examples import Columns, Examples
from textnb.io.formats import FORMATS
from textnb.io.guess.dialect import SPACES
from textnb.io.records import OnBad, RecordStream
from textnb.io.source import Options

Path = str | os.PathLike[str]
_DELIMITER_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
    SPACES: SPACES,
}


def read(
    paths: Path | Iterable[Path],
    *,
    format: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header: bool | None = None,
    quotes: bool | None = None,
    sheet: str | None = None,
    json_key: str | None = None,
    label_file: Path | None = None,
    bad: OnBad = "stop",
    batch_size: int | None = None,
) -> "Reader":
    """Read files, folders, archives or standard input ("-") lazily, in order.

    Whatever is left as None is found from each file. `bad` says what a record that cannot be
    used does: "stop" raises ReadError, "skip" leaves it out and counts it, and "keep" passes it
    on, listed in its batch's `problems`. `batch_size` is in characters. `label_file` holds a
    label a line, for records that have none. A path may go on into an archive: "a.zip/train.csv".
    """
    if format is not None and format not in FORMATS:
        raise ValueError(f"there is no format {format!r}; choose one of {', '.join(FORMATS)}")
    if bad not in ("stop", "skip", "keep"):
        raise ValueError(f"bad must be 'stop', 'skip' or 'keep', not {bad!r}")
    if delimiter is not None:
        delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if not delimiter or not set(delimiter).isdisjoint('"\r\n'):
            problem = f" takes characters other than quotes and line ends, not {delimiter!r}"
            raise OptionError(option("delimiter"), problem)
    elif format == "tsv":
        delimiter = "\t"
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise ValueError(f"there is no encoding {encoding!r}; try utf-8 or cp1252") from None
    names = [paths] if isinstance(paths, str | os.PathLike) else paths
    labels = None if label_file is None else os.fspath(label_file)
    options = Options(format, encoding, delimiter, header, quotes, sheet, json_key, labels)
    return Reader([os.fspath(name) for name in names], options, bad, batch_size)


class Reader(RecordStream):
    """Records, as dicts when iterated, or as examples for a model."""

    def examples(self, text: Columns = None, label: Columns = None, **options: Any) -> Examples:
        """Return batches of inputs and labels, ready for a model. `Examples` has the options."""
        return Examples(self, text, label, **options)

    def texts_and_labels(
        self, text: Columns = None, label: Columns = None, **options: Any
    ) -> tuple[list[str], list[Any]]:
        """Return every text and its label, for `fit(*read(path).texts_and_labels())`."""
        texts: list[str] = []
        labels: list[Any] = []
        for part in self.examples(text, label, **options):
            texts += part.inputs
            labels += part.labels
        return texts, labels
