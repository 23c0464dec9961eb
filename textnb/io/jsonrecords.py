"""JSON Lines, and JSON arrays read an element at a time."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from textnb.io.batch import Batch, ReadError
from textnb.io.source import RECORD_LIMIT, Source, too_large

_BETWEEN_RECORDS = re.compile(r"[\s,]*")
_LINE_BREAK = re.compile(r"[\r\n]\s*")


def read_json(source: Source) -> Iterator[Batch]:
    """Read either kind, since files named .json and .jsonl hold both."""
    start = source.sample(1).lstrip()
    spread = re.match(r"\[|\{\s*\n", start) and source.options.format != "jsonl"
    source.findings.formats["json" if spread else "jsonl"] = None
    return _read_values(source) if spread else _read_lines(source)


def _batch(source: Source, values: list[Any], texts: list[str], lines: list[int]) -> Batch:
    batch = Batch(source.name, lines, sum(map(len, texts)), objects=values, json=texts)
    if set(map(type, values)) - {dict}:
        for index, value in enumerate(values):
            if isinstance(value, str):
                values[index], texts[index] = {"text": value}, f'{{"text": {texts[index]}}}'
            elif not isinstance(value, dict):
                reason = value if isinstance(value, Exception) else "it is not an {...} object"
                batch.problems[index] = f"not a JSON record: {reason}"
                values[index], texts[index] = {}, json.dumps({"unreadable": texts[index]})
    return batch


def _reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    return error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else str(error)


def _value_or_error(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return ValueError(_reason(error))


def _read_lines(source: Source) -> Iterator[Batch]:
    for first, lines, _ in source.lines():
        texts = list(map(str.strip, lines))
        numbers = list(range(first, first + len(texts)))
        if not all(texts):
            numbers = [number for number, text in zip(numbers, texts, strict=True) if text]
            texts = list(filter(None, texts))
        # One call for all lines is several times faster; the line feeds stop strings from joining.
        values = _value_or_error("[" + ",\n".join(texts) + "]")
        if not isinstance(values, list) or len(values) != len(texts):
            # Files joined with `cat` have a byte-order mark at each joint.
            texts = [text.removeprefix("\ufeff") for text in texts]
            values = list(map(_value_or_error, texts))
        if texts:
            yield _batch(source, values, texts, numbers)


def _read_values(source: Source) -> Iterator[Batch]:
    """Read an array's elements, or objects that follow each other over several lines."""
    decode = json.JSONDecoder().raw_decode
    pieces = codecs.iterdecode(source.chunks(), "utf-8", "surrogateescape")
    text, line, in_array, closed, more = "", 1, False, False, True
    while more:
        # Waiting for an unfinished record to double keeps the time on a long one linear.
        parts, wanted = [text], min(len(text), RECORD_LIMIT - len(text))
        while more and wanted >= 0:
            parts.append(next(pieces, ""))
            wanted, more = wanted - len(parts[-1]), bool(parts[-1])
        text, at = "".join(parts), 0
        source.undecodable = source.undecodable or bool(re.search("[\udc80-\udcff]", text))
        values, texts, lines = [], [], []
        while True:
            start = _BETWEEN_RECORDS.match(text, at).end()  # type: ignore[union-attr]
            line, at = line + text.count("\n", at, start), start
            if closed and at < len(text):
                raise ReadError(
                    f"{source.name}, line {line}: more follows the JSON array; "
                    "write one array of {...} records, or one {...} record a line"
                )
            if text.startswith("]" if in_array else "[", at):
                in_array, closed, at = not in_array, in_array, at + 1
                continue
            try:
                value, end = decode(text, at)
            except (ValueError, RecursionError) as error:
                position = getattr(error, "pos", at)
                cut_off = len(text) - position < 16 or "Unterminated" in str(error)
                if (cut_off and more) or (at == len(text) and not in_array):
                    break
                line += text.count("\n", at, position)
                reason = "it is cut short" if cut_off else _reason(error)
                raise ReadError(f"{source.name}, line {line}: not valid JSON: {reason}") from None
            if end == len(text) and more:
                break
            written = text[at:end]
            values.append(value)
            lines.append(line)
            texts.append(_LINE_BREAK.sub(" ", written) if "\n" in written else written)
            line, at = line + written.count("\n"), end
        text = text[at:]
        if len(text) > RECORD_LIMIT:
            raise too_large(f"{source.name}, line {line}")
        if values:
            yield _batch(source, values, texts, lines)
