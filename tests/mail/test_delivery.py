"""The recipes in the manual, run by the real delivery agents into a scratch Maildir."""

import mailbox
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MANUAL = (Path(__file__).parents[2] / "docs" / "mail.md").read_text(encoding="utf-8")
MARKING, CHECKING, MAILDROP = re.findall(r"```text\n(TEXTNB=.*?)```", MANUAL, re.DOTALL)
ENVELOPE = b"From a@b.example Thu Jan  1 00:00:00 2026\n"


@pytest.fixture
def deliver(tmp_path, model):
    """Return the folder that a recipe files a message in, and what arrives there."""
    inbox = mailbox.Maildir(tmp_path / "Maildir")
    boxes = {"inbox": inbox, **{name: inbox.add_folder(name) for name in ("Junk", "Unsure")}}
    command = tmp_path / "textnb"
    command.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m textnb "$@"\n')
    command.chmod(0o700)

    def run(recipe, message):
        agent = ["maildrop"] if recipe is MAILDROP else ["procmail", "-m"]
        if not shutil.which(agent[0]):
            pytest.skip(f"needs {agent[0]}")
        rules = tmp_path / "rules"
        text = recipe.replace("/usr/local/bin/textnb", str(command))
        rules.write_text(f'HOME="{tmp_path}"\nORGMAIL="{tmp_path}/last-resort"\n{text}')
        rules.chmod(0o600)
        subprocess.run([*agent, rules], input=ENVELOPE + message, cwd=tmp_path, check=True)
        [(name, key)] = [(name, key) for name, box in boxes.items() for key in box.iterkeys()]
        arrived = boxes[name].get_bytes(key)
        boxes[name].remove(key)
        return name, arrived.removeprefix(ENVELOPE).rstrip(b"\n") + b"\n"

    return run


@pytest.mark.parametrize("recipe", [MARKING, MAILDROP], ids=["procmail", "maildrop"])
def test_mail_is_filed_by_its_verdict(deliver, mail, recipe):
    for message, forged, folder in [
        (mail.new_spam, b"ham", "Junk"),
        (mail.new_ham, b"spam", "inbox"),
        (mail.strange, b"ham", "Unsure"),
    ]:
        place, arrived = deliver(recipe, b"X-Textnb: " + forged + b"\n" + message)
        header, _, rest = arrived.partition(b"\n")
        assert (place, rest) == (folder, message)
        assert re.fullmatch(rb"X-Textnb: \w+; probability=[\d.]+", header)


@pytest.mark.parametrize("lost", ["mail.nb", "textnb"])
@pytest.mark.parametrize("recipe", [MARKING, MAILDROP], ids=["procmail", "maildrop"])
def test_after_a_failure_mail_reaches_the_inbox_unmarked(deliver, mail, tmp_path, recipe, lost):
    (tmp_path / lost).unlink()
    assert deliver(recipe, b"x-textnb: spam\n" + mail.new_ham) == ("inbox", mail.new_ham)


def test_procmail_by_exit_status(deliver, mail, model):
    assert deliver(CHECKING, mail.new_spam) == ("Junk", mail.new_spam)
    assert deliver(CHECKING, mail.new_ham) == ("inbox", mail.new_ham)
    assert deliver(CHECKING, mail.strange)[0] == "inbox"
    model.unlink()
    assert deliver(CHECKING, mail.new_spam)[0] == "inbox"
