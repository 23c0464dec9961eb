"""What a reader sees of HTML, and where its links lead.

Every pattern takes linear time. `html.parser` would handle each tag in Python.
"""

import html
import re

_UNSEEN = re.compile(
    r"<(?:!(?=--).*?(?:--!?>|\Z)|(style|script)[\s/>].*?(?:</\1\b[^<>]*+>?|\Z))",
    re.DOTALL | re.IGNORECASE,
)
# These do not part words, which spam exploits: fr<b></b>ee.
_INLINE = re.compile(
    r"</?(?:a|b|i|u|s|em|strong|font|span|small|big|sub|sup|wbr)\b[^<>]*+>", re.IGNORECASE
)
_TAG = re.compile(r"<[A-Za-z/!?][^<>]*+>")
# `html.unescape` raises on a number of thousands of digits.
_LONG_NUMBER = re.compile(r"&#\d{100,}+")
# What stands before an @ is a user's name, and may be made to look like a host.
_HOST = re.compile(r"://(?:[^\s/?#@<>\"']*+@)?([\w.%-]++)")
_ADDRESS = re.compile(r"://[^\s<>\"]*+")


def visible_text(markup: str) -> str:
    text = _TAG.sub(" ", _INLINE.sub("", _UNSEEN.sub("", markup)))
    return html.unescape(_LONG_NUMBER.sub(" ", text.replace("&nbsp;", " ")))


def link_hosts(text: str) -> list[str]:
    return _HOST.findall(text)


def without_addresses(text: str) -> str:
    """Leave only the scheme of each link: its many pieces would outvote the words around it."""
    return _ADDRESS.sub(" ", text)
