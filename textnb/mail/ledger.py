"""Which messages a filter has learned, so that each counts once and a campaign only a few times."""

import hashlib
from collections import Counter
from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from textnb.io.modelfile import Stored, expect
from textnb.mail.message import IDENTITY_BYTES, ParsedMessage

HAM, SPAM = CLASSES = "ham", "spam"
UNSURE = "unsure"  # the third verdict
# Of messages that read alike, such as copies that differ only in their dates, this many count.
_MOST_COPIES = 5

Text = tuple[str, int]  # a label, and a digest of what the filter read


@dataclass
class Ledger:
    messages: dict[bytes, Text] = field(default_factory=dict)  # by identity
    copies: Counter[Text] = field(default_factory=Counter)
    counted: Counter[Text] = field(default_factory=Counter)  # the copies that the counts hold

    def label_of(self, identity: bytes) -> str | None:
        return self.messages[identity][0] if identity in self.messages else None

    def class_counts(self) -> list[int]:
        counts = Counter(label for label, _ in self.messages.values())
        return [counts[label] for label in CLASSES]

    def copy(self) -> Self:
        return type(self)(*map(copy, (self.messages, self.copies, self.counted)))  # type: ignore[arg-type]

    def add(self, message: ParsedMessage, label: str) -> bool:
        """Note a new message, and say whether to count it."""
        digest = hashlib.sha256(message.text.encode(errors="replace")).digest()
        self.messages[message.identity] = text = label, int.from_bytes(digest[:8])
        self.copies[text] += 1
        self.counted[text] += (is_counted := self.counted[text] < _MOST_COPIES)
        return is_counted

    def remove(self, identity: bytes) -> bool:
        """Strike a message out, and say whether to subtract it."""
        text = self.messages.pop(identity)
        self.copies[text] -= 1
        self.counted[text] -= (is_counted := self.counted[text] > self.copies[text])
        return is_counted

    def plus(self, other: Self) -> Self:
        if shared := len(self.messages.keys() & other.messages.keys()):
            raise ValueError(
                f"cannot merge mail models that share messages ({shared:,} in both), which would "
                "count twice; forget them in one, or learn the other's mail instead of merging"
            )
        counts = self.copies + other.copies, self.counted + other.counted
        return type(self)(self.messages | other.messages, *counts)

    def stored(self) -> Stored:
        stored = Stored()
        for name in CLASSES:
            # Sorted, so that the file does not tell in which order the mail came.
            own = sorted(item for item in self.messages.items() if item[1][0] == name)
            identities = np.frombuffer(b"".join(identity for identity, _ in own), np.uint8)
            stored.arrays[f"{name}/identities"] = identities.reshape(-1, IDENTITY_BYTES)
            stored.arrays[f"{name}/texts"] = np.array([text[1] for _, text in own], np.uint64)
            stored.arrays[f"{name}/counted"] = np.array(
                [self.counted[text] for _, text in own], np.uint32
            )
        return stored

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        messages: dict[bytes, Text] = {}
        counted: dict[Text, int] = {}
        size = 0
        for name in CLASSES:
            rows = stored.array(f"{name}/identities", "u", None, IDENTITY_BYTES, high=255)
            identities = rows.astype(np.uint8).view(f"V{IDENTITY_BYTES}").ravel().tolist()
            texts = [
                (name, text) for text in stored.array(f"{name}/texts", "u", len(rows)).tolist()
            ]
            messages.update(zip(identities, texts, strict=True))
            counted.update(
                zip(
                    texts,
                    stored.array(f"{name}/counted", "u", len(rows), high=len(rows)).tolist(),
                    strict=True,
                )
            )
            size += len(rows)
        expect(len(messages) == size, "messages")
        return cls(messages, Counter(messages.values()), Counter(counted))
