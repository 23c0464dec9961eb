"""The verdict header: taking forged ones out of raw bytes, and putting ours in.

Nothing here can fail, whatever the bytes, so a message survives any fault elsewhere.
"""

import re

HEADER = "X-Textnb"

# The line that opens a message in an mbox. With a colon it is a From header in an old style.
ENVELOPE = rb"From (?![ \t]*+:)[^\n]*+\n"
_VERDICT = rb"(?i:%s)[ \t]*+:[^\n]*+(?:\n[ \t][^\n]*+)*+\n?" % HEADER.encode()
_VERDICTS = re.compile(rb"(?m)^" + _VERDICT)
_LEADING = re.compile(rb"(?:%s|%s)*+" % (ENVELOPE, _VERDICT))
# A line that starts with a blank would become a part of our header if it came after it.
_BEFORE_OURS = re.compile(rb"(?:%s)?+(?:[ \t][^\n]*+\n)*+" % ENVELOPE)
# procmail reads on past a line of only CR, so among LF line ends that does not end the header.
_EMPTY_LINE = {b"\n": re.compile(rb"\n\n"), b"\r\n": re.compile(rb"\n\r?\n")}


def without_verdicts(message: bytes) -> bytes:
    """Return the message without our header, in any letter case and however it is folded."""
    if message.startswith((b"\n", b"\r\n")):
        return message
    empty_line = _EMPTY_LINE[_line_end(message)].search(message)
    end = empty_line.start() + 1 if empty_line else len(message)
    head = message[:end]
    if HEADER.lower().encode() not in head.lower():
        return message
    return b"".join([_VERDICTS.sub(b"", head), memoryview(message)[end:]])


def stamped(message: bytes, verdict: str, probability: float) -> bytes:
    """Return the message with one verdict header, the first, and every other byte as it was."""
    line = f"{HEADER}: {verdict}; probability={probability:.6f}".encode() + _line_end(message)
    message = without_verdicts(message)
    place = _end_of(_BEFORE_OURS, message)
    return b"".join([message[:place], line, memoryview(message)[place:]])


def _line_end(message: bytes) -> bytes:
    # The delivery agent writes the envelope line, and may end it otherwise than the rest.
    end = message.find(b"\n", _end_of(_LEADING, message))
    if end < 0:
        end = message.rfind(b"\n")
    return b"\r\n" if end > 0 and message[end - 1 : end] == b"\r" else b"\n"


def _end_of(opening: re.Pattern[bytes], message: bytes) -> int:
    match = opening.match(message)
    return match.end() if match else 0
