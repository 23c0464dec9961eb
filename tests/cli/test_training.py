import os
from pathlib import Path

import pytest

import textnb


def counts(path):
    model = textnb.load(path)
    matrix = model.feature_count_.toarray().tolist()
    return model.classes_.tolist(), model.get_feature_names_out().tolist(), matrix


@pytest.fixture
def halves(here):
    header, *rows = Path("spam.csv").read_text("utf-8").splitlines(keepends=True)
    Path("a.csv").write_text("".join([header, *rows[:100]]), "utf-8")
    Path("b.csv").write_text("".join([header, *rows[100:]]), "utf-8")


def test_train_gives_the_model_that_fit_gives(run):
    result = run("train spam.csv -o m.nb")
    assert result.status == 0
    assert result.out.startswith("held-out accuracy")
    assert "300 records from spam.csv (csv, utf-8)" in result.err
    texts, labels = textnb.read("spam.csv").texts_and_labels()
    expected = textnb.TextClassifier().fit(texts, labels).predict_proba(texts)
    assert textnb.load("m.nb").predict_proba(texts) == pytest.approx(expected)


def test_every_text_option_reaches_the_model(run):
    Path("stop.txt").write_text("The\nand, of\n")
    options = "--model multinomial --alpha 0.5 --ngrams 1-3 --no-binary --max-terms 900 "
    options += r"--pattern \w+ --stop-words stop.txt --keep-case --threshold 0.8 "
    settings = run(f"train spam.csv -o m.nb --json {options} --priors SPAM=1,ham=3").json()
    assert settings["settings"] == {
        "model": "multinomial",
        "alpha": 0.5,
        "ngrams": [1, 3],
        "binary": False,
        "priors": {"spam": 1, "ham": 3},
        "threshold": 0.8,
        "max_terms": 900,
        "encoder": None,
        "tag_cutoffs": None,
        "tokenizer": {
            "pattern": r"\w+",
            "stop_words": ["The", "and", "of"],
            "keep_case": True,
            "char_ngrams": None,
            "segmenter": None,
        },
    }
    assert run("train spam.csv -o m.nb --char-ngrams 2-3").status == 0
    assert textnb.load("m.nb").tokenizer == textnb.Tokenizer(char_ngrams=(2, 3))


@pytest.mark.parametrize(
    "saved",
    [
        '["the", "don\'t", "\\u7684", "\\""]',
        """['the', "don't", '的', '"']""",
        '"the"\n"don\'t"\n"的"\n"\n',
    ],
    ids=["JSON", "Python", "quoted lines"],
)
def test_stop_words_lose_the_quotes_that_they_were_saved_in(run, saved):
    Path("stop.txt").write_text(saved, "utf-8")
    run("train spam.csv -o m.nb --model multinomial --stop-words stop.txt")
    assert set(textnb.load("m.nb").tokenizer.stop_words) == {"the", "don't", "的", '"'}


def test_table_types_are_shown_and_can_be_set(run, people):
    result = run("train people.csv --table --label 3 --type AGE=category --text plan -o m.nb")
    assert "category 'age'; text 'plan'" in result.err
    assert textnb.load("m.nb").column_types_ == {"age": "category", "plan": "text"}


@pytest.mark.parametrize("long_text", [0, 500], ids=["read ahead", "read in turn"])
def test_a_stream_of_many_batches_stays_in_step(run, monkeypatch, long_text):
    run("train topics.csv -o whole.nb")
    answers = run("predict whole.nb topics.csv")
    monkeypatch.setattr("textnb.streaming._LONG_TEXT", long_text)
    monkeypatch.setattr("textnb.io.source.PIECE", 512)
    monkeypatch.setitem(textnb.read.__kwdefaults__, "batch_size", 1000)
    assert len(list(textnb.read("topics.csv").batches())) > 5
    run("train topics.csv -o batched.nb")
    assert counts("batched.nb") == counts("whole.nb")
    assert run("predict whole.nb topics.csv") == answers
    assert run("train topics.csv missing.csv -o batched.nb").status == 1


def test_learn_forget_and_merge_are_exact(run, spam, halves):
    for name in "ab":
        run(f"train {name}.csv -o {name}.nb")
    first = counts("a.nb")
    assert run("merge a.nb b.nb -o merged.nb --json").json()["documents"] == 300
    assert run("learn a.nb b.csv --json").json()["documents"] == 300
    assert counts("a.nb") == counts("merged.nb") == counts("spam.nb")
    assert run("forget a.nb b.csv").status == 0
    assert counts("a.nb") == first
    assert textnb.load("merged.nb").trained_on["text"] == ["text"]


def test_tables_learn_forget_merge_and_prune(run, people):
    assert run("merge people.nb people.nb -o two.nb --json").json()["documents"] == 240
    assert run("learn two.nb people.csv --json").json()["documents"] == 360
    assert run("forget two.nb people.csv --json").json()["documents"] == 240
    assert run("prune two.nb -o small.nb --json").json()["bytes"] < os.path.getsize("two.nb")


def test_learn_matches_spellings_and_takes_new_classes(run, spam):
    result = run("learn spam.nb - --json", stdin="label,text\n SPAM,win\npromo,coupon inside\n")
    assert list(result.json()["classes"]) == ["ham", "promo", "spam"]
    assert run("predict spam.nb", stdin="coupon inside\n").out.startswith("promo\t")


def test_a_model_remembers_how_its_tags_are_parted(run, tags):
    assert list(run("learn tags.nb tags.csv --json").json()["classes"].values()) == [16, 2, 16]


def test_learn_can_give_a_new_class_its_share(run):
    run("train spam.csv -o m.nb --priors spam=1,ham=1")
    promo = "text,label\na coupon,promo\n"
    assert "no share for the class 'promo'" in run("learn m.nb -", stdin=promo).err
    assert run("learn m.nb - --priors spam=1,ham=1,promo=2", stdin=promo).status == 0
    assert run("predict m.nb", stdin="\n").out == "promo\t0.500000\tunsure\n"


def test_a_model_with_numbers_for_classes_keeps_them(run):
    textnb.TextClassifier().fit(["good", "bad"], [1, 0]).save("m.nb")
    assert run("learn m.nb -", stdin="text,label\nfine,1\nodd,2\n").status == 0
    assert textnb.load("m.nb").classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("command", "stdin", "cause"),
    [
        ("forget spam.nb -", "text,label\nzebra quagga,spam\n", "cannot"),
        ("forget spam.nb spam.csv", "", "nothing would be left"),
        ("retune spam.nb -", "text,label\nzebra quagga,spam\n", "`textnb learn`"),
        ("learn spam.nb -", "text,label\nfine,ham\nunlabelled,\n", "line 3: no label"),
        ("learn spam.nb - --skip-bad", "text,label\nunlabelled,\n", "no record can be used"),
        ("train - -o spam.nb", "text,label\na b,x\nc d,x\n", "--partial"),
        ("train - -o spam.nb", "text,label\n,x\n,y\n", "empty"),
        ("train spam.csv -o spam.nb --priors spam=1", "", "no share for the class 'ham'"),
        ("train spam.csv -o spam.nb --alpha 2", "", "--model multinomial"),
    ],
)
def test_a_failed_command_leaves_the_model_as_it_was(run, spam, command, stdin, cause):
    before = Path("spam.nb").read_bytes()
    result = run(command, stdin=stdin)
    assert (result.status, result.out) == (1, "")
    assert cause in result.err
    assert Path("spam.nb").read_bytes() == before


def test_shards_of_one_class_merge_unless_they_disagree(run):
    for name, label, options in [("a", "x", ""), ("b", "y", ""), ("c", "X", ""), ("d", "y", "1")]:
        options = options and f"--ngrams {options}"
        run(f"train - --partial -o {name}.nb {options}", stdin=f"text,label\nsome {name},{label}\n")
    assert run("merge a.nb b.nb -o m.nb --json").json()["classes"] == {"x": 1, "y": 1}
    assert "c.nb: its class 'X' is spelled 'x'" in run("merge a.nb c.nb -o m.nb").err
    assert "d.nb: cannot merge models that differ in ngrams" in run("merge a.nb d.nb -o m.nb").err


def test_retune_gives_merged_shards_the_blend_of_one_run(run, spam, people):
    texts, labels = textnb.read("spam.csv").texts_and_labels()
    for name in ("ham", "spam"):
        own = [text for text, label in zip(texts, labels, strict=True) if label == name]
        textnb.TextClassifier().partial_fit(own, [name] * len(own)).save(f"only-{name}.nb")
    merged = run("merge only-ham.nb only-spam.nb -o m.nb --json").json()
    assert "held-out accuracy" in run("retune m.nb spam.csv").out
    retuned, whole = (run("inspect --json", name).json() for name in ("m.nb", "spam.nb"))
    assert merged["held_out_accuracy"] is None
    assert retuned["held_out_accuracy"] == pytest.approx(whole["held_out_accuracy"], abs=0.01)
    assert (retuned["classes"], retuned["terms"]) == (whole["classes"], whole["terms"])
    assert "retune is for text" in run("retune people.nb people.csv").err


def test_prune_keeps_to_its_limit(run, spam):
    assert run("prune spam.nb -o small.nb --max-size 30kB --json").json()["bytes"] <= 30_000
    assert run("prune spam.nb -o small.nb --max-terms 50 --json").json()["terms"] == 50
    assert "dropped terms" in run("forget small.nb spam.csv").err


def test_a_word_in_a_number_column_is_a_bad_record(run, people):
    with open("people.csv", "a") as file:
        file.write("old,pro,a\n33,pro,a\nyoung,pro,b\n")
    command = "train people.csv --table --label group -o m.nb"
    assert "people.csv, line 122: column 'age': 'old' is not a number" in run(command).err
    result = run(command, "--skip-bad", "--json")
    assert result.json()["documents"] == 121
    assert "121 records" in result.err
    assert "2 skipped" in result.err


@pytest.mark.parametrize("output", ["spam.csv", "./link", "topics.csv", "texts/ham/1.eml"])
def test_an_output_never_replaces_data(run, output):
    os.link("spam.csv", "link")
    for label in ("ham", "spam"):
        Path("texts", label).mkdir(parents=True)
        Path("texts", label, "1.eml").write_text(f"some {label}")
    before = Path(output).read_bytes()
    assert run("train spam.csv texts -o", output).status == 2
    assert Path(output).read_bytes() == before


def test_a_model_may_lie_in_the_folder_that_it_learns(run):
    for label in ("ham", "spam"):
        Path("texts", label).mkdir(parents=True)
        Path("texts", label, "1.txt").write_text(f"some {label}")
    for _ in range(2):
        assert run("train texts -o texts/m.nb --json").json()["documents"] == 2


@pytest.mark.parametrize(("name", "records"), [("spam.csv", 5572), ("SMSSpamCollection", 5574)])
def test_the_sms_downloads_need_no_flags(run, data_dir, name, records):
    result = run("train -o m.nb --json", data_dir.resolve() / "sms_spam/raw" / name)
    assert result.json()["documents"] == records


@pytest.mark.parametrize("flags", ["--model multinomial", "--table --model plain --type text=text"])
def test_a_column_of_weights_equals_repeated_rows(run, flags):
    rows = [("cheap pills now", "spam", 3), ("lunch at one", "ham", 1), ("ignored", "other", 0)]
    Path("weighted.csv").write_text(
        "text,label,n\n" + "".join(f"{t},{y},{n}\n" for t, y, n in rows)
    )
    Path("repeated.csv").write_text("text,label\n" + "".join(f"{t},{y}\n" * n for t, y, n in rows))
    run(f"train weighted.csv -o a.nb --weight n {flags}")
    run(f"train repeated.csv -o b.nb {flags}")
    asked = [{"text": "cheap lunch"}] if "--table" in flags else ["cheap lunch"]
    expected = textnb.load("b.nb").predict_proba(asked)
    assert textnb.load("a.nb").predict_proba(asked) == pytest.approx(expected)
    run("learn a.nb weighted.csv --weight n")
    assert textnb.load("a.nb").class_count_.tolist() == [2, 6]
    run("forget a.nb repeated.csv")
    assert textnb.load("a.nb").predict_proba(asked) == pytest.approx(expected)
