from pathlib import Path

import pytest

import textnb


@pytest.fixture
def trained(here):
    def train(*labels):
        texts = [f"word{n} again{n}" for n in range(len(labels))]
        textnb.TextClassifier().fit(texts, labels).save("m.nb")

    return train


@pytest.mark.parametrize(
    ("before", "words", "after"),
    [
        (["a", "b", "c", "d"], "A=z b=Z --drop c", {"d": 1, "z": 2}),
        (["a", "Bills", "c"], "a=bills", {"Bills": 2, "c": 1}),
        (["a", "b"], "a=A", {"A": 1, "b": 1}),
        (["<", "<=50K", ">50K"], "<=50K=low >50K=>=50K", {"<": 1, ">=50K": 1, "low": 1}),
        ([0, 1, 2, 3], "0=1 2=7 --drop 3", {1: 2, 7: 1}),
        ([-1, 1, 2], "-- -1=1 1=-1 2=1", {-1: 1, 1: 2}),
        ([0, 1], "0=no 1=yes", {"no": 1, "yes": 1}),
        (["no", "yes"], "no=0 yes=1", {"0": 1, "1": 1}),
    ],
)
def test_relabel_reads_labels_as_files_have_them(run, trained, before, words, after):
    trained(*before)
    assert run(f"relabel m.nb {words}").status == 0
    model = textnb.load("m.nb")
    assert dict(zip(model.classes_.tolist(), model.class_count_, strict=True)) == after


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "nothing to change"),
        ("7=1", "OLD one of '0', '1', '2'"),
        ("0", "write OLD=NEW"),
        ("0=", "use --drop"),
        ("0=1 --drop 0", "named twice"),
        ("--drop 7", "no class"),
        ("0=no", "mix strings and numbers"),
        ("0=1 2=1", "leave one class"),
    ],
)
def test_a_refused_relabel_leaves_the_file(run, trained, words, message):
    trained(0, 1, 2)
    before = Path("m.nb").read_bytes()
    result = run(f"relabel m.nb {words}")
    assert result.status in (1, 2)
    assert message in result.err
    assert Path("m.nb").read_bytes() == before


def test_a_target_accuracy_holds_for_one_run_or_is_saved(run):
    run("train topics.csv -o m.nb")
    threshold = textnb.load("m.nb").threshold_for(0.97)
    asked = run("predict m.nb sentiment.csv --target-accuracy 0.97")
    assert asked.out == run("predict m.nb sentiment.csv --threshold", threshold).out
    assert asked.out != run("predict m.nb sentiment.csv").out
    assert f"threshold {threshold:.6g}" in asked.err
    assert run("set m.nb --target-accuracy 0.97").status == 0
    assert run("predict m.nb sentiment.csv").out == asked.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give --threshold"),
        ("--target-accuracy 0.9 --threshold 0.5", "only one"),
        ("--target-accuracy 0.9 --priors balanced", "`textnb eval`"),
        ("--target-accuracy 95%", "a probability from 0 to 1"),
        ("--tag-cutoff spam=0.5", "a model with tags"),
    ],
)
def test_a_refused_setting_leaves_the_file(run, spam, options, message):
    before = Path("spam.nb").read_bytes()
    assert message in run(f"set spam.nb {options}").err
    assert Path("spam.nb").read_bytes() == before


def test_tag_cutoffs_are_set_shown_and_given_back(run, tags):
    chosen = run("inspect tags.nb --json").json()["tag_cutoffs"]
    run("set tags.nb --tag-cutoff Food=0 --tag-cutoff price=1")
    assert run("predict tags.nb", stdin="late and overpriced").out.startswith("delivery,food\t")
    assert "1.000" in run("inspect tags.nb").out
    assert run("set tags.nb --tag-cutoff food=auto --json").json()["tag_cutoffs"] == chosen | {
        "price": 1
    }
    assert "no class" in run("set tags.nb --tag-cutoff fod=0.5").err


def test_a_tag_with_a_cutoff_can_be_forgotten(run, tags):
    Path("new.jsonl").write_text('{"text": "a lost parcel", "label": ["lost"]}')
    assert run("learn tags.nb new.jsonl --tag-cutoff lost=0.2").status == 0
    forgotten = run("forget tags.nb new.jsonl")
    assert forgotten.status == 0
    assert forgotten.err.count("textnb: the model has no tag 'lost'") == 1
    assert "no tag" not in run("set tags.nb --tag-cutoff lost=auto").err
    assert textnb.load("tags.nb").tag_cutoffs is None


@pytest.mark.parametrize("dropped", [["c"], ["b", "c"]])
def test_columns_of_tags_follow_a_relabelling(run, here, dropped):
    Path("old.csv").write_text("text,a,b,c\none,1,0,0\ntwo,0,1,0\nthree,0,1,1\n")
    Path("new.csv").write_text("text,z,b,c\nfour,1,0,1\nfive,0,0,1\n")
    run("train old.csv -o m.nb --label a --label b --label c")
    run("relabel m.nb a=z " + " ".join(f"--drop {tag}" for tag in dropped))
    counts = run("learn m.nb new.csv --json").json()["classes"]
    assert counts == {tag: 2 for tag in "bz" if tag not in dropped}
