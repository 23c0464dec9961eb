import json
import subprocess
import sys
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import sparse, stats
from sklearn import metrics
from sklearn.preprocessing import MultiLabelBinarizer

from textnb import GaussianNB, MultinomialNB, TableClassifier, TextClassifier, evaluate
from textnb.evaluation.metrics import Evaluator


@pytest.fixture(scope="module")
def model(make_texts):
    return TextClassifier().fit(*make_texts(300))


def assert_class_scores(result, truth, predicted):
    expected = metrics.precision_recall_fscore_support(truth, predicted, zero_division=0)
    assert approx(np.array(expected)) == np.array(list(result.per_class.values()))[:, :4].T
    assert result.accuracy == approx(metrics.accuracy_score(truth, predicted))
    assert result.micro_f1 == approx(metrics.f1_score(truth, predicted, average="micro"))
    assert result.macro_f1 == approx(np.mean(expected[2]))


def calibration_error(chances, right):
    bins = [(low < chances) & (chances <= high) for low, high in pairwise(np.linspace(0, 1, 16))]
    return sum(b.mean() * abs(chances[b].mean() - right[b].mean()) for b in bins if b.any())


@pytest.mark.parametrize("kind", ["auto", "multinomial", "complement"])
@pytest.mark.parametrize("classes", [2, 3, 40])
def test_figures_agree_with_scikit_learn(make_texts, kind, classes):
    model = TextClassifier(model=kind).fit(*make_texts(400, classes))
    texts, labels = make_texts(333, classes, seed=1)
    texts[:9] = [""] * 9  # ties
    result = evaluate(model, texts, labels)
    predicted, chances = model.predict(texts), model.predict_proba(texts)
    assert 0 < result.accuracy < 1
    assert_class_scores(result, labels, predicted)
    assert (result.confusion_matrix == metrics.confusion_matrix(labels, predicted)).all()
    assert result.log_loss == approx(metrics.log_loss(labels, chances))
    assert result.calibration_error == approx(
        calibration_error(chances.max(axis=1), predicted == labels)
    )
    assert result.baseline == max(map(labels.count, labels)) / 333
    if classes == 2:
        assert result.roc_auc == approx(metrics.roc_auc_score(labels, chances[:, 1]), abs=1e-4)
    else:
        assert result.roc_auc is None
    interval = stats.binomtest(int(sum(predicted == labels)), 333).proportion_ci(method="wilson")
    assert result.accuracy_interval == approx(tuple(interval))


def test_tag_figures_agree_with_scikit_learn(make_tagged):
    model = TextClassifier().fit(*make_tagged(400))
    texts, tags = make_tagged(300, seed=1)
    result = evaluate(model, texts, tags)
    binarizer = MultiLabelBinarizer().fit(tags)
    truth, chances = binarizer.transform(tags), model.predict_proba(texts)
    assert_class_scores(result, truth, binarizer.transform(model.predict(texts)))
    assert result.log_loss == approx(metrics.log_loss(truth.ravel(), chances.ravel()))
    top_right = truth[np.arange(300), chances.argmax(axis=1)]
    assert result.calibration_error == approx(calibration_error(chances.max(axis=1), top_right))
    assert result.baseline == max(map(tags.count, tags)) / 300
    worst = result.mistakes[0]
    assert worst.suggested == model.predict([worst.input])[0]
    each = np.where(truth[worst.index], chances[worst.index], 1 - chances[worst.index])
    assert worst.given_probability == approx(each.prod())
    assert not hasattr(result, "confusion_matrix")


@pytest.mark.parametrize("tagged", [False, True])
def test_tradeoffs_are_what_a_threshold_does(make_texts, make_tagged, tagged):
    make = make_tagged if tagged else make_texts
    model = TextClassifier().fit(*make(300))
    texts, labels = make(200, seed=1)
    texts[0] = "unheard"
    plain = evaluate(model, texts, labels)
    assert plain.unsure == 1 / 200
    for threshold in (0.3, 0.57, 0.8):
        model.threshold = threshold
        result = evaluate(model, texts, labels)
        assert result.unsure == np.mean([v.unsure for v in model.classify_many(texts)])
        assert plain.at_threshold(threshold)[1:] == approx((result.unsure, result.sure_accuracy))


def test_mistakes_are_the_most_confident(model, make_texts):
    texts, labels = make_texts(200, seed=1)
    logs = model.predict_log_proba(texts)
    leads = logs.max(axis=1) - logs[np.arange(200), model.classes_.searchsorted(labels)]
    mistakes = evaluate(model, texts, labels, mistakes=7).mistakes
    assert [m.index for m in mistakes] == np.argsort(-leads)[:7].tolist()
    for m in mistakes:
        assert (m.input, m.given) == (texts[m.index], labels[m.index])
        assert model.classify(m.input)[:2] == (m.suggested, approx(m.suggested_probability))
    assert evaluate(model, texts, labels, mistakes=0).mistakes == []


@given(st.lists(st.integers(0, 90), max_size=5))
def test_batches_do_not_change_the_result(model, make_texts, cuts):
    texts, labels = make_texts(90, seed=1)
    labels[50] = "new"
    evaluator = Evaluator(model)
    for start, stop in pairwise([0, *sorted(cuts), 90]):
        evaluator.add(texts[start:stop], labels[start:stop])

    def rounded(result):
        return json.loads(json.dumps(result.to_dict()), parse_float=lambda x: round(float(x), 7))

    assert rounded(evaluator.result()) == rounded(evaluate(model, texts, labels))


def test_a_refused_batch_adds_nothing(model):
    evaluator = Evaluator(model).add(["w1"], ["c0"])
    before = evaluator.result()
    with pytest.raises(ValueError, match="index 20000"):
        evaluator.add(["w1"] * 20_000 + [None], ["c0"] * 20_001)
    assert evaluator.result() == before


def test_generators_are_read_in_step(model, make_texts, monkeypatch):
    monkeypatch.setattr("textnb.evaluation.metrics._BATCH_CHUNKS", 1)
    texts, labels = make_texts(9000, seed=1)
    streamed, whole = evaluate(model, iter(texts), iter(labels)), evaluate(model, texts, labels)
    assert streamed.confusion == whole.confusion
    assert [m.index for m in streamed.mistakes] == [m.index for m in whole.mistakes]
    with pytest.raises(ValueError, match="more texts than the 8,999 labels"):
        evaluate(model, iter(texts), labels[1:])
    with pytest.raises(ValueError, match="more labels than the 8,999 texts"):
        evaluate(model, iter(texts[1:]), labels)


def test_a_thousand_classes_stay_small(make_texts, monkeypatch):
    monkeypatch.setenv("TEXTNB_THREADS", "1")
    model = TextClassifier(model="multinomial").fit(*make_texts(3000, 1000))
    texts, labels = make_texts(30_000, 1000, seed=1)
    tracemalloc.start()
    result = evaluate(model, texts, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 1000 * 8 / 2
    assert len(str(result).splitlines()) < 60
    assert "The 25 of 1,000 with the most mistakes" in str(result)
    assert len(result.to_terminal(classes=None).splitlines()) > 1000


def test_labels_never_seen_in_training_are_named():
    model = TableClassifier().fit({"age": [20, 22, 50, 55]}, ["<=50K", "<=50K", ">50K", ">50K"])
    result = evaluate(model, {"age": [21, 23, 52]}, ["<=50K.", "<=50K.", ">50K."])
    assert (result.accuracy, result.log_loss, result.roc_auc) == (0, None, None)
    assert result.unseen_labels == {"<=50K.": 2, ">50K.": 1}
    assert "3 of 3 documents have labels that were never seen in training" in str(result)
    assert "'>50K.' (1; the model has '>50K')" in str(result)


def test_numbers_and_their_spellings_stay_apart():
    model = TextClassifier().fit(["good", "bad"], [1, 0])
    result = evaluate(model, ["good", "bad"], ["1", "0"])
    assert "'1' (1; the model has 1)" in str(result)
    plain = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert [entry["label"] for entry in plain["per_class"]] == [0, 1, "0", "1"]


def test_an_unseen_tag_makes_its_document_wrong():
    model = TextClassifier().fit(["late", "dear"], [["delivery"], ["price"]])
    result = evaluate(model, ["late", "late"], [["delivery"], ["delivery", "rude"]])
    assert (result.accuracy, result.unseen_documents) == (0.5, 1)
    assert result.per_class["delivery"].f1 == 1


def test_an_impossible_label_has_a_finite_loss():
    model = MultinomialNB(alpha=0).fit([[1, 0], [0, 1]], ["a", "b"])
    result = evaluate(model, [[1, 0], [0, 1], [0, 1]], ["a", "a", "b"])
    assert result.log_loss == approx(metrics.log_loss(list("aab"), [[1, 0], [0, 1], [0, 1]]))
    assert result.roc_auc == 0.75
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("kind", "form"),
    [
        (GaussianNB, pd.DataFrame.to_numpy),
        (GaussianNB, lambda frame: frame),
        (MultinomialNB, lambda frame: frame.to_numpy().tolist()),
        (MultinomialNB, lambda frame: sparse.coo_matrix(frame.to_numpy())),
        (TableClassifier, lambda frame: frame),
        (TableClassifier, lambda frame: frame.to_dict("records")),
        (TableClassifier, lambda frame: frame.to_dict("list")),
    ],
)
def test_every_form_of_input(kind, form):
    rng = np.random.default_rng(0)
    labels = pd.Series(rng.integers(2, size=80), index=range(180, 100, -1))
    frame = pd.DataFrame({"a": rng.poisson(2 + labels), "b": rng.poisson(3, 80)}, labels.index)
    model = kind().fit(form(frame), labels)
    result = evaluate(model, form(frame), labels)
    assert result.accuracy == model.score(form(frame), labels)
    worst = result.mistakes[0]
    row = worst.input.toarray()[0] if sparse.issparse(worst.input) else worst.input
    assert list(row.values() if isinstance(row, dict) else row) == list(frame.iloc[worst.index])


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ([], [], "nothing to evaluate"),
        (["a", "b"], ["c0"], "2 inputs and 1 labels"),
        (["a"], [None], "a label is None"),
        (["a"], [["c0"]], "gives one label to each input"),
        (["a", "b"], ["c0", ["c0"]], "some labels are lists"),
        ("one string", ["c0"], "put it in a list"),
    ],
)
def test_bad_input_is_named(model, texts, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate(model, texts, labels)


def test_the_model_must_be_a_fitted_classifier():
    with pytest.raises(ValueError, match="not fitted"):
        evaluate(TextClassifier(), ["a"], ["b"])
    with pytest.raises(TypeError, match="not the class TextClassifier"):
        evaluate(TextClassifier, ["a"], ["b"])


def test_labels_cannot_act_on_a_terminal():
    labels = ["\x1b[2Jred", "two\nlines"]
    model = TextClassifier().fit(["a", "b"], labels)
    shown = str(evaluate(model, ["a", "b", "a"], [*labels, "\x1b]0;x"]))
    assert "\x1b" not in shown
    assert "two\\nlines" in shown


def test_evaluating_imports_no_optional_package():
    code = (
        "import sys, textnb, textnb.evaluation.report\n"
        "str(textnb.cross_validate(textnb.TextClassifier(), list('abcd'), list('xyxy')))\n"
        "print(sorted({'sklearn', 'matplotlib', 'pandas'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_summary_lists_thresholds_that_do_what_it_says(make_texts):
    model, data = TextClassifier().fit(*make_texts(300)), make_texts(600, seed=1)
    table = next(part for part in str(evaluate(model, *data)).split("\n\n") if "answered" in part)
    rows = [line.split() for line in table.splitlines()[1:]]
    assert len(rows) > 4
    for threshold, answered, accuracy in rows:
        model.threshold = None if threshold == "none" else float(threshold)
        result = evaluate(model, *data)
        assert (answered, accuracy) == (f"{1 - result.unsure:.1%}", f"{result.sure_accuracy:.1%}")
