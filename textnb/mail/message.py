"""What the filter reads of a message, and what tells one message from another."""

import codecs
import hashlib
import re
from email.message import Message
from typing import NamedTuple

from textnb.mail.charsets import Decoder
from textnb.mail.links import link_hosts, without_addresses
from textnb.mail.markup.budget import Budget
from textnb.mail.mime import (
    MAX_BYTES,
    TEXT_FIELDS,
    Fields,
    MimePart,
    Parameter,
    PastLimitError,
    header_text,
    parts,
    unfolded,
)
from textnb.mail.verdict_header import ENVELOPE, without_verdicts

IDENTITY_BYTES = 16
MAX_HTML_BYTES = 5_000_000

_FIELDS = {name: name.replace("-", "_") for name in TEXT_FIELDS}
# Each of these bounds what is read, so that a long message weighs and costs no more than it should.
_MOST_FIELDS = 100
_PART_BYTES, _MESSAGE_BYTES = 1 << 19, 1 << 21
_PART_CHARACTERS, _MESSAGE_CHARACTERS = 10_000, 30_000
_MOST_NAMES, _NAME_CHARACTERS = 200, 255

_OPENING = re.compile(rb"\s*+(?:%s)?" % ENVELOPE)
_ESCAPED_FROM = re.compile(rb"\n>++From ")
# The hosts that a message went from and to. Then come software, serial numbers and the time.
_BY_HOST = re.compile(r"by (?<=\bby )[^ ;]++")


class ParsedMessage(NamedTuple):
    text: str  # a line for each field, led by its name; an empty line; the body
    identity: bytes  # messages that share it have the same text
    note: str = ""  # why it was not read, if it was not


Mail = bytes | str | Message | ParsedMessage


def parse_message(message: Mail) -> ParsedMessage:
    """Read any message, however broken, unless it is past a limit."""
    if isinstance(message, ParsedMessage):
        return message
    data = _normalised(_as_bytes(message))
    walk = parts(data)
    top = walk[0]
    fields = [(name, unfolded(value)) for name, value in _limited(top.fields)]
    # The bodies come first, for raw bytes in a field are read in their charset.
    decoder = Decoder()
    content = _Content(decoder)
    for part in walk:
        content.add(part)
    lines = [_line(name, value, decoder) for name, value in fields if name in _FIELDS]
    # Saved models hold these digests, so what goes into one can never change.
    # sha256 is the hash that processors have instructions for.
    digest = hashlib.sha256("\n".join([*map(":".join, fields), "\n"]).encode())
    digest.update(memoryview(data)[top.body_start :])
    text = "\n".join(lines + content.lines()) + "\n\n" + "\n".join(content.texts)
    return ParsedMessage(text, digest.digest()[:IDENTITY_BYTES])


def parse_or_note(message: Mail) -> ParsedMessage:
    """Like `parse_message`, but a message past a limit gives no text, and a note."""
    try:
        return parse_message(message)
    except PastLimitError as error:
        return ParsedMessage("", b"", str(error))


def _as_bytes(message: object) -> bytes:
    if isinstance(message, bytes | bytearray | memoryview):
        return bytes(message)
    if isinstance(message, str):
        try:
            return message.encode(errors="surrogateescape")
        except UnicodeEncodeError:
            return message.encode(errors="replace")
    if isinstance(message, Message):
        try:
            return message.as_bytes()
        except UnicodeEncodeError:  # It was parsed from a str.
            return _as_bytes(message.as_string())
    raise TypeError(
        f"expected a message as bytes, a str or an email.message.Message, "
        f"but got {type(message).__name__}"
    )


def _normalised(data: bytes) -> bytes:
    """Undo what filtering a message, saving it or keeping it in an mbox does to its bytes."""
    data = without_verdicts(data)
    if len(data) > MAX_BYTES:
        raise PastLimitError(f"it is larger than {MAX_BYTES // 10**6} MB")
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if b"\r" in data:
        data = data.replace(b"\r\n" if b"\n" in data else b"\r", b"\n")
    if b">From " in data:
        data = _ESCAPED_FROM.sub(b"\nFrom ", data)
    opening = _OPENING.match(data)
    return data[opening.end() if opening else 0 :].rstrip()


def _limited(fields: Fields) -> Fields:
    if len(fields) <= _MOST_FIELDS:
        return fields
    # A flood of one field must not push out the others.
    return [*fields[:_MOST_FIELDS], *dict(reversed(fields[_MOST_FIELDS:])).items()]


def _line(name: str, value: str, decoder: Decoder) -> str:
    """Return a field's line, without what says only when it came, and not from whom."""
    text = header_text(value, decoder)
    if name == "received":
        by_host = _BY_HOST.search(text)
        text = text[: by_host.end()] if by_host else text.partition(";")[0]
    elif name == "message-id":
        text = text.rpartition("@")[2]
    return f"{_FIELDS[name]}: {text}"


class _Content:
    """Gathers what the parts of one message hold."""

    def __init__(self, decoder: Decoder) -> None:
        self.texts: list[str] = []
        self._decoder = decoder
        self._names: dict[str, dict[str, None]] = {"link": {}, "part": {}, "attachment": {}}
        self._file_names: dict[Parameter, None] = {}
        self._bytes_left, self._characters_left = _MESSAGE_BYTES, _MESSAGE_CHARACTERS
        self._html_bytes, self._budget = 0, Budget()

    def add(self, part: MimePart) -> None:
        declared = part.declared
        if declared.media_type:
            self._note("part", [part.media_type, declared.charset, declared.encoding])
        if declared.file_name.value and len(self._file_names) < _MOST_NAMES:
            self._file_names[declared.file_name] = None
        if not part.shown or part.body is None:
            return
        if part.media_type == "text/html":
            self._add_html(part, len(part.body))
        elif part.media_type.startswith("text/") and self._bytes_left > 0:
            most = min(_PART_BYTES, self._bytes_left)
            self._bytes_left -= min(most, len(part.body))
            text = part.text(most, self._decoder)
            self._add_text(text, link_hosts(text), is_html=False)

    def _add_html(self, part: MimePart, size: int) -> None:
        # Its patterns are slow to compile.
        from textnb.mail.markup.content import visible_content

        # HTML is read whole or not at all: its end may hide its start, or be all that is seen.
        self._html_bytes += size
        if self._html_bytes > MAX_HTML_BYTES:
            raise PastLimitError(f"it has more than {MAX_HTML_BYTES // 10**6} MB of HTML")
        text, hosts = visible_content(part.text(size, self._decoder), self._budget)
        self._add_text(text, hosts, is_html=True)

    def _add_text(self, text: str, hosts: list[str], is_html: bool) -> None:
        self._note("link", hosts)
        text = without_addresses(text)
        room = min(_PART_CHARACTERS, self._characters_left)
        if is_html or len(text) > room:
            # Blank space takes up none of the room.
            text = " ".join(text.split(None, room)[:room])[:room]
        self._characters_left -= len(text)
        self.texts.append(text)

    def lines(self) -> list[str]:
        self._note("attachment", [name.text(self._decoder) for name in self._file_names])
        listed = ((field, " ".join(names).split()) for field, names in self._names.items())
        return [f"{field}: {' '.join(words)}" for field, words in listed if words]

    def _note(self, field: str, names: list[str]) -> None:
        known = self._names[field]
        for name in dict.fromkeys(names):
            if len(known) < _MOST_NAMES:
                known[name[:_NAME_CHARACTERS]] = None
