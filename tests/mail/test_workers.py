import subprocess
import sys

import pytest

from textnb.mail import workers
from textnb.mail.message import parse_or_note
from textnb.mail.workers import parse_many


@pytest.fixture
def started(monkeypatch):
    """Send even a little mail to workers, and list the processes."""
    processes = []

    def start(*arguments, **settings):
        processes.append(subprocess.Popen(*arguments, **settings))
        return processes[-1]

    monkeypatch.setenv("TEXTNB_THREADS", "2")
    monkeypatch.setattr(workers, "Popen", start)
    monkeypatch.setattr(workers, "_BATCH_BYTES", 20_000)
    return processes


def test_workers_give_the_same_results_in_order(started, mail, nested, monkeypatch):
    large = b"Subject: large\n\n" + b"a" * 50_000
    messages = [*mail.spam, large, b"", nested(99), *mail.ham]
    expected = list(map(parse_or_note, messages))
    monkeypatch.setattr(workers, "_parsed", None)  # So no work can fall back on this process.
    assert list(parse_many(messages)) == expected
    assert 1 <= len(started) <= 2
    assert all(process.returncode is not None for process in started)


def test_a_few_messages_or_one_thread_start_no_worker(started, mail, monkeypatch):
    assert len(list(parse_many(mail.spam[:5]))) == 5
    monkeypatch.setenv("TEXTNB_THREADS", "1")
    assert len(list(parse_many(mail.spam * 3))) == 90
    assert not started


def test_no_message_is_lost_if_workers_die_or_cannot_start(started, mail, monkeypatch, tmp_path):
    messages, results = mail.spam * 3, []
    for result in parse_many(messages):
        results.append(result)
        started[0].kill()
    assert results == list(map(parse_or_note, messages))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "missing"))
    assert list(parse_many(messages)) == results


def test_stopping_early_ends_the_workers(started, mail):
    results = parse_many(mail.spam * 3)
    next(results)
    results.close()
    assert {process.returncode is None for process in started} == {False}
