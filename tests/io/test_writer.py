import csv
import gzip
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from textnb import read
from textnb.io.writer import writing


def predict(source, target, label="spam", **options):
    reader = read(source, bad="keep", **options)
    with writing(target, reader, ["predicted_label", "probability"]) as out:
        for batch in reader.batches():
            out.write(batch, [label] * len(batch), np.full(len(batch), 0.5))
    return target


def rows_of(path, **dialect):
    with open(path, newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream, **dialect))


@given(
    st.lists(st.text(st.sampled_from('ab é😀,\t"\n\r\\'), max_size=9).map("x".__add__), min_size=1),
    st.sampled_from(["csv", "tsv", "jsonl", "csv.gz"]),
    st.sampled_from(["csv", "tsv", "jsonl"]),
)
def test_records_survive_two_conversions(tmp_path_factory, texts, first, second):
    folder = tmp_path_factory.mktemp("law")
    (folder / "in.json").write_text(json.dumps([{"text": text} for text in texts]))
    middle = predict(folder / "in.json", folder / f"a.{first}")
    records = list(read(predict(middle, folder / f"b.{second}", "ham")))
    found = [(r["text"], r["predicted_label"], r["predicted_label_2"]) for r in records]
    assert found == [(text, "spam", "ham") for text in texts]


def test_formulas_stay_text_and_numbers_stay_numbers(save, tmp_path):
    risky = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", "\t=1", " =1"]
    harmless = ["-1", "+1.5", "-1e-3", "-1,5", "-", "a=b", -1]
    path = save(json.dumps([{"=name": cell} for cell in risky + harmless]), "a.json")
    rows = rows_of(predict(path, tmp_path / "out.csv", "=label"))
    assert [row[0] for row in rows] == [
        *(f"'{cell}" for cell in ["=name", *risky]),
        *map(str, harmless),
    ]
    assert rows[1][1:] == ["'=label", "0.5"]


def test_json_lines_are_kept_as_written_and_bad_ones_hold_their_place(save, tmp_path):
    path = save('{"text":"\\ud800","n":1.50}\n{oops\n{ }\n', "a.jsonl")
    lines = gzip.decompress(predict(path, tmp_path / "o.jsonl.gz", ["a", "b"]).read_bytes())
    assert lines.decode().splitlines() == [
        '{"text":"\\ud800","n":1.50, "predicted_label": ["a", "b"], "probability": 0.5}',
        '{"unreadable": "{oops", "predicted_label": null, "probability": null}',
        '{"predicted_label": ["a", "b"], "probability": 0.5}',
    ]


def test_a_bad_row_keeps_its_cells_and_gets_no_answer(save, tmp_path):
    path = save("text,id\nfirst text,1\nsecond, text,2\nthird text,3\n")
    rows = rows_of(predict(path, tmp_path / "out.tsv", ["a", "b"]), delimiter="\t")
    assert rows[2:] == [["second", " text,2", "", ""], ["third text", "3", "a,b", "0.5"]]


def test_a_clash_in_a_later_file_overwrites_nothing(save, tmp_path):
    paths = [save('{"text": "a"}', "a.jsonl"), save('{"probability": 7}', "b.jsonl")]
    last = list(read(predict(paths, tmp_path / "out.jsonl")))[-1]
    assert last == {"probability": 7, "predicted_label_2": "spam", "probability_2": 0.5}


def test_a_failed_run_leaves_the_old_output(save, tmp_path):
    paths = [save("text\na\n", "a.csv"), save("text,note\nb,c\n", "b.csv")]
    target = save("old", "out.csv")
    with pytest.raises(ValueError, match="'note'"):
        predict(paths, target)
    assert target.read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 3


def test_writing_over_the_input_keeps_excel_s_mark(save):
    path = save("\ufefftext\né\n")
    expected = "\ufefftext,predicted_label,probability\né,spam,0.5\n"
    assert predict(path, path).read_bytes() == expected.encode()


def test_standard_output_follows_the_input_s_format(save, capsysbinary):
    predict(save("text\tid\n", "a.tsv"), "-")
    assert capsysbinary.readouterr().out == b"text\tid\tpredicted_label\tprobability\n"


@pytest.mark.parametrize("name", ["out.xlsx", "out.json", "out.csv.bz2"])
def test_a_name_that_promises_another_format_is_refused(save, tmp_path, name):
    with pytest.raises(ValueError, match="cannot write"):
        predict(save("text\na\n"), tmp_path / name)
