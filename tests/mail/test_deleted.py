import mailbox
import shutil

import pytest

import textnb
from textnb.mail.inputs import named_messages
from textnb.mail.sources import find_messages

ENVELOPE = b"From - Thu Jan 01 00:00:00 2026\n"
MESSAGE = b"Received: from a by b\nSubject: offer\n\nhello\n"


def write(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def with_last_field(field):
    return MESSAGE.replace(b"\n\n", b"\n" + field + b"\n\n")


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        *((name, 0) for name in ("1.h:2,ST", "1.h,S=9:2,Tab", "1.h!2,T", "1.h;2,FST", ",12")),
        *((name, 1) for name in ("1.h:2,S", "1.T:2,", "1.h:2,St", "1.h", "12", "part2,TEXT")),
    ],
)
def test_flags_in_a_file_name(tmp_path, name, kept):
    write(tmp_path / "box" / "cur" / name, MESSAGE)
    archive = shutil.make_archive(tmp_path / "packed", "tar", tmp_path, "box")
    for path in (tmp_path / "box", tmp_path / "box" / "cur" / name, archive):
        assert len(list(find_messages(path))) == kept


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("field", "kept"),
    [
        (b"X-Mozilla-Status: 0009", 0),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status2: 00200000", 0),
        (b"X-Status: AD", 0),
        (b"X-Evolution: 0000000a-0012", 0),
        (b"X-IMAP: 1 2\nSubject: DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA", 0),
        (b"X-Mozilla-Status: 8001\nX-Mozilla-Status2: 10000008", 1),
        (b"X-Mozilla-Status: 0001\nX-Mozilla-Status: 0009", 1),
        (b"X-Mozilla-Status: deleted", 1),
        (b"X-Status: Delivered", 1),
        (b"X-Evolution: 00000002-0010", 1),
        (b"\nX-Status: D", 1),
    ],
)
def test_flags_in_an_mbox(tmp_path, field, kept, line_end):
    data = (ENVELOPE + with_last_field(field)).replace(b"\n", line_end)
    assert len(list(find_messages(write(tmp_path / "inbox", data)))) == kept


def test_a_sender_cannot_mark_a_file_as_deleted(tmp_path):
    write(tmp_path / "cur" / "forged", with_last_field(b"X-Mozilla-Status: 0009"))
    write(tmp_path / "cur" / "marked", b"X-Mozilla-Status: 0009\n" + MESSAGE)
    assert [found.name for found in find_messages(tmp_path)] == [str(tmp_path / "cur" / "forged")]


def test_messages_keep_their_numbers_in_an_mbox(tmp_path):
    path = write(tmp_path / "inbox", ENVELOPE + b"X-Status: D\n\n" + ENVELOPE + MESSAGE)
    assert [found.name for found in find_messages(path)] == [f"{path}:2"]


def test_mail_that_was_moved_to_junk_is_learned_as_spam(tmp_path, run, mail):
    box, model = tmp_path / "box", tmp_path / "mail.nb"
    write(box / "cur" / "1:2,S", mail.new_ham)
    write(box / "cur" / "2:2,ST", mail.new_spam)
    write(box / ".Junk" / "cur" / "3:2,S", mail.new_spam)
    done = run("learn", model, "--spam", box / ".Junk", "--ham", box)
    assert f"passed over 1 deleted message in {box}" in done.err
    assert textnb.load(model).label_of(mail.new_spam) == "spam"
    assert textnb.MailFilter().learn(box / ".Junk", box).label_of(mail.new_spam) == "spam"
    assert run("scan", model, box).out.count(b"\n") == 1


def test_forget_takes_back_deleted_mail_if_it_was_learned(tmp_path, run, mail, model):
    write(tmp_path / "cur" / "1:2,T", mail.ham[0])
    write(tmp_path / "cur" / "2:2,T", mail.new_ham)
    assert run("forget", model, tmp_path / "cur").status == 0
    assert textnb.load(model).label_of(mail.ham[0]) is None


def test_one_message_is_read_when_it_is_checked_or_piped(tmp_path, run, mail, model):
    data = ENVELOPE + b"X-Status: D\n" + mail.new_spam
    assert run("check", model, write(tmp_path / "one", data)).out.startswith(b"spam")
    run("learn", model, "--spam", stdin=data)
    assert textnb.load(model).label_of(data) == "spam"


@pytest.mark.parametrize(
    ("kind", "message", "flag"),
    [(mailbox.Maildir, mailbox.MaildirMessage, "T"), (mailbox.mbox, mailbox.mboxMessage, "D")],
)
def test_mailbox_objects(tmp_path, kind, message, flag):
    box, deleted = kind(tmp_path / "box"), message(b"Subject: gone\n\nbye\n")
    deleted.add_flag(flag)
    box.add(deleted)
    box.add(MESSAGE)
    assert [message for _, message in named_messages(box)] == [MESSAGE]
    box.close()
