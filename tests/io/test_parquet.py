import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from textnb import read
from textnb.io.batch import ReadError
from textnb.io.formats import parquet

RECORDS = [{"text": f"words number {number}", "label": "ab"[number % 2]} for number in range(12)]


def save_table(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    table = pa.Table.from_pylist(columns) if isinstance(columns, list) else pa.table(columns)
    pq.write_table(table, path, **options)
    return path


def test_records_come_in_order_across_row_groups(tmp_path):
    path = save_table(tmp_path / "a.parquet", RECORDS, row_group_size=5)
    assert list(read(path)) == RECORDS
    assert read(path).peek().lines == list(range(1, 13))


@pytest.mark.parametrize("name", ["df.parquet.gzip", "a.parq", "000000_0"])
def test_parquet_is_known_by_its_content(tmp_path, name):
    assert list(read(save_table(tmp_path / name, RECORDS))) == RECORDS
    (tmp_path / name).write_text("PAR1 is a receptor\n")
    assert list(read(tmp_path / name)) == [{"text": "PAR1 is a receptor"}]


def test_times_are_read_without_pandas(tmp_path):
    stamp = pa.timestamp("ns")
    columns = {
        "exact": pa.array([1_000_000_001], stamp),
        "rounded": pa.array([1_000_000_000], stamp),
        "zoned": pa.array([1], pa.timestamp("ns", "UTC")),
        "took": pa.array([5], pa.duration("ns")),
        "time": pa.array([5], pa.time64("ns")),
        "nested": pa.array([{"at": [1]}], pa.struct({"at": pa.list_(stamp)})),
        "far": pa.array([3_000_000], pa.date32()),
    }
    program = (
        "import sys, textnb\n"
        "class NoPandas:\n"
        "    def find_spec(name, *_):\n"
        "        if name == 'pandas': raise ImportError\n"
        "sys.meta_path.insert(0, NoPandas)\n"
        "print(*next(iter(textnb.read(sys.argv[1]))).values(), sep='|')"
    )
    path = save_table(tmp_path / "a.parquet", columns)
    out = subprocess.check_output([sys.executable, "-c", program, path], text=True)
    assert out.strip().split("|") == [
        "1970-01-01 00:00:01.000000001",
        "1970-01-01 00:00:01",
        "1970-01-01 00:00:00.000000001Z",
        "5",
        "00:00:00.000000005",
        "{'at': ['1970-01-01 00:00:00.000000001']}",
        "10183-09-21",
    ]


def test_bytes_are_text_where_they_decode(tmp_path):
    columns = {
        "text": ["好吃".encode(), b"slow", b"odd"],
        "label": pa.array([b"x", b"y", b"\xff"]).dictionary_encode(),
        "tags": [[b"a", b"b"], [], [b"a"]],
        "image": [b"\x89PNG"] * 3,
    }
    path = save_table(tmp_path / "a.parquet", columns)
    source = read(path, bad="skip")
    assert source.texts_and_labels("text", "label") == (["好吃", "slow"], ["x", "y"])
    assert source.bad_count == 1
    assert read(path).texts_and_labels("text", "tags")[1] == [["a", "b"], [], ["a"]]


@pytest.mark.parametrize(
    "pattern",
    ["part.{}.parquet", "part-{0:05}-9f{0}c-abcd-c000.snappy.parquet", "train-{}-of-12.parquet"],
)
def test_a_dataset_folder_is_read_as_one_file(tmp_path, pattern):
    folder = tmp_path / "data.parquet"
    for number, record in enumerate(RECORDS):
        columns = dict(reversed(record.items())) if number % 3 == 1 else record
        save_table(folder / pattern.format(number), [columns])
    for name in ("_SUCCESS", "_metadata", ".part.0.crc"):
        (folder / name).touch()
    assert list(read(folder)) == RECORDS


def test_partition_folders_give_a_column(tmp_path):
    columns = {"text": ["one", "two", "three"], "label": ["a/b", "好", None]}
    pq.write_to_dataset(pa.table(columns), tmp_path / "data", partition_cols=["label"])
    found = {record["text"]: record["label"] for record in read(tmp_path / "data")}
    assert found == {"one": "a/b", "two": "好", "three": None}


def test_splits_and_unlike_parts_are_not_joined(tmp_path):
    for split in ("train", "test"):
        save_table(tmp_path / "splits" / f"{split}-00000-of-00001.parquet", RECORDS)
    with pytest.raises(ReadError, match="test-00000"):
        list(read(tmp_path / "splits"))
    save_table(tmp_path / "unlike" / "part.0.parquet", RECORDS)
    save_table(tmp_path / "unlike" / "part.1.parquet", {"other": [1]})
    with pytest.raises(ReadError, match="one by one"):
        list(read(tmp_path / "unlike"))


@pytest.mark.parametrize("others", [0, 500])
def test_the_limit_on_one_record(tmp_path, monkeypatch, others):
    monkeypatch.setattr(parquet, "RECORD_LIMIT", 20_000)
    path = save_table(tmp_path / "a.parquet", {"text": ["a"] * others + ["a" * 30_000]})
    with pytest.raises(ReadError, match=f"line {others + 1}: a record is over the limit"):
        list(read(path, bad="skip"))


def test_a_long_value_in_every_row_is_decoded_a_few_rows_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "RECORD_LIMIT", 100_000)
    path = save_table(tmp_path / "a.parquet", {"text": ["a" * 10_000] * 2000})
    sizes = [len(batch) for batch in read(path, batch_size=1).batches()]
    assert (sum(sizes), max(sizes)) == (2000, 9)
