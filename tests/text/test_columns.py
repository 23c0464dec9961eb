"""Texts as several columns of a table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

import textnb
from textnb import TextClassifier
from textnb.cli import main

TITLES = ["Charged twice", "App crashes", None, "Blank screen", "Refund", "Login fails"] * 3
BODIES = [f"{words} {n}" for n, words in enumerate(["pay invoice", "error start"] * 9)]
TEAMS = ["billing", "bugs"] * 9
JOINED = [f"{title or ''}\n{body}" for title, body in zip(TITLES, BODIES, strict=True)]
WHOLE = pd.DataFrame({"team": TEAMS, "Body": BODIES, "id": range(18), "title": TITLES})
FRAME = pd.DataFrame({"title": TITLES, "body": BODIES})


@pytest.fixture
def model():
    return TextClassifier().fit(FRAME, WHOLE["team"])


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.convert_dtypes(),
        FRAME.to_numpy(),
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        pl.from_pandas(FRAME),
        pa.Table.from_pandas(FRAME),
    ],
    ids=type,
)
def test_a_table_is_its_rows_joined(table):
    ours, plain = TextClassifier().fit(table, iter(TEAMS)), TextClassifier().fit(JOINED, TEAMS)
    assert_allclose(ours.predict_proba(table), plain.predict_proba(JOINED))
    assert ours.classify_many(FRAME) == ours.classify_many(JOINED) == plain.classify_many(JOINED)


def test_every_method_finds_the_columns_by_name(model):
    plain = TextClassifier().fit(JOINED, TEAMS)

    def answers(model, X, row):
        model.partial_fit(X[:4], TEAMS[:4]).forget(X[:2], TEAMS[:2]).retune(X, TEAMS)
        return (
            model.classify(row),
            model.explain(row).terms,
            model.evidence(X).scores.tolist(),
            model.score(X, TEAMS),
            textnb.evaluate(model, X, TEAMS).log_loss,
            textnb.cross_validate(model, X, TEAMS, folds=2, groups=range(18)).log_loss,
            model.fit_unlabelled(X).top_k(X),
        )

    assert answers(model, WHOLE, WHOLE.iloc[0]) == answers(plain, JOINED, JOINED[0])


def test_the_pool_is_read_by_the_columns_of_its_own_fit():
    ours = TextClassifier().fit(FRAME, TEAMS, unlabelled=WHOLE)
    assert ours.top_k(WHOLE) == TextClassifier().fit(JOINED, TEAMS, unlabelled=JOINED).top_k(JOINED)


def test_the_library_and_the_command_line_read_each_other_s_models(model, tmp_path):
    data, ours, theirs, out = (str(tmp_path / n) for n in ("d.csv", "a.nb", "b.nb", "o.csv"))
    WHOLE.to_csv(data, index=False)
    assert (
        main(["train", data, "--text", "title", "--text", "body", "--label", "team", "-o", theirs])
        == 0
    )
    expected = model.predict_proba(FRAME)
    assert_allclose(textnb.load(theirs).predict_proba(WHOLE), expected, rtol=1e-5)
    assert_allclose(textnb.load(theirs).predict_proba(FRAME.to_numpy()), expected, rtol=1e-5)
    model.save(ours)
    assert main(["predict", ours, data, "-o", out]) == 0
    assert_allclose(pd.read_csv(out)["probability"], expected.max(axis=1), atol=1e-4)
    assert main(["learn", ours, data]) == 0
    assert (textnb.load(ours).feature_count_ != 2 * model.feature_count_).nnz == 0


def test_dask_keeps_the_columns(model):
    frame = dd.from_pandas(WHOLE, 2)
    trained = textnb.distributed.fit(TextClassifier(), frame[["title", "Body"]], frame["team"])
    assert (trained.feature_count_ != model.feature_count_).nnz == 0
    assert trained.classify_many(WHOLE) == trained.classify_many(JOINED)


def test_the_label_column_is_not_silently_learned():
    for learn in TextClassifier().fit, TextClassifier().partial_fit:
        with pytest.raises(ValueError, match="'team' holds the labels"):
            learn(WHOLE, TEAMS)
    with pytest.raises(ValueError, match="'team' holds the labels"):
        textnb.cross_validate(TextClassifier(), WHOLE, WHOLE["team"])
    with pytest.warns(UserWarning, match="'team' seems to give away"):
        TextClassifier().fit(WHOLE, [0, 1] * 9)
    with pytest.warns(UserWarning, match="'id' seems to give away"):
        TextClassifier().fit(WHOLE.drop(columns="team"), WHOLE["id"] > 8)
    tagged = FRAME.assign(late=[0, 1] * 9, dear=[1, 1, 0] * 6)
    for form in pd.DataFrame, np.array, csr_array:
        with pytest.raises(ValueError, match="'late' holds the labels"):
            TextClassifier().fit(tagged, form(tagged[["late", "dear"]]))


def test_bad_tables_are_refused_and_change_nothing(model):
    before = dict(model.trained_on)
    with pytest.raises(ValueError, match="text is in 'title', 'body', and this table has 'body'"):
        model.predict(FRAME[["body"]])
    with pytest.raises(ValueError, match="column 'other', row 1: list is not text"):
        model.fit({"text": ["a", "b"], "other": ["c", ["d"]]}, ["x", "y"])
    with pytest.raises(ValueError, match="no texts to learn from"):
        model.fit(FRAME[:0], [])
    with pytest.raises(ValueError, match="more texts than"):
        model.fit({"text": ["a", "b"], "other": ["c", "d"]}, ["x"])
    assert model.trained_on == before
    assert model.fit(JOINED, TEAMS).trained_on is None


def test_rows_in_another_form_get_a_remedy(model):
    with pytest.raises(TypeError, match="classify_many"):
        model.classify(pd.DataFrame({"title": ["a"], "body": ["b"]}))
    with pytest.raises(ValueError, match="as a data frame"):
        model.predict([["a title", "a body"]])
