"""Tags as a matrix of 0 and 1."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array, csr_matrix
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

import textnb
from textnb import TextClassifier
from textnb.cli import main

TAGS = ["red", "blue", "green"]  # not in sorted order
Y = (np.random.default_rng(0).random((90, 3)) < 0.4).astype(int)
LISTS = [[tag for tag, has in zip(TAGS, row, strict=True) if has] for row in Y]
TEXTS = [" ".join([*tags, f"note{n}"]) for n, tags in enumerate(LISTS)]
FRAME = pd.DataFrame(Y, columns=TAGS)


@pytest.mark.parametrize(
    "given",
    [Y, Y > 0, Y * 1.0, csr_matrix(Y), coo_array(Y), FRAME, pl.from_pandas(FRAME)],
    ids=type,
)
def test_a_matrix_gives_the_model_of_its_lists(given):
    model = TextClassifier().fit(TEXTS, given)
    tags = model.classes_.tolist()
    assert tags == (TAGS if hasattr(given, "columns") else [0, 1, 2])
    plain = TextClassifier().fit(TEXTS, [[tags[c] for c in row.nonzero()[0]] for row in Y])
    order = [plain.classes_.tolist().index(tag) for tag in tags]
    assert_allclose(model.predict_proba(TEXTS), plain.predict_proba(TEXTS)[:, order])
    assert_allclose(model.evidence(TEXTS).scores, plain.evidence(TEXTS).scores[:, order])
    assert (model.feature_count_ != plain.feature_count_[order]).nnz == 0
    assert_array_equal(model.class_count_, Y.sum(axis=0))
    assert_array_equal(model.predict(TEXTS), Y)
    assert model.predict([]).shape == model.predict_proba([]).shape == (0, 3)
    assert [verdict.label for verdict in model.classify_many(TEXTS)] == plain.predict(TEXTS)
    assert model.score(TEXTS, given) == textnb.evaluate(model, TEXTS, Y).accuracy == 1
    assert not hasattr(plain, "decision_function")


@pytest.mark.parametrize("scoring", ["f1_micro", "roc_auc", None])
@pytest.mark.parametrize("given", [Y, FRAME, FRAME[TAGS[:2]]], ids=["array", "frame", "two"])
def test_scikit_learn_s_scorers(given, scoring):
    scores = cross_val_score(TextClassifier(), TEXTS, given, cv=3, scoring=scoring)
    assert scores.min() > 0.9


def test_a_tag_that_a_fold_lacks_keeps_its_column():
    rare = FRAME.copy()
    rare.insert(1, "rare", [1] + [0] * 89)
    search = GridSearchCV(TextClassifier(), {"ngrams": [1, 2]}, cv=3, scoring="f1_micro")
    assert search.fit(TEXTS, rare).best_score_ > 0.9
    found = cross_val_predict(
        TextClassifier(), TEXTS, rare.to_numpy(), cv=3, method="predict_proba"
    )
    assert_allclose(found[:30, 1], 1 / 62)
    assert textnb.cross_validate(TextClassifier(), TEXTS, rare).documents == 90


def test_the_columns_outlast_saving_merging_and_learning(tmp_path):
    given = FRAME.assign(amber=0)
    model = TextClassifier().merge(TextClassifier().fit(TEXTS, given))
    model.save(path := str(tmp_path / "m.nb"))
    for copy in textnb.load(path), pickle.loads(pickle.dumps(model)), model.prune():
        assert_array_equal(copy.predict(TEXTS), given)
    given.assign(text=TEXTS).to_csv(data := str(tmp_path / "d.csv"), index=False)
    for command in ["inspect", path], ["eval", path, data], ["learn", path, data]:
        assert main(command) == 0
    model = textnb.load(path).forget(TEXTS, given.to_numpy()).partial_fit(["aqua"], [["aqua"]])
    assert model.classes_.tolist() == [*TAGS, "amber", "aqua"]
    assert model.class_count_.tolist() == [*Y.sum(axis=0), 0, 1]


def test_what_is_no_indicator_matrix_is_refused():
    for cell in 2, np.nan, "yes":
        with pytest.raises(ValueError, match=r"column 'b', row 1: .* only 0 and 1"):
            TextClassifier().fit(["x", "y"], pd.DataFrame({"a": [0, 1], "b": [1, cell]}))
    with pytest.raises(ValueError, match="2 columns for 3 tags"):
        TextClassifier().fit(TEXTS, Y).partial_fit(TEXTS, Y[:, :2])


def test_relabelling_keeps_the_order_of_the_columns():
    model = TextClassifier().fit(TEXTS, FRAME.assign(amber=0))
    model.relabel({"red": "rose", "blue": None, "amber": "gold"})
    assert model.classes_.tolist() == ["rose", "green", "gold"]
    assert model.predict(["red note0"]).tolist() == [[1, 0, 0]]
    with pytest.raises(ValueError, match="cannot join tags"):
        model.relabel({"green": "rose", "gold": None})
    assert model.classes_.tolist() == ["rose", "green", "gold"]
