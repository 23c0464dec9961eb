"""Learning, forgetting and judging whole mailboxes, with an account of every message."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import tee
from typing import NamedTuple

from textnb.io.terminal import counted, with_progress
from textnb.mail.evaluation import MailEvaluation
from textnb.mail.filter import Judgement, MailFilter
from textnb.mail.message import ParsedMessage
from textnb.mail.sources import Found, find_messages
from textnb.mail.workers import parse_many


class NamedMessage(NamedTuple):
    name: str
    label: str  # that its path was given under, if any
    deleted: bool
    is_empty: bool
    message: ParsedMessage


LabelledPaths = list[tuple[str, str]]


def unlabelled(paths: list[str]) -> LabelledPaths:
    return [(path, "") for path in paths]


@dataclass
class Mailboxes:
    """Takes the messages under some paths to a filter, and reports those that need a word."""

    model_path: str
    note: Callable[[str], None]
    warn: Callable[[str], None]
    refuse: Callable[[str, str], None]  # given an unusable message's name and problem; may raise

    def parsed(self, paths: LabelledPaths, with_deleted: bool = False) -> Iterator[NamedMessage]:
        """Yield the messages that can be counted."""
        messages = with_progress(self._read(paths, with_deleted), "reading", "messages")
        for named in filter(self._is_mail, messages):
            if note := named.message.note:
                self.refuse(named.name, f"cannot be counted: {note}")
            else:
                yield named

    def learn(self, model: MailFilter, labelled: Iterable[NamedMessage]) -> dict[str, int]:
        """Return how many messages were "learned", "moved" and "already_known"."""
        counts = Counter(learned=0, moved=0, already_known=0)
        labels: deque[str] = deque()

        def messages() -> Iterator[ParsedMessage]:
            given: dict[bytes, str] = {}
            for name, label, _, _, message in labelled:
                earlier = given.get(message.identity)
                if earlier not in (None, label):
                    self.warn(f"{name} was given as both spam and ham; it is learned as {label}")
                if known := earlier or model.label_of(message):
                    counts["already_known" if known == label else "moved"] += 1
                else:
                    counts["learned"] += 1
                given[message.identity] = label
                labels.append(label)
                yield message

        # A label is asked for only after its message.
        model.partial_fit(messages(), iter(lambda: labels.popleft() if labels else None, None))
        return dict(counts)

    def forget(self, model: MailFilter, messages: Iterable[NamedMessage]) -> int:
        """Return how many messages were forgotten."""

        def learned() -> Iterator[ParsedMessage]:
            for name, _, deleted, _, message in messages:
                if model.label_of(message):
                    yield message
                elif not deleted:
                    self.refuse(name, "was never learned")

        before = model.documents_
        return before - model.forget(learned()).documents_

    def judge(self, model: MailFilter, paths: list[str]) -> Iterator[tuple[str, Judgement]]:
        """Yield each message's name and judgement."""
        mine, ahead = tee(self._to_judge(unlabelled(paths)))
        judgements = model.judge_many(named.message for named in ahead)
        return zip((named.name for named in mine), judgements, strict=True)

    def evaluate(self, model: MailFilter, paths: LabelledPaths) -> MailEvaluation:
        messages = with_progress(self._to_judge(paths), "judging", "messages")
        mail = filter(self._is_mail, messages)
        return model.evaluate_named((named.name, named.message, named.label) for named in mail)

    def _is_mail(self, named: NamedMessage) -> bool:
        """Tell a message from a stray file, which is reported."""
        text = named.message.text
        if named.is_empty:
            self.note(f"{named.name} is empty")
        elif text.startswith("\n") and "\0" in text:
            self.refuse(named.name, "is not mail: it has no header, and is not text")
        else:
            return True
        return False

    def _to_judge(self, paths: LabelledPaths) -> Iterator[NamedMessage]:
        for named in self._read(paths, with_deleted=False):
            if named.message.note:
                self.note(f"{named.name} was not read: {named.message.note}")
            yield named

    def _read(self, paths: LabelledPaths, with_deleted: bool) -> Iterator[NamedMessage]:
        waiting: deque[tuple[str, str, bool, bool]] = deque()

        def messages() -> Iterator[bytes]:
            for path, label in paths:
                for name, data, problem, deleted in self._found(path, with_deleted):
                    if problem:
                        self.refuse(name, problem)
                    else:
                        waiting.append((name, label, deleted, not data or data.isspace()))
                        yield data

        return (NamedMessage(*waiting.popleft(), parsed) for parsed in parse_many(messages()))

    def _found(self, path: str, with_deleted: bool) -> Iterator[Found]:
        # The model and its lock may well be kept in a folder of mail.
        name, real = os.path.basename(self.model_path), os.path.realpath(self.model_path)
        ours = {name + end: real + end for end in ("", ".lock")}
        count = passed_over = 0
        for found in find_messages(path, with_deleted=True):
            own = ours.get(os.path.basename(found.name))
            if found.deleted and not with_deleted:
                passed_over += 1
            elif own is None or own != os.path.realpath(found.name):
                count += 1
                yield found
        if passed_over:
            self.note(f"passed over {counted(passed_over, 'deleted message')} in {path}")
        elif not count:
            self.note(f"{path} holds no messages")
