import mailbox
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import cross_val_score

import textnb
from textnb import MailFilter
from textnb.blend.history import Outcomes
from textnb.blend.weightings import SHAPES, Profile, recipe
from textnb.core.csr import Rows
from textnb.core.targets import Targets
from textnb.io import modelfile
from textnb.mail.cutoffs import cautious_cutoffs
from textnb.mail.message import ParsedMessage, parse_message
from textnb.naive_bayes.counts import CountTable


def counts(model):
    """All that a model has counted, without its blend."""
    arrays = model.stored().arrays.items()
    return {
        name: array.tolist()
        for name, array in arrays
        if not {"blend", "history"} & {*name.split("/")}
    }


def test_three_verdicts(trained, mail):
    messages = [mail.new_spam, mail.new_ham, mail.strange, b""]
    judgements = list(trained.judge_many(messages))
    assert [j.verdict for j in judgements] == ["spam", "ham", "unsure", "unsure"]
    assert judgements == [trained.judge(message) for message in messages]
    assert trained.predict(messages[:2]).tolist() == ["spam", "ham"]
    assert trained.predict_proba(messages)[:, 1] == pytest.approx([j[1] for j in judgements])
    assert [trained.classify(m).unsure for m in messages] == [False, False, True, True]
    assert trained.classify(mail.new_ham)[:2] == ("ham", 1 - judgements[1].probability)


def test_a_message_is_counted_once_and_under_its_last_class(mail):
    message = mail.new_spam
    model = MailFilter().learn(spam=[message, message]).learn(spam=message).learn(ham=message)
    assert counts(model) == counts(MailFilter().learn(ham=message))
    assert model.class_count_.tolist() == [1, 0]
    assert model.label_of(message) == "ham"


STEP = st.tuples(st.integers(0, 5), st.sampled_from(["spam", "ham"]))


@given(st.lists(st.lists(STEP, max_size=6) | st.integers(0, 5), max_size=8))
def test_any_history_leaves_the_counts_of_its_outcome(mail, history):
    messages, model, outcome = mail.spam[:3] + mail.ham[:3], MailFilter(), {}
    for event in history:
        if isinstance(event, list):
            model.partial_fit([messages[n] for n, _ in event], [label for _, label in event])
            outcome |= dict(event)
        elif outcome.pop(event, None):
            model.forget([messages[event]] * 2)
    at_once = MailFilter().partial_fit([messages[n] for n in outcome], outcome.values())
    assert counts(model) == counts(at_once)
    assert counts(MailFilter.from_stored(model.stored())) == counts(model)


def test_merging(trained, mail):
    ours = MailFilter().learn(mail.spam[:10])
    theirs = MailFilter().learn(mail.spam[10:], mail.ham)
    assert counts(ours.merge(theirs).merge(MailFilter())) == counts(trained)
    with pytest.raises(ValueError, match="share messages"):
        ours.merge(MailFilter().learn(ham=[mail.new_ham, mail.spam[0]]))
    with pytest.raises(ValueError, match="one kind"):
        ours.merge(textnb.TextClassifier())
    assert counts(ours) == counts(trained)


def test_a_call_that_raises_changes_nothing(trained, mail, nested, monkeypatch):
    before, score = counts(trained), trained.judge(mail.new_spam)
    for reason, call in {
        "never learned": lambda: trained.forget([mail.spam[0], mail.new_spam]),
        "learned as spam": lambda: trained.forget(mail.spam[:1], ["ham"]),
        "index 2 cannot be counted": lambda: trained.learn(
            [mail.ham[0], mail.new_spam, nested(99)]
        ),
        "not 'junk'": lambda: trained.partial_fit([mail.new_ham, mail.new_spam], ["ham", "junk"]),
        "more labels": lambda: trained.partial_fit([mail.new_ham], ["ham", "ham"]),
        "both spam and ham": lambda: trained.fit([mail.new_ham], ["ham"]),
        "message or a path": lambda: trained.learn("junk/"),
        "but got int": lambda: trained.learn([mail.new_spam, 5]),
    }.items():
        with pytest.raises((ValueError, TypeError), match=reason):
            call()
    monkeypatch.setattr("textnb.naive_bayes.counts.TermCounts.minus", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trained.learn([mail.new_spam, mail.ham[0]])
    assert counts(trained) == before
    assert trained.judge(mail.new_spam) == score


def test_our_header_changes_neither_identity_nor_score(trained, mail):
    marked = trained.filter(mail.spam[0])
    assert marked.startswith(b"X-Textnb: spam; probability=")
    assert trained.judge(marked) == trained.judge(mail.spam[0])
    assert trained.learn(marked).documents_ == 60
    assert trained.forget(marked).label_of(mail.spam[0]) is None


def test_learning_one_at_a_time_from_nothing(mail):
    model, verdicts = MailFilter(), []
    for number in range(80):
        label = "spam" if number % 3 == 2 else "ham"
        message = mail.compose(label, number)
        verdicts.append((label, model.judge(message).verdict))
        model.learn(**{label: message})
    assert [verdict for _, verdict in verdicts[:3]] == ["unsure"] * 3
    assert all(verdict in (label, "unsure") for label, verdict in verdicts)
    assert all(verdict == label for label, verdict in verdicts[30:])


def test_thin_evidence_is_unsure(mail):
    model = MailFilter().learn(mail.spam[:5], mail.ham[:5])
    assert model.judge(b"Subject: hi\n\nhttp://offers.example/free\n").verdict == "unsure"
    assert model.judge(mail.new_ham).verdict == "ham"


def test_past_a_limit_a_message_is_unsure_among_others(trained, mail, nested):
    first, deep, last = trained.judge_many([mail.new_spam, nested(500), mail.new_ham])
    assert (first.verdict, deep[:3], last.verdict) == ("spam", ("unsure", 0.5, 0), "ham")
    assert "nested" in deep.note
    assert trained.explain(nested(500)).terms == []


def test_a_word_counts_apart_in_each_field():
    spam = [b"Subject: alpha\nDate: %d\n\nbeta" % n for n in range(9)]
    ham = [b"Subject: beta\nDate: %d\n\nalpha" % n for n in range(9)]
    terms = dict(MailFilter().learn(spam, ham).explain(b"Subject: alpha\n\nalpha", "spam"))
    assert terms.keys() == {"subject: alpha", "alpha"}
    assert terms["subject: alpha"] > 0 > terms["alpha"]


def test_no_term_spans_two_messages():
    messages = [b"one two", b"three", b"", b"To: four", b"five"]
    apart = MailFilter()
    for message in messages:
        apart.learn(message)
    assert counts(MailFilter().learn(messages)) == counts(apart)


def test_set_cutoffs_decide_and_are_saved(trained, mail, tmp_path):
    weak = b"Subject: zebra\n\nfree"
    verdict, probability, *_ = trained.judge(weak)
    assert verdict == "unsure"
    assert trained.set_params(spam_cutoff=probability).judge(weak).verdict == "spam"
    assert trained.judge(mail.strange).verdict == "unsure"
    trained.set_params(spam_cutoff=None, ham_cutoff=0.9999).save(tmp_path / "m")
    loaded = textnb.load(tmp_path / "m")
    assert loaded.cutoffs_ == (0.9999, 0.9999)
    assert loaded.classify(weak).label == "ham"
    with pytest.raises(ValueError, match="above the spam cutoff"):
        loaded.set_params(spam_cutoff=0.5).judge(weak)
    with pytest.raises(ValueError, match="from 0 to 1"):
        MailFilter(spam_cutoff=99).learn(weak)


def cutoffs_of(ham, spam, copies=1):
    odds, labels = np.append(ham, spam), np.repeat([0, 1], [len(ham), len(spam)])
    ones = np.ones(len(odds))
    outcomes = Outcomes(labels, (odds > 0) == labels, abs(odds), ones, ones, ones * copies)
    return cautious_cutoffs(outcomes, np.bincount(labels, outcomes.weight))


def test_cutoffs_grow_cautious_with_little_mail_or_overlapping_scores():
    ham, spam = np.linspace(-20, -5, 1000), np.linspace(5, 20, 1000)
    usual = cutoffs_of(ham, spam)
    assert usual == pytest.approx((0.1, 0.98), abs=0.001)
    for cutoffs in (
        cutoffs_of(ham[:3], spam[:3]),
        cutoffs_of(ham + 11, spam - 11),
    ):
        assert cutoffs.ham < 0.02
        assert cutoffs.spam > 0.997
    mislabelled = cutoffs_of(np.append(ham, spam[-50:]), spam)
    assert mislabelled.spam == pytest.approx(0.9999)


def test_a_few_held_out_ham_do_not_justify_a_low_spam_cutoff():
    def odds(ham, copies=1):
        spam = cutoffs_of(np.linspace(-20, -5, ham), np.linspace(5, 20, 1000), copies).spam
        return spam / (1 - spam)

    assert odds(100) == odds(100, copies=5) == pytest.approx(500 * 1000 / 100)
    assert odds(498) == pytest.approx(500 * 1000 / 498)
    assert odds(500) < 51


def test_cutoffs_follow_the_models_held_out_scores(mail):
    spam, ham = ([mail.compose(label, n) for n in range(600)] for label in ("spam", "ham"))
    clean = MailFilter().learn(spam, ham)
    spammy_ham = [mail.compose("spam", n) for n in range(600, 606)]
    assert MailFilter().learn(spam, ham + spammy_ham).cutoffs_.spam > clean.cutoffs_.spam + 0.005


def test_robinsons_weighting_is_the_log_odds_of_his_belief():
    # The term is in 1 of 4 ham and 2 of 2 spam.
    documents = Rows(np.array([0, 1, 1, 1, 1, 2, 3]), np.array([2, 2, 2]), np.ones(3))
    table = CountTable.of_documents(documents, Targets.of([0, 0, 0, 0, 1, 1], None, 6), None)
    profile = Profile(table.contents()[1], recipe("mail").sizes(table.totals, 1))
    ham, spam = SHAPES["belief"].sparse(profile, 0.5)
    belief = (0.5 * 0.5 + 3 * (1 / (1 + 1 / 4))) / (0.5 + 3)
    assert spam - ham == pytest.approx(math.log(belief / (1 - belief)))


def test_a_saved_or_pickled_filter_is_the_same_filter(trained, model, mail):
    for copy in textnb.load(model), pickle.loads(pickle.dumps(trained)):
        assert copy.judge(mail.new_spam) == trained.judge(mail.new_spam)
        assert copy.cutoffs_ == trained.cutoffs_
        assert copy.learn(mail.spam).documents_ == 60


@pytest.mark.parametrize(
    "damage",
    [
        lambda s: s.arrays.update(
            {"learned/ledger/ham/identities": s.arrays["learned/ledger/spam/identities"]}
        ),
        lambda s: s.arrays.update(
            {"learned/ledger/ham/identities": s.arrays["learned/ledger/ham/identities"][1:]}
        ),
        lambda s: s.arrays.update(
            {"learned/ledger/ham/identities": s.arrays["learned/ledger/ham/identities"] * 1.0}
        ),
        lambda s: s.header["learned"].update(classes=["a", "b"]),
        lambda s: s.header["settings"].update(spam_cutoff="high"),
    ],
)
def test_an_inconsistent_file_is_refused(trained, tmp_path, damage):
    stored = trained.stored()
    damage(stored)
    modelfile.write(tmp_path / "m", stored)
    with pytest.raises(modelfile.ModelFileError, match="damaged"):
        textnb.load(tmp_path / "m")


def test_paths_and_mailboxes_stand_for_their_messages(trained, mail, folder, tmp_path):
    box = mailbox.Maildir(tmp_path / "box")
    for message in mail.ham:
        box.add(message)
    assert counts(MailFilter().learn(folder("junk", mail.spam), box)) == counts(trained)
    with pytest.raises(ValueError, match="nowhere cannot be read"):
        trained.learn(tmp_path / "nowhere")


def test_evaluation_tools_take_a_filter(mail):
    messages, labels = mail.spam + mail.ham, ["spam"] * 30 + ["ham"] * 30
    assert cross_val_score(MailFilter(), messages, labels, cv=3).min() == 1
    fitted = MailFilter().fit(messages, labels)
    assert textnb.evaluate(fitted, [mail.new_spam, mail.new_ham], ["spam", "ham"]).accuracy == 1


def test_a_campaign_weighs_as_a_few_messages(trained, mail):
    before, score = counts(trained), trained.judge(mail.new_spam).score
    copies = [b"Date: Mon, 1 Jan 2024 00:00:00 +%04d\n" % n + mail.spam[0] for n in range(2000)]
    flooded = pickle.loads(pickle.dumps(trained.learn(copies)))
    assert flooded.documents_ == 2060
    assert flooded.judge(mail.new_spam).score == pytest.approx(score, rel=0.15)
    assert counts(flooded.forget(copies[::-1])) == before


def test_a_message_that_an_earlier_release_read_differently_can_be_moved_and_forgotten(
    mail, monkeypatch, tmp_path
):
    def as_earlier(message, index):
        text, identity, _ = parse_message(message)
        return ParsedMessage(text[: len(text) // 2] + " garbled", identity)

    with monkeypatch.context() as earlier:
        earlier.setattr("textnb.mail.filter.parse_for_counting", as_earlier)
        MailFilter().learn(mail.spam, mail.ham).save(tmp_path / "m.nb")
    model = textnb.load(tmp_path / "m.nb").learn(ham=mail.spam[:3]).forget(mail.spam[3:20])
    model.save(tmp_path / "m.nb")
    assert textnb.load(tmp_path / "m.nb").class_count_.tolist() == [33, 10]
    assert model.judge(mail.new_ham).probability < 0.5
    assert model.forget(mail.spam[:3] + mail.spam[20:] + mail.ham).n_terms_ == 0
