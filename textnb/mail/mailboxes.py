"""Learning, forgetting and judging whole mailboxes, with an account of every message."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import tee
from operator import itemgetter
from typing import NamedTuple

from textnb.io.terminal import counted, with_progress
from textnb.mail.evaluation import MailEvaluation
from textnb.mail.filter import Judgement, MailFilter
from textnb.mail.message import ParsedMessage, parse_or_note
from textnb.mail.sources import Found, find_messages


class NamedMessage(NamedTuple):
    name: str
    message: ParsedMessage
    deleted: bool


@dataclass
class Mailboxes:
    """Takes the messages under some paths to a filter, and reports those that need a word."""

    model_path: str
    note: Callable[[str], None]
    warn: Callable[[str], None]
    refuse: Callable[[str, str], None]  # given an unusable message's name and problem; may raise

    def parsed(self, paths: list[str], with_deleted: bool = False) -> Iterator[NamedMessage]:
        """Yield the messages that can be counted."""
        read = with_progress(self._read(paths, with_deleted), "reading", "messages")
        for (name, data, _, deleted), message in read:
            if not data or data.isspace():
                self.note(f"{name} is empty")
            elif message.note:
                self.refuse(name, f"cannot be counted: {message.note}")
            elif message.text.startswith("\n") and "\0" in message.text:
                self.refuse(name, "is not mail: it has no header, and is not text")
            else:
                yield NamedMessage(name, message, deleted)

    def learn(
        self, model: MailFilter, labelled: Iterable[tuple[NamedMessage, str]]
    ) -> dict[str, int]:
        """Return how many messages were "learned", "moved" and "already_known"."""
        counts = Counter(learned=0, moved=0, already_known=0)
        labels: deque[str] = deque()

        def messages() -> Iterator[ParsedMessage]:
            given: dict[bytes, str] = {}
            for (name, message, _), label in labelled:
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
            for name, message, deleted in messages:
                if model.label_of(message):
                    yield message
                elif not deleted:
                    self.refuse(name, "was never learned")

        before = model.documents_
        return before - model.forget(learned()).documents_

    def judge(self, model: MailFilter, paths: list[str]) -> Iterator[tuple[str, Judgement]]:
        """Yield each message's name and judgement."""
        mine, ahead = tee(self._to_judge(paths))
        return zip(
            map(itemgetter(0), mine), model.judge_many(map(itemgetter(1), ahead)), strict=True
        )

    def evaluate(self, model: MailFilter, sources: list[tuple[str, list[str]]]) -> MailEvaluation:
        """Each source is a label and the paths of its mail."""
        labelled = ((*named, label) for label, paths in sources for named in self._to_judge(paths))
        return model.evaluate_named(with_progress(labelled, "judging", "messages"))

    def _to_judge(self, paths: list[str]) -> Iterator[tuple[str, ParsedMessage]]:
        for found, message in self._read(paths, with_deleted=False):
            if message.note:
                self.note(f"{found.name} was not read: {message.note}")
            yield found.name, message

    def _read(self, paths: list[str], with_deleted: bool) -> Iterator[tuple[Found, ParsedMessage]]:
        for found in self._found(paths, with_deleted):
            if found.problem:
                self.refuse(found.name, found.problem)
            else:
                yield found, parse_or_note(found.data)

    def _found(self, paths: list[str], with_deleted: bool) -> Iterator[Found]:
        # The model and its lock may well be kept in a folder of mail.
        name, real = os.path.basename(self.model_path), os.path.realpath(self.model_path)
        ours = {name + end: real + end for end in ("", ".lock")}
        for path in paths:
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
