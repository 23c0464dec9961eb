"""Made-up mail: words drawn at random from a list for each class."""

import io
import random
import sys
from types import SimpleNamespace

import pytest

from textnb import MailFilter
from textnb.cli import main

WORDS = {
    "spam": "win free prize cash claim offer cheap pills bonus winner urgent casino loan",
    "ham": "meeting agenda lunch report draft review notes budget project minutes train garden",
}
SENDERS = {"spam": "Prize Desk <deals@offers.example>", "ham": "Office <desk@office.example>"}
COMMON = "the a to for your and with today please this"


def compose(label, number):
    rng = random.Random(f"{label}{number}")
    own = WORDS[label].split()
    body = " ".join(rng.choices(own + COMMON.split(), k=40))
    return (
        f"From: {SENDERS[label]}\nTo: me@home.example\nSubject: {' '.join(rng.sample(own, 3))}\n"
        f"Message-ID: <{label}{number}@mail.example>\n\n{body}\n"
    ).encode()


@pytest.fixture(scope="session")
def mail():
    return SimpleNamespace(
        spam=[compose("spam", number) for number in range(30)],
        ham=[compose("ham", number) for number in range(30)],
        new_spam=compose("spam", 1000),
        new_ham=compose("ham", 1000),
        strange=b"Subject: zebra\n\nquartz xylophone\n",
        compose=compose,
    )


@pytest.fixture
def trained(mail):
    return MailFilter().learn(mail.spam, mail.ham)


@pytest.fixture
def model(trained, tmp_path):
    trained.save(tmp_path / "mail.nb")
    return tmp_path / "mail.nb"


@pytest.fixture
def folder(tmp_path):
    def write(name, messages):
        (tmp_path / name).mkdir(parents=True)
        for number, message in enumerate(messages):
            (tmp_path / name / f"{number:03}.eml").write_bytes(message)
        return tmp_path / name

    return write


@pytest.fixture
def run(monkeypatch, capsysbinary):
    """Run `textnb mail` in this process."""

    def command(*arguments, stdin=b""):
        monkeypatch.setattr("os.environ", {})
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        status = main(["mail", *map(str, arguments)])
        out, err = capsysbinary.readouterr()
        return SimpleNamespace(status=status, out=out, err=err.decode())

    return command


@pytest.fixture(scope="session")
def nested():
    def message(depth):
        opening = "Content-Type: multipart/mixed; boundary=b{0}\n\n--b{0}\n"
        return "".join(map(opening.format, range(depth))).encode() + b"\ninnermost\n"

    return message
