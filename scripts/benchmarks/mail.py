"""Accuracy and speed on the SpamAssassin corpus, beside bogofilter and a scikit-learn script."""

import email
import email.utils
import hashlib
import math
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import textnb
from benchmarks.measuring import AS_INSTALLED, TEXTNB, met, print_table, seconds
from textnb.mail.evaluation import JudgedMessage, MailEvaluation

MAIL = [*TEXTNB, "mail"]
BOGOFILTER_VERDICTS = ("spam", "ham", "unsure")  # by exit status
REPEATS, SINGLE_REPEATS = 5, 15
MEASURES = {
    "ham_lost": "ham marked spam",
    "spam_missed": "spam not caught",
    "spam_unsure": "spam unsure",
    "ham_unsure": "ham unsure",
    "one_minus_roca": "1−ROCA %",
}

# The usual recipe: decode the mail, count its words, and keep the pipeline in a pickle.
SKLEARN_SCRIPT = """
import email, pathlib, pickle, sys

def text(raw):
    message = email.message_from_bytes(raw)
    parts = [part for part in message.walk() if part.get_content_maintype() == "text"]
    bodies = [part.get_payload(decode=True).decode("latin-1") for part in parts]
    return " ".join([str(message["subject"]), str(message["from"]), *bodies])

model = pathlib.Path(sys.argv[1])
if sys.argv[2:]:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    files = sorted(pathlib.Path(sys.argv[2]).glob("*/*"))
    texts, labels = [text(f.read_bytes()) for f in files], [f.parent.name for f in files]
    pipeline = make_pipeline(CountVectorizer(), MultinomialNB()).fit(texts, labels)
    model.write_bytes(pickle.dumps(pipeline))
else:
    print(pickle.loads(model.read_bytes()).predict([text(sys.stdin.buffer.read())])[0])
"""


class Mail(NamedTuple):
    name: str
    label: str
    data: bytes


def _evaluation(mails: Sequence[Mail], judged: Sequence[tuple[str, float]]) -> MailEvaluation:
    """Measure verdicts and scores that `mail eval` cannot get for itself."""
    return MailEvaluation.of(
        JudgedMessage(mail.name, mail.label, verdict, math.nan, score)
        for mail, (verdict, score) in zip(mails, judged, strict=True)
    )


class Trial:
    """Both filters, through their commands, on one split laid out as a file for each message."""

    def __init__(self, folder: Path, mails: list[Mail], is_test: Callable[[Mail], bool]) -> None:
        self.train, self.test = folder / "train", folder / "test"
        self.model, self.words = folder / "mail.nb", folder / "bogofilter"
        self.tested = [mail for mail in mails if is_test(mail)]
        self.trained = len(mails) - len(self.tested)
        for mail in mails:
            place = (self.test if is_test(mail) else self.train) / mail.label
            place.mkdir(parents=True, exist_ok=True)
            (place / mail.name).write_bytes(mail.data)

    def learn_textnb(self) -> None:
        self.model.unlink(missing_ok=True)
        folders = ["--spam", self.train / "spam", "--ham", self.train / "ham"]
        _call([*MAIL, "learn", self.model, *folders])

    def learn_bogofilter(self) -> None:
        shutil.rmtree(self.words, ignore_errors=True)
        for flag, label in (("-s", "spam"), ("-n", "ham")):
            _bogofilter(self.words, flag, "-b", stdin=_listing(self.train / label))

    def scan_textnb(self) -> None:
        _call([*MAIL, "scan", self.model, self.test, "--json"])

    def scan_bogofilter(self) -> dict[str, tuple[str, float]]:
        # Its usual six decimals would tie scores that it can tell apart.
        detail = ["-v", "--header-format=%c %0.16f"]
        lines = _bogofilter(self.words, *detail, "-b", stdin=_listing(self.test)).stdout
        rows = (line.rsplit(None, 2) for line in lines.decode().splitlines())
        return {Path(name).name: (kind.lower(), float(score)) for name, kind, score in rows}

    def results(self) -> list[MailEvaluation]:
        self.learn_textnb()
        self.learn_bogofilter()
        ours = textnb.load(self.model).evaluate(self.test / "spam", self.test / "ham")
        theirs = self.scan_bogofilter()
        return [ours, _evaluation(self.tested, [theirs[mail.name] for mail in self.tested])]

    def title(self) -> str:
        spam = sum(mail.label == "spam" for mail in self.tested)
        tested = f"{len(self.tested) - spam:,} ham and {spam:,} spam"
        return f"{self.trained:,} messages learned, {tested} judged"


def run(data: Path) -> None:
    if not shutil.which("bogofilter"):
        raise SystemExit("the mail benchmark needs bogofilter on the PATH")
    mails = _read(data / "spamassassin" / "spamassassin.tar.gz")
    hard = sorted(mail.name for mail in mails if mail.name.startswith("hard_ham_1"))
    early = set(hard[: len(hard) // 2])
    with tempfile.TemporaryDirectory() as scratch:
        hashed = Trial(
            Path(scratch, "hashed"),
            mails,
            lambda mail: int(hashlib.sha1(mail.data).hexdigest(), 16) % 5 == 0,
        )
        _print_accuracy(
            f"Mail, testing the messages whose SHA-1 is divisible by 5: {hashed.title()}",
            *hashed.results(),
            lambda _: {"ham_lost": 1, "spam_missed": 40, "one_minus_roca": 0.0006},
        )
        shifted = Trial(
            Path(scratch, "shifted"),
            mails,
            lambda m: not (m.name.startswith(("easy_ham_1", "spam_1")) or m.name in early),
        )
        _print_accuracy(
            f"Mail, learning the corpus's first collection and testing the rest: {shifted.title()}",
            *shifted.results(),
            lambda theirs: {"one_minus_roca": theirs.one_minus_roca},
        )
        mails.sort(key=_arrival)
        _print_accuracy(
            f"Mail, all {len(mails):,} messages in order of arrival, each judged and then learned",
            _evaluation(mails, _textnb_in_turn(mails)),
            _evaluation(mails, _bogofilter_in_turn(mails, Path(scratch, "in-turn"))),
            lambda _: {},
        )
        _print_speed(hashed, Path(scratch, "sklearn.pickle"))


def _read(archive: Path) -> list[Mail]:
    with tarfile.open(archive) as tar:
        files = ((Path(info.name), tar.extractfile(info)) for info in tar)
        return sorted(Mail(p.name, p.parent.name, file.read()) for p, file in files if file)


def _listing(folder: Path) -> bytes:
    # Given a folder, bogofilter reads only files that have numbers for names.
    return os.fsencode(
        "".join(f"{top}/{name}\n" for top, _, names in os.walk(folder) for name in sorted(names))
    )


def _arrival(mail: Mail) -> float:
    """Trust the receiving server's clock before the sender's, which spam often forges."""
    message = email.message_from_bytes(mail.data)
    for field in [*message.get_all("received", []), message["date"]]:
        with suppress(ValueError, OverflowError):
            if date := email.utils.parsedate_tz(str(field).rpartition(";")[2]):
                return email.utils.mktime_tz(date)
    return 0


def _textnb_in_turn(mails: list[Mail]) -> list[tuple[str, float]]:
    model, judged = textnb.MailFilter(), []
    for mail in mails:
        judgement = model.judge(mail.data)
        judged.append((judgement.verdict, judgement.score))
        model.partial_fit([mail.data], [mail.label])
    return judged


def _bogofilter_in_turn(mails: list[Mail], words: Path) -> list[tuple[str, float]]:
    judged = [("unsure", 0.5)]  # It has no word list to judge the first by.
    for mail, following in pairwise(mails):
        _bogofilter(words, "-s" if mail.label == "spam" else "-n", stdin=mail.data)
        answer = _bogofilter(words, "-TT", stdin=following.data)
        judged.append((BOGOFILTER_VERDICTS[answer.returncode], float(answer.stdout)))
    return judged


def _bogofilter(
    words: Path, *arguments: object, stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    return _call(["bogofilter", "-C", "-d", words, *arguments], stdin, verdict=True)


def _call(
    command: list[object], stdin: bytes = b"", verdict: bool = False
) -> subprocess.CompletedProcess[bytes]:
    done = subprocess.run(
        list(map(str, command)), input=stdin, capture_output=True, env=AS_INSTALLED
    )
    if done.returncode not in (range(len(BOGOFILTER_VERDICTS)) if verdict else [0]):
        raise RuntimeError(f"{command} failed: {done.stderr.decode(errors='replace')}")
    return done


def _best_seconds(repeats: int, *jobs: Callable[[], object]) -> list[float]:
    """Time the jobs by turns, so that a busy moment falls on all of them alike."""
    rounds = [list(map(seconds, jobs)) for _ in range(repeats)]
    return list(map(min, zip(*rounds, strict=True)))


def _print_speed(trial: Trial, pickle: Path) -> None:
    rows = []
    for step, *jobs in (
        (f"learn {trial.trained:,} messages", trial.learn_textnb, trial.learn_bogofilter),
        (f"scan {len(trial.tested):,} messages", trial.scan_textnb, trial.scan_bogofilter),
    ):
        ours, theirs = _best_seconds(REPEATS, *jobs)
        ratio = f"{ours / theirs:.2f} times bogofilter's time"
        verdict = met(ours <= 1.2 * theirs)
        rows.append([step, f"{ours:.3f}", f"{theirs:.3f}", "", ratio, "at most 1.2", verdict])

    script = [sys.executable, "-c", SKLEARN_SCRIPT, pickle]
    _call([*script, trial.train])
    message = sorted((mail.data for mail in trial.tested), key=len)[len(trial.tested) // 2]
    check, filtered, bogofilter, sklearn = _best_seconds(
        SINGLE_REPEATS,
        lambda: _call([*MAIL, "check", trial.model], message, verdict=True),
        lambda: _call([*MAIL, "filter", trial.model], message),
        lambda: _bogofilter(trial.words, stdin=message),
        lambda: _call(script, message),
    )
    for step, ours in (("check one message", check), ("filter one message", filtered)):
        times = [f"{taken:.3f}" for taken in (ours, bogofilter, sklearn)]
        ratio = f"{sklearn / ours:.1f} times faster than scikit-learn"
        rows.append([step, *times, ratio, "at least 5", met(5 * ours <= sklearn)])
    print_table(
        f"Mail, seconds in a fresh process: best of {REPEATS}, or of {SINGLE_REPEATS} for one",
        ["step", "textnb", "bogofilter", "scikit-learn", "ratio", "target", "met"],
        rows,
    )


def _print_accuracy(
    title: str,
    ours: MailEvaluation,
    theirs: MailEvaluation,
    targets: Callable[[MailEvaluation], dict[str, float]],
) -> None:
    limits, rows = targets(theirs), []
    for field, name in MEASURES.items():
        scale, digits = (100, 3) if field == "one_minus_roca" else (1, 0)
        figures = [getattr(result, field) for result in (ours, theirs)]
        goal = ["", ""]
        if (limit := limits.get(field)) is not None:
            goal = [f"at most {scale * limit:.3g}", met(figures[0] <= limit)]
        rows.append([name, *(f"{scale * figure:.{digits}f}" for figure in figures), *goal])
    print_table(title, ["at default cutoffs", "textnb", "bogofilter", "target", "met"], rows)
