import json

import pytest

from textnb import read
from textnb.io.batch import ReadError

PEOPLE = "39, State-gov, <=50K\n50, ?, >50K\n38, Private, <=50K\n53, Private, >50K\n"


def only_part(path, **options):
    (part,) = read(path).examples(**options)
    return part


def test_unclear_columns_are_listed_with_the_flag(save):
    path = save("intro,story,a,b\nsome long title,a story told here,x,y\n")
    with pytest.raises(ReadError, match="text= with one of 'intro', 'story', 'a', 'b'"):
        read(path).examples()
    with pytest.raises(ReadError, match="label= with one of"):
        read(path).examples("story")
    with pytest.raises(ReadError, match="no column 'nope'; pass label="):
        read(path).examples("story", "nope")
    expected = (["some long title\na story told here"], ["y"])
    assert read(path).texts_and_labels(["Intro", " story"], 4) == expected


def test_row_numbers_are_not_taken_for_labels(save):
    with pytest.raises(ReadError, match="label="):
        read(save("n,text\n" + "".join(f"{n},some words\n" for n in range(50)))).examples()


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("text,KIND,Story \nother,x,one two three\n", "a.csv"),
        ('{"Story": "one two three", "kind": "x", "text": "other"}', "a.jsonl"),
        ("7,x,one two three\n", "a.csv"),
        ("7,one two three,x\n", "a.csv"),
        ("label,text\nx,one two three\n", "a.csv"),
    ],
)
def test_a_model_s_columns_are_preferred(save, content, name):
    training = read(save("n,kind,story\n1,x,y\n", "train.csv")).examples("story", "kind")
    trained_on = json.loads(json.dumps(training.columns))
    label = 3 if content.startswith("7,one") else None
    found = read(save(content, name)).texts_and_labels(label=label, trained_on=trained_on)
    assert found == (["one two three"], ["x"])


def test_several_files_may_differ_in_layout(save):
    paths = [
        save("label,text\n1,first of three\n"),
        save('{"Text": "second of three", "Label": 1}', "b.jsonl"),
        save("third of three\t1.0\n", "c.tsv"),
    ]
    texts, labels = read(paths).texts_and_labels()
    assert (texts, labels) == ([f"{n} of three" for n in ("first", "second", "third")], ["1"] * 3)


@pytest.mark.parametrize("order", [1, -1])
def test_spellings_of_a_label_are_one_class(save, order):
    rows = ["a,Spam", "b,spam ", "c,spam", "d,HAM", "e,ham"][::order]
    examples = read(save("text,label\n" + "\n".join(rows))).examples()
    assert next(iter(examples)).labels == ["spam", "spam", "spam", "ham", "ham"][::order]
    assert "'Spam' read as 'spam'" in examples.summary()


def test_labels_become_the_model_s_classes(save):
    path = save("text,label\na,1\nb,0\n")
    assert read(path).texts_and_labels(classes=[0, 1])[1] == [1, 0]
    path = save("text,label\na,us\nb,US\nc,uk\n")
    assert read(path).texts_and_labels(classes=["UK", "US", "us"])[1] == ["us", "US", "UK"]


def test_several_labels_in_a_cell(save):
    path = save("text,label\na,\"earn,acq\"\nb,earn\nc,\"['acq', 'Earn']\"\n")
    examples = read(path).examples()
    assert next(iter(examples)).labels[0] == "earn,acq"
    assert "split_labels=','" in examples.summary()
    labels = read(path).texts_and_labels(split_labels=",")[1]
    assert labels == [["earn", "acq"], ["earn"], ["acq", "earn"]]


def test_json_lists_are_several_labels(save):
    path = save('{"text": "a", "label": "x"}\n{"text": "b", "label": ["x", "y"]}', "a.jsonl")
    assert read(path).texts_and_labels()[1] == [["x"], ["x", "y"]]
    with pytest.raises(ReadError, match="line 2: several labels"):
        read(path).texts_and_labels(multilabel=False)


def test_a_skipped_record_brings_no_class(save):
    path = save('{"text": "a", "label": "x"}\n{"text": null, "label": "y"}', "a.jsonl")
    examples = read(path, bad="skip").examples()
    assert [part.labels for part in examples] == [["x"]]
    assert examples.labels.classes == ["x"]


def test_a_headerless_table_whose_test_labels_were_never_seen(save):
    training = read(save(PEOPLE, "people.data")).examples(table=True, label=3)
    (part,) = training
    assert part.inputs == {
        "column1": ["39", "50", "38", "53"],
        "column2": ["State-gov", "?", "Private", "Private"],
    }
    known = {"table": True, "trained_on": training.columns, "classes": training.labels.classes}
    testing = read(save(PEOPLE.replace("K", "K."), "people.test")).examples(**known)
    assert next(iter(testing)).inputs == part.inputs
    assert "never seen: '<=50K.', '>50K.'" in testing.summary()
    unlabelled = only_part(save("41, Private\n28, Private\n"), labelled=False, **known)
    assert unlabelled.inputs == {"column1": ["41", "28"], "column2": ["Private", "Private"]}


def test_a_table_s_columns_take_the_model_s_names(save):
    trained_on = read(save("age,plan,label\n1,a,x\n")).examples(table=True).columns
    path = save("extra,PLAN, Age\nz, pro ,41\n")
    part = only_part(path, table=True, labelled=False, trained_on=trained_on)
    assert part.inputs == {"age": ["41"], "plan": ["pro"]}


@pytest.mark.parametrize(
    ("rows", "x", "y"),
    [
        ("12,5;3.750\nNA;950", ["12.5", "NA"], ["3750", "950"]),
        ("1.234,5;1,234\n-2;7", ["1234.5", "-2"], ["1.234", "7"]),
        ("1,234.5;1,234\n2;7", ["1234.5", "2"], ["1234", "7"]),
        ("1\xa0234,5;a,b\n2;1,2,3", ["1234.5", "2"], ["a,b", "1,2,3"]),
        ("1.234;0.5\n2;7", ["1.234", "2"], ["0.5", "7"]),
    ],
)
def test_decimal_commas(save, rows, x, y):
    path = save("x;y;label\n" + "".join(f"{row};k\n" for row in rows.split("\n")))
    assert only_part(path, table=True).inputs == {"x": x, "y": y}


def test_an_ambiguous_comma_is_not_guessed(save):
    path = save("x;label\n7;a\n1,234;b\n")
    with pytest.raises(ReadError, match=r"line 3: the comma in '1,234'.*decimal="):
        only_part(path, table=True)
    assert only_part(path, table=True, decimal=",").inputs == {"x": ["7", "1.234"]}


@pytest.mark.parametrize("content", ["", "text,label\n", "\n\n"])
def test_no_records(save, content):
    assert list(read(save(content)).examples(labelled=False)) == []
    with pytest.raises(ReadError, match="holds no records"):
        read(save(content)).examples()


def test_the_summary_is_one_inert_line(save):
    examples = read(save('text,label\na,"x\n\x1b[2J"\n'), encoding="utf-8").examples()
    list(examples)
    assert examples.summary().isprintable()


def test_adult_as_downloaded(data_dir):
    raw = only_part(data_dir / "adult/raw/adult.data.gz", table=True, label=15)
    clean = only_part(data_dir / "adult/train.csv", table=True, label="income")
    assert (list(raw.inputs.values()), raw.labels) == (list(clean.inputs.values()), clean.labels)


def test_weights_are_kept_out_of_texts_labels_and_cells(save):
    path = save("story;kind;Count\none two three;a;2\nfour five six;b;0,5\nsix and ten;a;0\n")
    part = only_part(path, weight="count")
    assert (part.labels, part.weights) == (["a", "b", "a"], [2, 0.5, 0])
    assert only_part(path, label="kind").weights is None
    training = read(path).examples(table=True, label="kind", weight=3)
    assert [list(inputs) for inputs, _, _ in training] == [["story"]]
    later = only_part(path, table=True, trained_on=training.columns)
    assert (list(later.inputs), later.weights) == (["story"], None)


@pytest.mark.parametrize("cell", ["-1", "nan", "inf", "", "many"])
def test_a_weight_that_is_no_number_of_zero_or_more_is_a_bad_record(save, cell):
    path = save(f"text,label,w\na,x,1\nb,y,{cell}\nc,z,3\n")
    with pytest.raises(ReadError, match=r"data.csv, line 3: the weight"):
        only_part(path, weight="w")
    (part,) = read(path, bad="skip").examples(weight="w")
    assert (part.inputs, part.labels, part.weights) == (["a", "c"], ["x", "z"], [1, 3])


def test_groups_come_from_each_files_own_column(save):
    names = {"a.csv": "shop_id", "b.csv": "Shop ID"}
    paths = [save(f"{name},text,label\n{file},hello,x\n", file) for file, name in names.items()]
    examples = read(paths).examples(group="shop_id")
    read_ahead = list(examples)
    assert [examples.groups(part.batch) for part in read_ahead] == [["a.csv"], ["b.csv"]]


def test_the_columns_that_a_file_lacks_are_named(save):
    trained_on = {"text": ["title", "body"], "label": ["late", "dear"]}
    with pytest.raises(ReadError, match="lacks 'title' of the model's text columns"):
        read(save("body,late,dear\nslow,1,0\n")).examples(trained_on=trained_on)
    with pytest.raises(ReadError, match="lacks 'dear' of the model's tags"):
        read(save("title,body,late\nOh,slow,1\n")).examples(trained_on=trained_on)
