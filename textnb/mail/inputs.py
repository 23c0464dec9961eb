"""The messages and labels that a caller hands to a filter."""

import os
from collections.abc import Iterator
from email.message import Message
from typing import Any

from textnb.core.labels import one_column
from textnb.core.targets import in_step
from textnb.mail.ledger import CLASSES
from textnb.mail.message import Mail, ParsedMessage, parse_or_note
from textnb.mail.mime import PastLimitError


def each_message(messages: Any) -> Iterator[Mail]:
    if isinstance(messages, os.PathLike):
        yield from (message for _, message in named_messages(messages))
    elif isinstance(messages, bytes | bytearray | Message | ParsedMessage):
        yield messages if not isinstance(messages, bytearray) else bytes(messages)
    elif isinstance(messages, str):
        raise TypeError(
            "one str could be a message or a path; put a message in a list, or use pathlib.Path"
        )
    elif hasattr(messages, "get_bytes"):  # A mailbox; writing its messages anew would alter them.
        yield from map(messages.get_bytes, messages.iterkeys())
    else:
        yield from one_column(messages, "messages")


def named_messages(messages: Any) -> Iterator[tuple[str | int, Mail]]:
    """Like `each_message`, with each one's path, key or index.

    It also leaves out what a `mailbox` object has marked as deleted, so it is for calls that pair
    no label or result with each key of the mailbox.
    """
    if isinstance(messages, os.PathLike):
        from textnb.mail.sources import find_messages  # A filter in delivery has no use for it.

        for found in find_messages(messages):
            if found.problem:
                raise ValueError(f"{found.name} {found.problem}")
            yield found.name, found.data
    elif hasattr(messages, "get_bytes"):
        yield from _undeleted(messages)
    else:
        yield from enumerate(each_message(messages))


def _undeleted(messages: Any) -> Iterator[tuple[str | int, bytes]]:
    import mailbox

    from textnb.mail.deleted import has_deleted_field, has_deleted_name

    is_maildir = isinstance(messages, mailbox.Maildir)
    for key in messages.iterkeys():
        # Before Python 3.13, the public way to a Maildir's flags parses the whole message.
        if is_maildir and has_deleted_name(os.path.basename(messages._lookup(key))):
            continue
        data = messages.get_bytes(key)
        if not has_deleted_field(data, in_mbox=not is_maildir):
            yield key, data


def with_labels(messages: Any, labels: Any) -> Iterator[tuple[Mail, str]]:
    if labels is None:
        raise ValueError('no labels were given; pass "spam" or "ham" for each message')
    one_by_one = ([message] for message in each_message(messages))
    for (message,), (label,) in in_step(one_by_one, "messages", label=labels):
        yield message, checked_label(label)


def checked_label(label: object) -> str:
    if not isinstance(label, str) or label not in CLASSES:
        raise ValueError(f'a mail filter\'s labels are "spam" and "ham", not {label!r}')
    return str(label)


def parse_for_counting(message: Mail, index: int) -> ParsedMessage:
    if (parsed := parse_or_note(message)).note:
        raise PastLimitError(
            f"the message at index {index} cannot be counted: {parsed.note}; leave it out"
        )
    return parsed
