from pathlib import Path

import textnb


def test_compare_agrees_with_the_library_and_writes_every_disagreement(run, spam):
    Path("few.csv").write_text("text,label\nwin a prize,SPAM\nsee you,HAM\n")
    run("train few.csv -o few.nb")
    data = Path("spam.csv").read_bytes()
    result = run("compare few.nb spam.nb - --json --top 3 -o parted.csv", stdin=data).json()
    texts, labels = textnb.read("spam.csv").texts_and_labels()
    few = textnb.TextClassifier().fit(["win a prize", "see you"], ["spam", "ham"])
    expected = textnb.compare(few, textnb.load("spam.nb"), texts, labels)
    assert result["difference_interval"] == list(expected.difference_interval)
    parted = expected.disagreements
    assert [one["input"] for one in result["disagreements"]] == [one.input for one in parted[:3]]
    written = [(row["text"], row["right"]) for row in textnb.read("parted.csv")]
    assert written == [(one.input, one.right) for one in sorted(parted, key=lambda d: d.index)]
    assert "spam.nb is more accurate" in run("compare few.nb spam.nb spam.csv").out


def test_a_record_that_one_model_refuses_is_left_out_for_both(run, people):
    run("train people.csv --text plan --label group -o plan.nb")
    data = "age,plan,group\n22,pro,a\nold,pro,b\n58,pro,b\n30,pro,\n"
    for pair in ("plan.nb people.nb", "people.nb plan.nb"):
        assert run(f"compare {pair} - -o out.csv", stdin=data).status == 1
        assert not Path("out.csv").exists()
        result = run(f"compare {pair} - --text plan --skip-bad --json", stdin=data).json()
        assert result["first"]["documents"] == result["second"]["documents"] == 2
        assert abs(result["difference"]) == 0.5


def test_models_of_different_tasks_are_refused(run, spam, tags, people):
    assert "two of a kind" in run("compare spam.nb tags.nb spam.csv").err
    run("train people.csv --text age --label plan -o plan.nb")
    assert "pass --label" in run("compare plan.nb people.nb people.csv").err
    assert run("compare plan.nb people.nb people.csv --label group").status == 0
    assert run("compare spam.nb spam.nb spam.csv -o spam.csv").status == 2
