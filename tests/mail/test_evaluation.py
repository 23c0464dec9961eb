import json
import mailbox

import pytest
from sklearn.metrics import roc_auc_score


def test_the_figures_are_those_of_the_verdicts(trained, mail, nested):
    spam = [mail.new_spam, mail.new_ham, mail.strange, nested(99), mail.spam[0]]
    ham = [mail.new_ham, mail.strange, mail.new_spam]
    result = trained.evaluate(iter(spam), iter(ham))
    assert (result.spam, result.spam_missed, result.spam_unsure) == (5, 3, 2)
    assert (result.ham, result.ham_lost, result.ham_unsure) == (3, 1, 1)
    scores = [judgement.score for judgement in trained.judge_many(spam + ham)]
    assert result.one_minus_roca == pytest.approx(1 - roc_auc_score([1] * 5 + [0] * 3, scores))
    assert [message.name for message in result.lost] == [2]
    assert "already learned 1 of the 8 messages" in str(result)
    assert trained.documents_ == 60


def test_lost_ham_is_named_by_its_path_or_key(trained, mail, folder, tmp_path):
    path, box = folder("h", [mail.new_ham, mail.new_spam]), mailbox.Maildir(tmp_path / "box")
    key = box.add(mail.new_spam)
    assert [m.name for m in trained.evaluate(ham=path).lost] == [str(path / "001.eml")]
    result = trained.evaluate(ham=box)
    assert ([m.name for m in result.lost], result.one_minus_roca) == ([key], None)
    assert "learned" not in str(result)


def test_the_command_gives_the_librarys_result(run, model, trained, mail, folder):
    spam, ham = folder("s", mail.spam[:3]), folder("h\x1b[2J", [mail.new_ham, mail.new_spam])
    result, given = trained.evaluate(spam, ham), ("eval", model, "--spam", spam, "--ham", ham)
    assert json.loads(run(*given, "--json").out) == result.to_dict()
    assert run(*given).out.decode() == f"{result}\n"
    assert r"h\x1b[2J/001.eml" in str(result)
    assert json.loads(run(*given, "--json", "--ham-cutoff", 1).out)["ham_lost"] == 0


def test_missing_mail_is_an_error(run, model, mail, folder):
    partly = run("eval", model, "--json", "--ham", folder("h", mail.ham), "nowhere")
    assert (partly.status, json.loads(partly.out)["ham"]) == (3, 30)
    assert "nowhere cannot be read" in partly.err
    for arguments, problem in (
        ([], "nothing to evaluate"),
        (["--ham", folder("empty", [])], "found no messages"),
        (["--ham", "--spam"], "only once"),
    ):
        done = run("eval", model, *arguments)
        assert (done.status, done.out) == (3, b"")
        assert problem in done.err


def test_files_that_are_no_mail_are_not_counted_as_missed_spam(run, model, mail, folder, nested):
    spam = folder("s", [mail.new_spam, nested(99), b"", b"\x89PNG\0\0"])
    done = run("eval", model, "--json", "--spam", spam)
    result = json.loads(done.out)
    # The message that is too deep to read would be delivered, so it does count.
    assert (done.status, result["spam"], result["spam_missed"]) == (3, 2, 1)
    assert "002.eml is empty" in done.err
    assert "003.eml is not mail" in done.err
