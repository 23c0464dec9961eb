"""scikit-learn's tools work with every estimator."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import NotFittedError, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import textnb

ARRAY_MODELS = [name for name in textnb.__all__ if name.endswith("NB")]
every_classifier = pytest.mark.parametrize(
    "name", [*ARRAY_MODELS, "TableClassifier", "TextClassifier"]
)


def problem(name):
    """Return an estimator and easy data in the form that it takes."""
    codes = np.arange(90) % 3
    X = np.random.default_rng(0).poisson(0.2 + 3 * np.eye(3)[codes])
    if name == "TextClassifier":
        X = ["red " * a + "green " * b + "blue " * c for a, b, c in X]
    if name == "TableClassifier":
        X = pd.DataFrame(X, columns=list("abc")).assign(note=[f"some {n} words" for n in X[:, 0]])
    return getattr(textnb, name)(), X, np.array(["x", "y", "z"])[codes]


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore:Skipping check")
@pytest.mark.parametrize("name", ARRAY_MODELS)
def test_array_models_pass_every_estimator_check(name):
    check_estimator(getattr(textnb, name)())


@every_classifier
def test_cloning_and_pickling(name):
    model, X, y = problem(name)
    model.set_params(priors="balanced").fit(X, y)
    assert clone(model).get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    expected = model.predict_proba(X)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), expected, rtol=1e-5)


@every_classifier
def test_cross_validation_in_worker_processes(name):
    model, X, y = problem(name)
    assert cross_val_score(model, X, y, cv=3, n_jobs=2, scoring="roc_auc_ovr").min() > 0.85


@every_classifier
def test_grid_search_over_a_pipeline(name):
    model, X, y = problem(name)
    setting = f"{name.lower()}__priors"
    search = GridSearchCV(make_pipeline(model), {setting: [[1, 0, 0], None]}, cv=3).fit(X, y)
    assert search.best_params_ == {setting: None}
    assert search.score(X, y) > 0.75


@every_classifier
def test_calibration(name):
    model, X, y = problem(name)
    assert CalibratedClassifierCV(model, cv=3).fit(X, y).score(X, y) > 0.75


def test_the_vectorizer_feeds_an_array_model():
    _, texts, y = problem("TextClassifier")
    pipeline = make_pipeline(textnb.Vectorizer(), textnb.MultinomialNB())
    search = GridSearchCV(pipeline, {"vectorizer__binary": [False, True]}, cv=3).fit(texts, y)
    assert search.best_score_ > 0.75


@every_classifier
def test_metadata_routing_carries_weights_only_where_they_are_asked_for(name):
    model, X, y = problem(name)
    weights = np.where(y == "x", 3.0, 1.0)
    with config_context(enable_metadata_routing=True):
        assert cross_val_score(make_pipeline(model), X, y, cv=3).min() > 0.6
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(model).fit(X, y, sample_weight=weights)
        with pytest.raises(TypeError, match="sample_weight"):
            model.set_fit_request(weights=True)
        model.set_fit_request(sample_weight="trust").set_score_request(sample_weight=True)
        pipeline = make_pipeline(pickle.loads(pickle.dumps(model)))
        found = cross_validate(
            pipeline, X, y, cv=3, params={"trust": weights}, return_estimator=True
        )
    assert [fitted[-1].class_count_.tolist() for fitted in found["estimator"]] == [[60, 20, 20]] * 3
    assert found["test_score"].min() > 0.6


def test_steps_after_the_vectorizer_can_return_frames():
    _, texts, _ = problem("TextClassifier")
    pipeline = make_pipeline(textnb.Vectorizer(), TruncatedSVD(2)).set_output(transform="pandas")
    with config_context(enable_metadata_routing=True):
        assert list(pipeline.fit_transform(texts).columns) == ["truncatedsvd0", "truncatedsvd1"]


def test_scikit_learn_and_pandas_are_never_imported():
    script = f"""
import sys, textnb
for name in {ARRAY_MODELS}:
    getattr(textnb, name)().fit([[1], [2]], ["a", "b"]).predict([[1]])
table = {{"x": [1, 2], "note": ["good day", "bad day"]}}
textnb.TableClassifier().fit(table, ["a", "b"]).predict(table)
textnb.TextClassifier().fit(table["note"], iter("ab")).predict(("day",))
assert not {{"sklearn", "pandas", "narwhals"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
