import os
import pickle
import shutil
import signal
from pathlib import Path

import pytest

import textnb
from textnb.cli import main
from textnb.distributed import Shard

distributed = pytest.importorskip("distributed")
dask = pytest.importorskip("dask")
bag = pytest.importorskip("dask.bag")
dd = pytest.importorskip("dask.dataframe")
pd = pytest.importorskip("pandas")


@pytest.fixture(scope="module")
def client():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    # With the dashboard off, the scheduler still serves its health checks somewhere.
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, scheduler_kwargs=quiet, **settings) as cluster,
        distributed.Client(cluster) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def topics(corpora_dir):
    # Sorted, so that most partitions hold a single class.
    return pd.read_csv(corpora_dir / "topics.csv").sort_values("label", ignore_index=True)


def counts(model):
    return (
        model.classes_.tolist(),
        model.class_count_.tolist(),
        model.get_feature_names_out().tolist(),
        model.feature_count_.toarray().tolist(),
    )


def alone(frame):
    return textnb.TextClassifier().fit(frame["text"], frame["label"])


def test_a_dataframe_gives_the_counts_and_labels_of_one_machine(client, topics):
    frame = dd.from_pandas(topics, npartitions=11)
    frame = frame.map_partitions(
        lambda part: part[part.index >= 30]
    )  # The first partition is now empty.
    model = textnb.TextClassifier(threshold=0.9, priors="balanced")
    assert textnb.distributed.fit(model, frame["text"], frame["label"]) is model
    assert counts(model) == counts(alone(topics[30:]))
    assert (model.threshold, model.priors) == (0.9, "balanced")
    verdicts = textnb.distributed.classify(model, frame["text"]).compute()
    assert list(verdicts.itertuples(index=False)) == model.classify_many(topics["text"][30:])
    labels = textnb.distributed.predict(model, frame["text"]).compute()
    assert labels.to_dict() == verdicts["label"].to_dict()
    assert labels.index.tolist() == list(range(30, 300))


def test_a_bag_of_tagged_pairs(client, topics):
    pairs = [(text, [label, "all"]) for text, label in topics.itertuples(index=False)]
    spread = bag.from_sequence(pairs, npartitions=3).filter(bool)
    model = textnb.distributed.fit(textnb.TextClassifier(), spread)
    assert counts(model) == counts(textnb.TextClassifier().fit(*zip(*pairs, strict=True)))
    labels = textnb.distributed.predict(model, spread.pluck(0)).compute()
    assert labels == model.predict(topics["text"])


def test_table_shards_agree_on_their_types(client):
    table = pd.DataFrame(
        {
            "code": ["a", "b", "c", "d"] * 10 + ["1", "2"] * 40,
            "size": [n % 7 for n in range(80)] + [n / 4 for n in range(40)],
            "late": [None] * 40 + [1.5, 2.5, 4.0, 8.0] * 20,
            "label": [0, 1] * 60,
        }
    )
    frame, rows = dd.from_pandas(table, npartitions=3), table.drop(columns="label")
    model = textnb.TableClassifier("plain")
    textnb.distributed.fit(model, frame.drop(columns="label"), frame["label"])
    expected = textnb.TableClassifier("plain").fit(rows, table["label"])
    assert (model.types, model.column_types_) == (None, expected.column_types_)
    assert model.predict_proba(rows) == pytest.approx(expected.predict_proba(rows))
    labels = textnb.distributed.predict(model, frame).compute()
    assert labels.tolist() == expected.predict(rows).tolist()


def test_bad_input_leaves_the_model_as_it_was(client, topics):
    model, frame = alone(topics), dd.from_pandas(topics, npartitions=2)
    before = counts(model)
    with pytest.raises(ValueError, match="two classes"):
        textnb.distributed.fit(model, bag.from_sequence([("a", "x"), ("b", "x")]))
    with pytest.raises(ValueError, match="partitions"):
        textnb.distributed.fit(model, frame["text"], frame["label"].repartition(npartitions=1))
    with pytest.raises(TypeError, match="Dask"):
        textnb.distributed.fit(model, topics["text"], topics["label"])
    assert counts(model) == before


def test_the_sum_of_one_class_shards_is_retuned(client, topics):
    frame = dd.from_pandas(topics, npartitions=10)
    model = textnb.distributed.fit(textnb.TextClassifier(), frame["text"], frame["label"])
    assert model.held_out_accuracy_ == pytest.approx(alone(topics).held_out_accuracy_, abs=0.01)


def test_train_on_a_scheduler_retunes(shards, topics):
    for label, part in topics.groupby("label"):
        part.to_csv(f"{label}.csv", index=False)
    files = [f"{label}.csv" for label in set(topics["label"])]
    assert main(["train", *files, "-o", "m.nb", *shards[1]]) == 0
    expected = pytest.approx(alone(topics).held_out_accuracy_, abs=0.01)
    assert textnb.load("m.nb").held_out_accuracy_ == expected
    assert main(["train", *files, "-o", "m.nb", "--model", "multinomial", *shards[1]]) == 0
    assert main(["train", *files, "-o", "m.nb", "--max-terms", "200", *shards[1]]) == 0
    assert main(["train", files[0], files[0], "-o", "m.nb", "--partial", *shards[1]]) == 0


def test_files_of_empty_texts_get_the_error_of_one_machine(shards, capsys):
    Path("3.csv").write_text("text,label\n,x\n,y\n")
    assert main(["train", "3.csv", "3.csv", "-o", "m.nb", *shards[1]]) == 1
    assert "every training text is empty" in capsys.readouterr().err


def test_merging_changes_no_shard(topics):
    import dask

    shards = [alone(topics[start::3]) for start in range(3)]
    before = list(map(pickle.dumps, shards))
    tree = textnb.distributed.merged(
        [dask.delayed(Shard(shard), traverse=False) for shard in shards]
    )
    for _ in range(2):
        assert counts(tree.compute(scheduler="sync").model) == counts(alone(topics))
    assert list(map(pickle.dumps, shards)) == before


@pytest.fixture
def shards(tmp_path, monkeypatch, corpora_dir, client):
    monkeypatch.chdir(tmp_path)
    shutil.copy(corpora_dir / "spam.csv", "1.csv")
    Path("2.csv").write_text("Label;Text\nSPAM;win now\nPromo;a coupon\nPromo;a sale\n")
    Path("3.csv").write_text("")
    Path("4.csv").write_text("text,label\nhalf price,promo\nno label,\n")
    return ["1.csv", "2.csv", "3.csv", "4.csv"], ["--scheduler", client.scheduler.address]


def test_train_on_a_scheduler_matches_one_machine(shards, capsys):
    files, scheduler = shards
    assert main(["train", *files, "-o", "one.nb", "--skip-bad"]) == 0
    assert main(["train", *files, "-o", "many.nb", "--skip-bad", *scheduler]) == 0
    assert capsys.readouterr().err.count("304 records from 4 files") == 2
    assert counts(textnb.load("many.nb")) == counts(textnb.load("one.nb"))
    assert main(["train", *files, "-o", "bad.nb", *scheduler]) == 1
    assert "4.csv, line 3: no label" in capsys.readouterr().err
    assert not Path("bad.nb").exists()


def test_predict_on_a_scheduler_matches_one_machine(shards):
    files, scheduler = shards
    Path("3.csv").write_text("label,text\ntoo,many,cells\n" + "a long label here,x\n" * 9)
    assert main(["train", "1.csv", "-o", "m.nb"]) == 0
    command = ["predict", "m.nb", *files, *files, "--top-k", "2", "--priors", "balanced", "-o"]
    assert main([*command, "one.csv"]) == main([*command, "many.csv", *scheduler]) == 3
    assert Path("many.csv").read_bytes() == Path("one.csv").read_bytes()
    assert main([*command, "one.xlsx"]) == main([*command, "many.xlsx", *scheduler]) == 3
    assert list(textnb.read("many.xlsx")) == list(textnb.read("one.xlsx"))


def test_an_error_from_a_worker_names_options_as_flags(shards, capsys):
    Path("web.xls").write_text("text,label\nsome words,a\n")
    assert main(["train", "1.csv", "web.xls", "-o", "m.nb", *shards[1]]) == 1
    assert "pass --format csv" in capsys.readouterr().err


def test_a_worker_killed_midway_changes_nothing(client, topics, tmp_path):
    mark = str(tmp_path / "killed")
    halfway = topics["text"][150]

    def die_once(pair):
        if pair[0] == halfway and not os.path.exists(mark):
            Path(mark).touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
        return pair

    pairs = bag.from_sequence(list(topics.itertuples(index=False, name=None)), npartitions=12)
    model = textnb.distributed.fit(textnb.TextClassifier(), pairs.map(die_once))
    assert os.path.exists(mark)
    assert counts(model) == counts(alone(topics))


def test_tags_that_dask_has_turned_into_strings_are_refused():
    rows = pd.DataFrame({"text": ["red", "blue", "grey"], "tags": [["a", "b"], ["b"], []]})
    frame = dd.from_pandas(rows, 2)
    with pytest.raises(ValueError, match="convert-string"):
        textnb.distributed.fit(textnb.TextClassifier(), frame["text"], frame["tags"])
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(rows, 2)
    model = textnb.distributed.fit(textnb.TextClassifier(), frame["text"], frame["tags"])
    assert list(model.classes_) == ["a", "b"]


@pytest.mark.parametrize("labels", [["[a]", "b"], [1, 2], [["a", "b"], ["b"]], [[1], [2]]], ids=str)
def test_verdicts_can_be_written_to_parquet(labels, tmp_path):
    texts = ["red", "blue"]
    model = textnb.TextClassifier().fit(texts, labels)
    textnb.distributed.classify(model, dd.from_pandas(pd.Series(texts), 2)).to_parquet(tmp_path)
    written = pd.read_parquet(tmp_path, dtype_backend="pyarrow")["label"]
    assert written.tolist() == list(model.predict(texts))
