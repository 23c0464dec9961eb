"""A file's format, from its name and its first lines."""

import json
import re
from typing import Any

from textnb.io.batch import ReadError, fold
from textnb.io.errors import setting
from textnb.io.formats import SUFFIXES
from textnb.io.guess.dialect import looks_delimited
from textnb.io.guess.names import ID_NAMES, KNOWN_NAMES
from textnb.io.source import SourceFile

_UNREAD = {
    **dict.fromkeys((".yml", ".yaml"), "YAML"),
    **dict.fromkeys((".doc", ".docx", ".odt", ".pdf", ".rtf"), "a formatted document"),
    **dict.fromkeys((".7z", ".rar", ".zst"), "packed in a way that only its own program undoes"),
    ".numbers": "a Numbers spreadsheet",
    ".xml": "XML",
}
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*["}]|\s*\[\s*(\[\s*"|"[^\n]*"\s*[],]|\]\s*$)')
_ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\s", re.IGNORECASE)
_FASTTEXT_MARK = re.compile(r"(?<!\S)__label__\S+")
_JSON_KEY = re.compile(r'"([^"\\]{1,100})"\s*:\s*(\[\s*[\[{]|[^\s\[{])')
_JSON_OPENS_WITH_CONTAINER = re.compile(r'\{\s*"[^"]*"\s*:\s*[\[{]')
# The magic number, and the first byte of a page's header, which no text has.
_PARQUET_START = b"PAR1\x15"
_TOP_LINES = 10


def find_format(source: SourceFile) -> str:
    if format := source.options.format or SUFFIXES.get(source.suffix):
        return format
    if source.options.delimiter:
        return "csv"
    if kind := _UNREAD.get(source.suffix):
        raise ReadError(
            f"{source.name} is {kind}, which is not read; save its records as CSV or JSON Lines, "
            "with the columns text and label, or pass ",
            setting("format", "lines"),
            " if each line is a text",
        )
    if source.stream.peek(len(_PARQUET_START)).startswith(_PARQUET_START):
        return "parquet"
    # A first look that waits for no more than has arrived lets JSON on a pipe be answered at once.
    if _JSON_START.match(source.sample(1)) or _JSON_START.match(source.sample()):
        return "json"
    if _ARFF_START.match(source.sample()):
        return "arff"
    top = source.sample().lstrip().split("\n", _TOP_LINES)[:_TOP_LINES]
    if sum(bool(_FASTTEXT_MARK.search(line)) for line in top) * 2 >= sum(map(bool, top)) > 0:
        return "fasttext"
    return "csv" if source.options.header or looks_delimited(source) else "lines"


def commas_end_labels(source: SourceFile) -> bool:
    """Tell `__label__pos,the text`, on every line, from labels that hold a comma."""
    lines = map(_FASTTEXT_MARK.findall, source.sample().split("\n")[:-1] or [source.sample()])
    return all("," in marks[-1] for marks in lines if marks)


def find_json_layout(source: SourceFile) -> str:
    """Return "lines", "values" (an array, or objects over several lines) or "wrapped"."""
    if source.options.json_key is not None:
        return "wrapped"
    if source.options.format == "jsonl":
        return "lines"
    start = source.sample(1).lstrip()
    if start.startswith("{") and _is_wrapper(source):
        return "wrapped"
    return "values" if re.match(r"\[|\{\s*\n", start) else "lines"


def _is_wrapper(source: SourceFile) -> bool:
    """Tell an object that holds all the records from one that is the first of them."""
    columns = (KNOWN_NAMES - ID_NAMES) | source.options.expected_names
    text = source.sample(1).lstrip()
    try:
        first, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError) as error:
        # Longer than the sample, or broken: go by the keys that come before the fault.
        cut = "Unterminated" in str(error)
        for key, value in _JSON_KEY.findall(text if cut else text[: getattr(error, "pos", 0)]):
            if value.startswith("[") or fold(key) in columns:
                return bool(value.startswith("["))
        return bool(_JSON_OPENS_WITH_CONTAINER.match(text)) and "}\n{" not in text
    plain = [key for key, value in first.items() if not isinstance(value, dict | list)]
    if text[end:].strip() or not columns.isdisjoint(map(fold, plain)):
        return False
    return any(map(is_record_list, first.values())) or (bool(first) and not plain)


def is_record_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)
