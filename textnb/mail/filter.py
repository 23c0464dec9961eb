"""The spam filter for raw messages."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import tee
from operator import itemgetter
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.blend.classifier import BlendedClassifier
from textnb.blend.history import Outcomes
from textnb.blend.model import Model
from textnb.blend.sources import Sources
from textnb.blend.weightings import recipe
from textnb.core.classifier import Prediction, Scored
from textnb.core.csr import Array
from textnb.core.estimator import check_number
from textnb.core.explanation import Contribution, Explanation
from textnb.core.labels import Label
from textnb.core.threads import in_threads
from textnb.io.modelfile import Stored, expect
from textnb.mail.cutoffs import Cutoffs, cautious_cutoffs, spam_probability
from textnb.mail.evaluation import JudgedMessage, MailEvaluation
from textnb.mail.inputs import (
    checked_label,
    each_message,
    named_messages,
    parse_for_counting,
    with_labels,
)
from textnb.mail.ledger import CLASSES, HAM, SPAM, UNSURE, Ledger
from textnb.mail.message import Mail, parse_message, parse_or_note
from textnb.mail.terms import FieldFinder, MailSource
from textnb.mail.verdict_header import with_verdict
from textnb.text import learning
from textnb.text.chunks import chunks
from textnb.text.learning import TEXT, text_source
from textnb.text.terms import Documents
from textnb.text.tokenizer import Tokenizer


class Judgement(NamedTuple):
    verdict: str  # "spam", "ham" or "unsure"
    probability: float  # of spam, whatever the verdict
    score: float  # the log-odds of spam, which still ranks messages where the probability is 1
    note: str = ""  # why the message was not read, if it was not


class MailFilter(BlendedClassifier):
    """Tells spam from ham in raw messages, and says so when it is unsure.

    A message is bytes, a str or an `email.message.Message`. In place of several messages, a
    `pathlib.Path` may name a file, mbox, Maildir, folder or archive.

    spam_cutoff: the probability of spam from which a message is spam.
    ham_cutoff: the probability of spam up to which a message is ham.

    A cutoff left at None follows the held-out scores. Both may be changed at any time.
    """

    input_kind = "mail"

    def __init__(self, spam_cutoff: float | None = None, ham_cutoff: float | None = None) -> None:
        self.spam_cutoff = spam_cutoff
        self.ham_cutoff = ham_cutoff
        self._ledger = Ledger()
        self._chosen: Cutoffs | None = None

    def learn(self, spam: Any = (), ham: Any = ()) -> Self:
        """Count each message once, moving any that was learned under the other class."""
        return self._learn((message, label) for _, message, label in _by_class(spam, ham))

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Like `learn`, with "spam" or "ham" for each message. Of two labels the later holds."""
        return self._learn(with_labels(X, y))

    def fit(self, X: Any, y: Any) -> Self:
        """Learn messages and their labels from nothing."""
        fresh = type(self)(**self.get_params()).partial_fit(X, y)
        fresh.check_trained()
        return self._adopt_with(fresh._model, fresh._ledger)

    def forget(self, X: Any, y: Any = None) -> Self:
        """Take back messages. Refused if any was not learned, or not under its label in `y`."""
        ledger = self._ledger.copy()

        def counted() -> Iterator[tuple[str, str]]:
            given = (
                ((message, None) for message in each_message(X)) if y is None else with_labels(X, y)
            )
            for index, (message, label) in enumerate(given):
                text, identity, _ = parse_for_counting(message, index)
                known = self._ledger.label_of(identity)
                if known is None or label not in (None, known):
                    raise ValueError(
                        f"cannot forget the message at index {index}: it was "
                        f"{f'learned as {known}' if known else 'never learned'}; leave it out"
                    )
                if ledger.label_of(identity) and ledger.remove(identity):
                    yield text, known

        return self._adopt_with(_updated(self._model, counted(), -1), ledger)

    def merge(self, other: Self) -> Self:
        """Add what another filter has learned from other messages; it is left unchanged."""
        self._check_mergeable(other)
        ledger = self._ledger.plus(other._ledger)
        return self._adopt_with(super().merge(other)._model, ledger)

    def relabel(self, mapping: Any) -> Self:
        raise ValueError("a filter's classes are spam and ham; learn a message again to move it")

    def threshold_for(self, accuracy: float, X: Any = None, y: Any = None) -> float:
        raise ValueError("a filter has no threshold; set spam_cutoff and ham_cutoff")

    def check_trained(self) -> None:
        if not self._knows_both:
            raise ValueError(
                "fit needs both spam and ham; add the other, or use learn for one class at a time"
            )

    def label_of(self, message: Mail) -> str | None:
        """Return the class that a message was learned under, if it was."""
        return self._ledger.label_of(parse_message(message).identity)

    def judge(self, message: Mail) -> Judgement:
        """Return one message's verdict, with its probability and log-odds of being spam."""
        return next(self.judge_many([message]))

    def judge_many(self, messages: Any) -> Iterator[Judgement]:
        """Yield a judgement for each message, reading only a little ahead."""
        cutoffs = self.cutoffs_
        for scores, informed, notes in self._weighed(messages):
            chances = spam_probability(scores)
            verdicts = _verdict_names(chances, informed, cutoffs)
            yield from map(Judgement, verdicts, chances.tolist(), scores.tolist(), notes)

    def evaluate(self, spam: Any = (), ham: Any = ()) -> MailEvaluation:
        """Judge labelled mail, without learning it, and count the mistakes."""
        return self.evaluate_named(_by_class(spam, ham))

    def evaluate_named(self, labelled: Iterable[tuple[str | int, Mail, str]]) -> MailEvaluation:
        """Like `evaluate`, given (name, message, label) triples."""
        mine, ahead = tee((n, parse_or_note(m), checked_label(label)) for n, m, label in labelled)
        judgements = self.judge_many(map(itemgetter(1), ahead))
        return MailEvaluation.of(
            JudgedMessage(name, label, *judgement[:3], bool(self.label_of(message)))
            for judgement, (name, message, label) in zip(judgements, mine, strict=True)
        )

    def classify(self, message: Mail) -> Prediction:
        """Return the likelier class, its probability, and whether the verdict is unsure."""
        return self.classify_many([message])[0]

    def filter(self, message: bytes) -> bytes:
        """Return the message with the verdict header added, and forged ones removed."""
        if not isinstance(message, bytes):
            raise TypeError(f"expected the message as bytes, but got {type(message).__name__}")
        return with_verdict(message, *self.judge(message)[:2])

    def explain(self, message: Mail, label: Label | None = None) -> Explanation:
        """Say what each term adds to the log-odds of `label`: by default, the likelier class."""
        label = None if label is None else checked_label(label)
        text, _, note = parse_or_note(message)
        if note or not self._knows_both:
            label = label or HAM
            return Explanation(label, SPAM if label == HAM else HAM, 0.5, 0.0, 0.0, [], text)
        return self._explain({TEXT: text}, self._encoded([text]), label, None, text)

    def top_terms(self, label: Label, n: int = 10) -> list[Contribution]:
        """Return the words of bodies that most set a class apart."""
        label = checked_label(label)
        return super().top_terms(label, n) if self._knows_both else []

    @property
    def cutoffs_(self) -> Cutoffs:
        """The cutoffs in force: those that were set, or else those chosen on held-out scores."""
        ham, spam = self._set_cutoffs()
        if self._chosen is None:
            outcomes, counts = Outcomes.empty(), np.zeros(len(CLASSES))
            if self._knows_both:
                outcomes, counts = (
                    self._fitted().history.outcomes,
                    self._fitted().tally.class_counts,
                )
            self._chosen = cautious_cutoffs(outcomes, counts)
        return Cutoffs(
            min(self._chosen.ham, 1 if spam is None else spam) if ham is None else ham,
            max(self._chosen.spam, ham or 0) if spam is None else spam,
        )

    @property
    def documents_(self) -> int:
        return len(self._ledger.messages)

    @property
    def class_count_(self) -> Array:
        """The number of messages in each of `classes_`."""
        return np.array(self._ledger.class_counts())

    @property
    def n_terms_(self) -> int:
        return text_source(self._model).table.size if self._model else 0

    @property
    def held_out_accuracy_(self) -> float | None:
        return super().held_out_accuracy_ if self._knows_both else None

    @property
    def _classes(self) -> list[Label]:
        return list(CLASSES)

    @property
    def _knows_both(self) -> bool:
        return self._model is not None and len(self._model.tally.classes) == len(CLASSES)

    def _adopt_with(self, model: Model | None, ledger: Ledger) -> Self:
        self._ledger, self._chosen = ledger, None
        return self._adopt(model)

    def _learn(self, labelled: Iterable[tuple[Any, str]]) -> Self:
        self._set_cutoffs()
        ledger = self._ledger.copy()
        moved: list[tuple[str, str]] = []

        def counted() -> Iterator[tuple[str, str]]:
            for index, (given, label) in enumerate(labelled):
                message = parse_for_counting(given, index)
                if (known := ledger.label_of(message.identity)) == label:
                    continue
                if known and ledger.remove(message.identity):
                    moved.append((message.text, known))
                if ledger.add(message, label):
                    yield message.text, label

        model = _updated(self._model, counted(), 1, lambda: bool(moved))
        return self._adopt_with(_updated(model, moved, -1), ledger)

    def _encoded(self, texts: list[str]) -> dict[str, Documents]:
        source = text_source(self._fitted())
        return {TEXT: source.documents(source.finder.scan(texts))}

    def _log_odds(self, texts: list[str]) -> tuple[Array, Array]:
        if not self._knows_both:
            return np.zeros(len(texts)), np.zeros(len(texts), bool)
        scores, informed, _ = self._score(self._encoded(texts), len(texts))
        return scores[:, 1] - scores[:, 0], informed

    def _weighed(self, messages: Any) -> Iterator[tuple[Array, Array, list[str]]]:
        """Yield blocks of log-odds, of whether there was evidence, and of notes."""
        waiting: deque[str] = deque()

        def texts() -> Iterator[str]:
            for text, _, note in map(parse_or_note, each_message(messages)):
                waiting.append(note)
                yield text

        for scores, informed in in_threads(self._log_odds, chunks(texts())):
            notes = [waiting.popleft() for _ in scores]
            scores[np.array(notes, object).astype(bool)] = 0
            yield scores, informed, notes

    def _scored(self, X: Any) -> Iterator[Scored]:
        for scores, informed, _ in self._weighed(X):
            yield Scored(np.stack([np.zeros_like(scores), scores], axis=1), informed)

    def _verdicts(self, block: Scored) -> Iterator[Prediction]:
        chances = spam_probability(block.scores[:, 1])
        verdicts = _verdict_names(chances, block.informed, self.cutoffs_)
        for verdict, chance in zip(verdicts, chances.tolist(), strict=True):
            label = CLASSES[chance > 0.5] if verdict == UNSURE else verdict
            yield Prediction(label, chance if label == SPAM else 1 - chance, verdict == UNSURE)

    def _set_cutoffs(self) -> tuple[float | None, float | None]:
        ham, spam = (
            None if value is None else check_number(name, value, 0, 1)
            for name, value in (("ham_cutoff", self.ham_cutoff), ("spam_cutoff", self.spam_cutoff))
        )
        if ham is not None and spam is not None and ham > spam:
            raise ValueError(
                f"the ham cutoff, {ham:g}, is above the spam cutoff, {spam:g}; both are "
                "probabilities of spam, so lower the first or raise the second"
            )
        return ham, spam

    def _settings(self) -> dict[str, Any]:
        return dict(zip(("ham_cutoff", "spam_cutoff"), self._set_cutoffs(), strict=True))

    @classmethod
    def _arguments(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return settings

    def _check_settings(self, model: Model | None = None) -> None:
        self._set_cutoffs()

    def _store(self) -> Stored:
        stored = self._model.stored() if self._model else Stored()
        stored.nest("ledger", self._ledger.stored())
        return stored

    def _restore_sources(self, stored: Stored, classes: int) -> Sources:
        return Sources({TEXT: MailSource.restored(stored.part(TEXT), classes)})

    def _restore(self, stored: Stored) -> None:
        self._set_cutoffs()
        self._ledger = Ledger.restored(stored.part("ledger"))
        if self._ledger.messages:
            super()._restore(stored)
            model = self._fitted()
            expect(model.tuning and not self.multilabel_, "blend")
            expect(
                set(model.tally.classes) <= set(CLASSES) and model.tally.class_counts.all(),
                "classes",
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _by_class(spam: Any, ham: Any) -> Iterator[tuple[str | int, Mail, str]]:
    for messages, label in (spam, SPAM), (ham, HAM):
        yield from ((name, message, label) for name, message in named_messages(messages))


def _empty_model(multilabel: bool) -> Model:
    source = MailSource.empty(FieldFinder(Tokenizer(), 1, 2, True), recipe("mail"), multilabel)
    return Model.empty(Sources({TEXT: source}), multilabel, tuned=True)


def _updated(
    model: Model | None,
    labelled: Iterable[tuple[str, str]],
    sign: int,
    more_follows: Callable[[], bool] = lambda: False,
) -> Model | None:
    texts, labels = (map(itemgetter(side), pairs) for side, pairs in enumerate(tee(labelled)))
    return learning.updated(
        model, _empty_model, learning.labelled_chunks(texts, labels), sign, None, None, more_follows
    )


def _verdict_names(chances: Array, informed: Array, cutoffs: Cutoffs) -> list[str]:
    sure = [informed & (chances <= cutoffs.ham), informed & (chances >= cutoffs.spam)]
    return list(np.select(sure, CLASSES, UNSURE).tolist())
