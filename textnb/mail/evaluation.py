"""How a filter did on labelled mail, in the measures of the TREC spam track."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.probability import roc_auc
from textnb.io.terminal import aligned, counted, printable
from textnb.mail.ledger import CLASSES, HAM, SPAM, UNSURE


class JudgedMessage(NamedTuple):
    name: str | int  # a path, a mailbox's key, or else an index among the messages of its class
    label: str
    verdict: str
    probability: float
    score: float
    learned: bool = False


@dataclass(frozen=True)
class MailEvaluation:
    ham: int
    spam: int
    ham_lost: int  # marked spam
    spam_missed: int  # marked ham or unsure
    ham_unsure: int
    spam_unsure: int
    one_minus_roca: float | None  # the area above the ROC curve, if both classes were given
    already_learned: int
    lost: list[JudgedMessage]  # the ham that was marked spam, highest score first

    @classmethod
    def of(cls, judged: Iterable[JudgedMessage]) -> Self:
        messages = sorted(judged, key=lambda message: -message.score)
        if not messages:
            raise ValueError("found no messages to evaluate; give some spam, ham or both")
        cells = Counter((message.label, message.verdict) for message in messages)
        ham, spam = (np.array([m.score for m in messages if m.label == name]) for name in CLASSES)
        return cls(
            ham=len(ham),
            spam=len(spam),
            ham_lost=cells[HAM, SPAM],
            spam_missed=len(spam) - cells[SPAM, SPAM],
            ham_unsure=cells[HAM, UNSURE],
            spam_unsure=cells[SPAM, UNSURE],
            one_minus_roca=roc_auc(ham, spam),
            already_learned=sum(message.learned for message in messages),
            lost=[m for m in messages if (m.label, m.verdict) == (HAM, SPAM)],
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON can hold them."""
        lost = [{"path": m.name, "probability": m.probability, "score": m.score} for m in self.lost]
        return vars(self) | {"lost": lost}

    def __str__(self) -> str:
        rows = [
            [what, f"{count:,}", f"of {total:,}", f"{count / total:.2%}"]
            for what, count, total in (
                ("ham lost (marked spam)", self.ham_lost, self.ham),
                ("ham unsure", self.ham_unsure, self.ham),
                ("spam missed (ham or unsure)", self.spam_missed, self.spam),
                ("spam unsure", self.spam_unsure, self.spam),
            )
            if total
        ]
        if self.one_minus_roca is not None:
            rows.append(["1-ROCA", "", "", f"{self.one_minus_roca:.3%}"])
        paragraphs = [aligned(rows)]
        if self.lost:
            lines = (f"  {m.probability:.6f}  {printable(m.name)}" for m in self.lost)
            paragraphs.append("\n".join(["Ham lost, with its probability of spam:", *lines]))
        if self.already_learned:
            paragraphs.append(
                f"The filter has already learned {self.already_learned:,} of the "
                f"{counted(self.ham + self.spam, 'message')}, so expect it to do worse on new mail."
            )
        return "\n\n".join(paragraphs)
