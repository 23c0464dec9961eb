"""eval, crossval, suspects, explain and inspect."""

import json
from pathlib import Path

import pytest

import textnb


def test_eval_agrees_with_the_library(run, spam):
    Path("test.csv").write_text("text,label\nwin a prize,Spam\nsee you,ham\nsee you soon,spam\n")
    result = run("eval spam.nb test.csv --json").json()
    assert (result["documents"], result["accuracy"]) == (3, pytest.approx(2 / 3))
    assert "66.7%" in run("eval spam.nb test.csv").out
    assert run("eval spam.nb test.csv --json --threshold 1").json()["unsure"] == 1


def test_eval_says_when_labels_were_never_seen(run, people):
    result = run("eval people.nb - -q", stdin="age,plan,group\n22,pro,a.\n58,pro,b.\n")
    assert "never seen in training" in result.out


def test_eval_writes_a_report(run, spam):
    pytest.importorskip("matplotlib")
    assert run("eval spam.nb spam.csv --report page.html").status == 0
    assert "<svg" in Path("page.html").read_text("utf-8")
    assert run("eval spam.nb spam.csv --report topics.csv").status == 2


def test_crossval_takes_texts_tables_and_tags(run, people, tags):
    texts, labels = textnb.read("spam.csv").texts_and_labels()
    model = textnb.TextClassifier("complement", priors="balanced")
    expected = textnb.cross_validate(model, texts, labels, 3, 7)
    options = "--model complement --priors balanced --folds 3 --seed 7 --json"
    assert run(f"crossval spam.csv {options}").json()["fold_accuracies"] == expected.fold_accuracies
    assert run("crossval people.csv --table --label group --json").json()["accuracy"] > 0.85
    assert run("crossval tags.csv --split-labels , --json").json()["multilabel"]


def test_suspects_are_given_with_file_and_line(run):
    Path("more.csv").write_text("label,text\n\nham,Claim your free cash prize now! Click to win\n")
    worst = run("suspects spam.csv more.csv --json --top 3").json()[0]
    assert (worst["file"], worst["line"], worst["suggested"]) == ("more.csv", 3, "spam")
    assert run("suspects spam.csv more.csv").out.splitlines()[1].startswith("more.csv:3 ")


def test_an_explanation_adds_up(run, spam):
    result = run("explain spam.nb --json win a prize").json()
    total = result["baseline"] + sum(term["contribution"] for term in result["terms"])
    assert (result["label"], total) == ("spam", pytest.approx(result["score"]))
    assert run("explain spam.nb - --json", stdin="win a prize\n").json() == result
    reverse = run("explain spam.nb --for HAM --json", "win a prize").json()
    assert reverse["score"] == pytest.approx(-result["score"])
    assert "unsure" in run("explain spam.nb zzz").err


def test_a_row_is_explained_from_pairs_or_json(run, people):
    result = run("explain people.nb Age=58 --json").json()
    assert result["label"] == "b"
    assert run("explain people.nb - --json", stdin='{"age": 58}').json() == result
    assert "choose from 'age', 'plan'" in run("explain people.nb height=2").err


def test_several_text_columns_are_explained_as_a_row(run):
    rows = ["Refund,wrong title on invoice,billing", "Crash,error at start,bugs"] * 6
    Path("a.csv").write_text("\n".join(["title,body,label", *rows]))
    run("train a.csv --text title --text body -o m.nb")

    def explained(*words, stdin=""):
        return run("explain m.nb --json", *words, stdin=stdin).json()

    whole = explained("Crash\nerror at start")
    assert explained("Body=error at start", "title=Crash") == whole
    assert explained("-", stdin='{"body": "error at start", "title": "Crash"}') == whole
    assert explained("body=error") == explained("error")
    for text in ("error=start", '{"error": "start"}', "{error"):
        assert "error" in [term["term"] for term in explained(text)["terms"]]
    assert "no column 'bdy'" in run("explain m.nb title=Crash bdy=error").err
    assert "quote a value that has spaces" in run("explain m.nb body=error at start").err


def test_inspect_describes_every_kind_of_model(run, spam, people, tags):
    described = run("inspect spam.nb --json --top 2").json()
    assert described["documents"] == sum(described["classes"].values()) == 300
    assert len(described["top_terms"]["spam"]) == 2
    assert run("inspect people.nb --json").json()["columns"]["plan"]["type"] == "category"
    assert run("inspect tags.nb --json").json()["classes"] == {"delivery": 8, "food": 1, "price": 8}
    textnb.GaussianNB().fit([[0], [1], [5]], [0, 0, 1]).save("array.nb")
    assert run("inspect array.nb --json").json()["classes"] == {"0": 2, "1": 1}
    for name in ("spam", "people", "tags", "array"):
        assert "documents" in run(f"inspect {name}.nb").out
    assert "holds a GaussianNB" in run("predict array.nb").err


def test_control_characters_never_reach_the_screen(run):
    bell = "\x1b]0;x\x07\x9b"
    records = [
        {f"text{bell}": f"some {n % 2} {bell}", "label": f"{n % 2}{bell}"} for n in range(20)
    ]
    records[0]["label"] = records[1]["label"]
    Path("odd.jsonl").write_text("\n".join(map(json.dumps, records)))
    for command in [
        r"train odd.jsonl -o m.nb --pattern \S+",
        "inspect m.nb",
        "eval m.nb odd.jsonl",
        "suspects odd.jsonl",
        f"explain m.nb some {bell}",
        "predict m.nb",
        f"predict m.nb {bell}",
        bell,
    ]:
        _, out, err = run(command, stdin="some 1\n")
        assert out + err
        assert set(out + err).isdisjoint("\x1b\x07\x9b"), command


def test_signs_in_terms_are_explained_when_shown(run, spam):
    result = run("explain spam.nb --top 99", "You have won a free delivery")
    assert "^ you" in result.out
    assert "^ is the start of the text; a … b has" in result.err
    assert "^" not in run("explain spam.nb", "zxq").err


def test_inspect_opens_a_mail_model_that_forgot_everything(run):
    message = [b"Subject: hello\n\nsee you"]
    textnb.MailFilter().learn(ham=message).forget(message).save("mail.nb")
    assert run("inspect mail.nb --json").json()["majority_baseline"] is None
    assert run("inspect mail.nb").status == 0


def test_repeated_texts_get_both_figures(run):
    rows = ["Phone Co,bills", "Green Market,food", "Corner Bakery,food", "Tyre Shop,car"]
    Path("payees.csv").write_text("\n".join(["text,label", *rows * 10]))
    for command in ("train payees.csv -o m.nb", "inspect m.nb", "crossval payees.csv"):
        assert "100.0% on texts like these" in (out := run(command).out)
        assert "on texts never seen" in out
    assert run("crossval payees.csv --json").json()["with_repeats"]["accuracy"] == 1
    assert run("crossval payees.csv --group text --json").json()["groups"] == 4
    assert "never seen" not in run("train spam.csv -o m.nb").out + run("crossval spam.csv").out


def test_crossval_by_group_and_on_later_rows(run):
    rows = [f"{n // 4},word{n // 4} and w{n},{'ab'[n // 4 % 2]}" for n in range(80)]
    Path("a.csv").write_text("\n".join(["shop,note,label", *rows, "20,no label,"]))
    for options in ("--group shop", "--group 1 --table"):
        result = run(f"crossval a.csv a.csv --skip-bad --json {options}")
        assert (result.json()["groups"], result.json()["documents"]) == (20, 160)
        assert result.json()["accuracy"] < 0.7
    assert "1 columns" in result.err
    assert run("crossval spam.csv --ordered --json").json()["only_learned"] == 50
    assert run("crossval a.csv --ordered --group shop").status == 2
    assert "pass --group with one of" in run("crossval a.csv --group store").err
    assert "both group and text" in run("crossval a.csv --table --group note --text note").err
    assert "both group and label" in run("crossval a.csv --group label --label label").err
    assert "both group and label" in run("crossval a.csv --group label").err
