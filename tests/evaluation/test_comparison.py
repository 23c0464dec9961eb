import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from textnb import MailFilter, TableClassifier, TextClassifier, compare, evaluate
from textnb.evaluation.comparison import paired_interval


@pytest.mark.parametrize("kind", ["classes", "tags", "fewer classes", "scikit-learn"])
def test_a_comparison_follows_from_the_predictions(make_texts, make_tagged, kind):
    texts, labels = (make_tagged if kind == "tags" else make_texts)(400)
    first, second = TextClassifier().fit(texts[:200], labels[:200]), TextClassifier("multinomial")
    if kind == "scikit-learn":
        second = make_pipeline(CountVectorizer(), LogisticRegression())
    known = [n for n in range(60) if kind != "fewer classes" or labels[n] != "c0"]
    second.fit([texts[n] for n in known], [labels[n] for n in known])
    X, y = texts[200:], labels[200:]
    result = compare(first, second, iter(X), iter(y))
    assert (result.first, result.second) == (evaluate(first, X, y), evaluate(second, X, y))
    assert result.difference == pytest.approx(result.second.accuracy - result.first.accuracy)
    answers = zip(first.predict(X), second.predict(X), strict=True)
    parted = {n: (X[n], y[n], a, b) for n, (a, b) in enumerate(answers) if a != b}
    assert {d.index: (d.input, d.given, d.first, d.second) for d in result.disagreements} == parted
    assert result.only_first + result.only_second + result.neither == len(parted) > 0
    assert json.loads(json.dumps(result.to_dict()))["better"] == result.better
    swapped = compare(second, first, X, y).difference_interval
    assert result.difference_interval == pytest.approx((-swapped[1], -swapped[0]))


def test_a_model_is_no_better_than_itself(make_texts):
    model = TextClassifier().fit(*make_texts(90))
    result = compare(model, model, *make_texts(90, seed=1))
    assert (result.difference, result.better, result.disagreements) == (0, None, [])
    assert "the same answer to every document" in str(result)


def test_models_of_different_columns(make_texts):
    texts, labels = make_texts(200, signal=0.9)
    frame = pd.DataFrame({"note": texts, "noise": np.arange(200) % 7})
    blind = TableClassifier().fit(frame[["noise"]], labels)
    assert compare(blind, TableClassifier().fit(frame, labels), frame, labels).better == "second"
    reader = TextClassifier().fit(texts, labels)
    assert compare(reader, blind, texts, labels, second_X=frame).better == "first"


@pytest.mark.parametrize("documents", [20, 100, 2000])
@pytest.mark.parametrize("shares", [(0, 0.01), (0.01, 0.01), (0.02, 0.06), (0.2, 0.2), (0.05, 0.4)])
def test_the_interval_covers_the_true_difference(documents, shares):
    draws = np.random.default_rng(0).multinomial(documents, [*shares, 1 - sum(shares)], 4000)
    low, high = np.transpose([paired_interval(a, b, documents) for a, b, _ in draws.tolist()])
    truth = shares[1] - shares[0]
    coverage = np.mean((low <= truth) & (truth <= high))
    assert 0.935 < coverage <= (0.97 if documents == 2000 else 1)


@pytest.mark.parametrize("cutoffs", [(None, None), (1, 0), (1e-30, 0), (0.5, 0.5)])
def test_evaluate_follows_a_mail_filters_cutoffs(make_texts, cutoffs):
    texts, labels = make_texts(300, classes=2)
    mails = [f"Subject: hello\n\n{text}" for text in texts]
    labels = np.where(np.array(labels) == "c0", "ham", "spam")
    model = MailFilter(*cutoffs).fit(mails[:200], labels[:200])
    answers, _, unsure = map(np.array, zip(*model.classify_many(mails[200:]), strict=True))
    result, right = evaluate(model, mails[200:], labels[200:]), answers == labels[200:]
    assert (result.unsure, result.accuracy) == (unsure.mean(), right.mean())
    assert result.sure_accuracy == (None if unsure.all() else right[~unsure].mean())
