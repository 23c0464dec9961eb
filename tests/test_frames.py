"""Frames and columns of every library give what lists give."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline

import textnb

COLUMNS = {
    "text": [f"{word} day number {n}" for n, word in enumerate(["good", "bad", "fine"] * 10)],
    "label": ["x", "y", "x"] * 10,
    "tags": [["a", "b"], [], ["b"]] * 10,
    "weight": [1.0, 2.5, 1.0] * 10,
    "size": [3, None, 7, 2, 9] * 6,
    "colour": ["red", "blue", None] * 10,
    "count": list(range(30)),
}
MAKERS = {
    "pandas": pd.DataFrame,
    "nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas-arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "arrow-batch": pa.record_batch,
}


@pytest.fixture(params=MAKERS)
def frame_of(request):
    return lambda *names: MAKERS[request.param]({name: COLUMNS[name] for name in names or COLUMNS})


@pytest.mark.parametrize("target", ["label", "tags"])
def test_texts_labels_tags_and_weights(frame_of, target):
    def answers(data):
        model = textnb.TextClassifier().fit(data["text"], data[target], data["weight"])
        return (
            model.classify_many(data["text"]),
            model.score(data["text"], data[target], data["weight"]),
            textnb.evaluate(model, data["text"], data[target]).accuracy,
            textnb.cross_validate(model, data["text"], data[target], groups=data["count"]).accuracy,
        )

    assert answers(frame_of()) == answers(COLUMNS)


def test_the_pool_and_the_vectorizer(frame_of):
    def fitted(pool):
        return textnb.TextClassifier().fit(["good", "bad"], ["x", "y"], unlabelled=pool)

    pooled = fitted(frame_of()["text"]).unlabelled_documents_
    assert pooled == fitted(COLUMNS["text"]).unlabelled_documents_ > 0
    counts = textnb.Vectorizer().fit_transform(frame_of("text"))
    assert (counts != textnb.Vectorizer().fit_transform(COLUMNS["text"])).nnz == 0


def test_tables(frame_of):
    names = "size", "colour", "weight", "text"
    plain, frame, y = {name: COLUMNS[name] for name in names}, frame_of(*names), frame_of()["label"]
    expected = textnb.TableClassifier().fit(plain, COLUMNS["label"])
    for X in frame, {name: frame[name] for name in names}:
        model = textnb.TableClassifier().fit(X, y)
        assert model.column_types_ == expected.column_types_
        assert_allclose(model.predict_proba(X), expected.predict_proba(plain))
    assert textnb.cross_validate(model, frame, y).accuracy == 1


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (textnb.GaussianNB, ["size", "count"]),
        (textnb.MultinomialNB, ["weight", "count"]),
        (textnb.CategoricalNB, ["size", "colour"]),
    ],
)
def test_array_models(frame_of, kind, names):
    rows = list(zip(*map(COLUMNS.get, names), strict=True))
    frame, whole = frame_of(*names), frame_of()
    model = kind().fit(frame, whole["label"], whole["weight"])
    expected = kind().fit(rows, COLUMNS["label"], COLUMNS["weight"])
    assert list(model.feature_names_in_) == names
    assert_allclose(model.predict_proba(frame), expected.predict_proba(rows))
    found = textnb.cross_validate(kind(), frame, whole["label"])
    assert found.accuracy == textnb.cross_validate(kind(), rows, COLUMNS["label"]).accuracy


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_another_library_s_model_is_given_its_own_kind_of_frame(make):
    model = make_pipeline(
        make_column_transformer((textnb.Vectorizer(), "text")), textnb.MultinomialNB()
    )
    frame = make({name: COLUMNS[name] for name in ("text", "count")})
    found = textnb.cross_validate(model, frame, ["y", *COLUMNS["label"][1:]])
    assert found.mistakes[0].input == {"text": "good day number 0", "count": 0}


def test_gaps_in_arrow_s_dictionaries_and_large_integers_are_kept():
    table = pa.table({"a": pa.array(["u", None]).dictionary_encode(), "b": [2**60 + 1, None]})
    found = textnb.CategoricalNB().fit(table, ["x", "y"]).probability_tables()
    assert {name: list(values) for name, values in found.items()} == {"a": ["u"], "b": [2**60 + 1]}


@pytest.mark.parametrize("kind", [textnb.TextClassifier, textnb.TableClassifier, textnb.GaussianNB])
def test_lazy_frames_are_refused(kind):
    columns = {"count": np.arange(30)}
    for lazy in pl.LazyFrame(columns), dd.from_pandas(pd.DataFrame(columns), 2):
        with pytest.raises(TypeError, match="is lazy"):
            kind().fit(lazy, COLUMNS["label"])
