import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import metrics, model_selection, naive_bayes

from textnb import (
    GaussianNB,
    MailFilter,
    MultinomialNB,
    TableClassifier,
    TextClassifier,
    cross_validate,
    suspect_labels,
)
from textnb.core.targets import Targets
from textnb.evaluation.folds import assign_folds, named_groups, text_groups


def folds_of(labels, groups=None, folds=5, seed=0):
    multilabel = isinstance(labels[0], list)
    sorted(set().union(*labels) if multilabel else set(labels))
    leaders = named_groups(groups or range(len(labels)), len(labels))
    return assign_folds(Targets.of_labels_or_tags(labels).rows(), leaders, folds, seed)


@given(st.lists(st.integers(0, 5), min_size=1), st.integers(2, 7), st.integers(0, 9))
def test_folds_share_out_every_class_evenly(labels, folds, seed):
    dealt = folds_of(labels, folds=folds, seed=seed)
    for members in (dealt, *(dealt[np.array(labels) == label] for label in set(labels))):
        assert np.ptp(np.bincount(members, minlength=folds)) <= 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 9)), min_size=1))
def test_a_group_is_never_split(rows):
    labels, groups = zip(*rows, strict=True)
    assert len(set(zip(groups, folds_of(labels, groups), strict=True))) == len(set(groups))


def test_a_rare_tag_reaches_every_fold():
    tags = [["common", "rare"]] * 5 + [["common"]] * 90 + [[]] * 5
    assert sorted(folds_of(tags)[:5]) == [0, 1, 2, 3, 4]


def test_copies_are_grouped_but_empty_texts_are_not():
    long = " ".join(f"word{n}" for n in range(60))
    texts = ["", "Call now", long, "", "CALL  now", f"{long} more", "something else"]
    assert text_groups(texts, None).tolist() == [0, 1, 2, 3, 1, 2, 6]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_pooled_figures_agree_with_scikit_learn(form):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=150)
    X = form(rng.poisson(2 + labels[:, None] * [0, 1, 0.5]))
    result = cross_validate(MultinomialNB(alpha=3), X, labels, seed=4)
    split = model_selection.PredefinedSplit(folds_of(labels.tolist(), seed=4))
    peer = naive_bayes.MultinomialNB(alpha=3), X, labels
    chances = model_selection.cross_val_predict(*peer, cv=split, method="predict_proba")
    assert result.fold_accuracies == pytest.approx(model_selection.cross_val_score(*peer, cv=split))
    assert result.log_loss == pytest.approx(metrics.log_loss(labels, chances))
    assert result.roc_auc == pytest.approx(metrics.roc_auc_score(labels, chances[:, 1]))


@pytest.mark.parametrize("table", [False, True])
def test_near_copies_do_not_leak_random_labels(table):
    rng = np.random.default_rng(0)
    originals = [" ".join(f"w{n}" for n in rng.integers(5000, size=40)) for _ in range(150)]
    texts = originals + [f"{text} again" for text in originals]
    labels = rng.choice(["a", "b"], 150).tolist() * 2
    model = TableClassifier(model="plain") if table else TextClassifier(model="multinomial")
    X = {"note": texts} if table else texts
    result = cross_validate(model, X, labels)
    assert result.copies == 150
    assert result.accuracy < 0.65
    assert cross_validate(model, X, labels, groups=range(300)).accuracy > 0.8


def test_the_seed_decides_and_the_model_is_untouched(make_texts):
    texts, labels = make_texts(90)
    model = TextClassifier().fit(["one", "two"], ["x", "y"])
    before = pickle.dumps(model)
    result = cross_validate(model, texts, labels)
    assert pickle.dumps(model) == before
    assert result == cross_validate(TextClassifier(), iter(texts), iter(labels))
    assert result.log_loss != cross_validate(model, texts, labels, seed=1).log_loss


@pytest.mark.parametrize("priors", [None, "balanced", [0.2, 0.8], {"ham": 1, "spam": 4}])
def test_a_class_of_one(priors):
    texts = ["lunch today", "meeting notes", "see you", "win cash"]
    result = cross_validate(TextClassifier(priors=priors), texts, ["ham"] * 3 + ["spam"])
    assert (result.documents, len(result.fold_accuracies)) == (4, 4)
    assert result.unseen_labels == {"spam": 1}
    assert "fell in one fold" in str(result)


def test_tags(make_tagged):
    texts, tags = make_tagged(200)
    result = cross_validate(TextClassifier(), texts, tags, folds=3)
    assert result.per_class["price"].support == sum("price" in own for own in tags)
    assert result.micro_f1 > 0.6


def test_a_column_has_one_type_in_every_fold():
    frame = pd.DataFrame({"size": ["1", "2", "3", "4"] * 10 + ["XL"]}, index=range(41, 0, -1))
    result = cross_validate(TableClassifier(), frame, ["a", "a", "b", "b"] * 10 + ["b"])
    assert result.accuracy > 0.9
    assert result.copies == 0


def test_an_error_names_the_callers_row():
    X = np.arange(40.0)[:, None]
    X[37] = np.inf
    with pytest.raises(ValueError, match="row 37"):
        cross_validate(GaussianNB(), X, [0, 1] * 20)


@pytest.mark.parametrize(
    ("texts", "labels", "options", "message"),
    [
        ([], [], {}, "two classes or more"),
        (["a", "b"], ["x", "x"], {}, "only 'x'"),
        (["a", "a"], ["x", "y"], {}, "near copies of each other"),
        (["a", "b"], [["x"], []], {}, "every tagged text falls in one fold"),
        (["a", "b"], ["x", "y"], {"folds": 1}, "folds must be"),
        (["a", "b"], ["x", "y"], {"groups": [1]}, "2 inputs and 1 groups"),
    ],
)
def test_bad_input_is_named(texts, labels, options, message):
    with pytest.raises(ValueError, match=message):
        cross_validate(TextClassifier(), texts, labels, **options)


def test_wrong_labels_are_the_top_suspects(make_texts):
    texts, truth = make_texts(300, signal=0.9)
    labels, planted = list(truth), {7, 120, 299}
    for index in planted:
        labels[index] = "c1" if truth[index] == "c0" else "c0"
    suspects = suspect_labels(TextClassifier(), texts, labels, top=3)
    assert {suspect.index for suspect in suspects} == planted
    for s in suspects:
        assert (s.given, s.suggested, s.input) == (labels[s.index], truth[s.index], texts[s.index])
        assert s.given_probability < 0.5 < s.suggested_probability


def test_a_misspelt_label_is_suspected_before_a_rare_class(make_texts):
    texts, labels = make_texts(150, signal=1)
    texts[0], labels[0], labels[9] = "unrelated words", "rare", labels[9].upper()
    assert [s.index for s in suspect_labels(TextClassifier(), texts, labels)] == [9, 0]


def test_clean_labels_have_no_suspects(make_texts):
    assert suspect_labels(TextClassifier(), *make_texts(150, signal=1)) == []


def test_a_mail_filter_can_be_cross_validated():
    bodies = {"spam": "win a free prize", "ham": "see you at lunch"}
    labels = ["spam", "ham"] * 15
    mails = [f"Subject: s{n}\n\n{bodies[label]} n{n}".encode() for n, label in enumerate(labels)]
    assert cross_validate(MailFilter(), mails, labels, 3).accuracy == 1


@pytest.mark.parametrize("form", [dict, pd.DataFrame])
def test_a_column_of_groups_is_kept_whole_and_not_learned(form, monkeypatch):
    shops = np.arange(200) // 5
    labels = np.random.default_rng(0).integers(2, size=40)[shops]
    table = form({"Shop": shops, "till": [f"t{n}" for n in shops]})
    learned, fit = [], TableClassifier.fit
    monkeypatch.setattr(
        TableClassifier, "fit", lambda self, X, y: learned.extend(X) or fit(self, X, y)
    )
    result = cross_validate(TableClassifier(types={"Shop": "number"}), table, labels, groups="shop")
    assert set(learned) == {"till"}
    assert result.accuracy < 0.7 < cross_validate(TableClassifier(), table, labels).accuracy
    assert (result.groups, result.design_effect) == (40, pytest.approx(5, abs=0.2))
    with pytest.raises(ValueError, match="choose one of 'Shop', 'till'"):
        cross_validate(TableClassifier(), table, labels, groups="store")


def test_texts_have_no_column_for_groups_to_name(make_texts):
    with pytest.raises(TypeError, match="groups='author' names a column, but X is no table"):
        cross_validate(TextClassifier(), *make_texts(20), groups="author")


def test_an_input_without_a_group_stands_alone():
    assert named_groups(["a", None, "", "a", None, "", np.nan], 7).tolist() == [0, 1, 2, 0, 4, 5, 6]


def test_ordered_folds_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=120)
    X = rng.poisson(2 + labels[:, None] * [0, 1, 0.5])
    result = cross_validate(MultinomialNB(), X, labels, ordered=True)
    peer, split = naive_bayes.MultinomialNB(), model_selection.TimeSeriesSplit(5)
    expected = model_selection.cross_val_score(peer, X, labels, cv=split)
    assert result.fold_accuracies == pytest.approx(expected)
    assert (result.documents, result.only_learned) == (100, 20)
    assert "sorted by label" in str(
        cross_validate(MultinomialNB(), X, sorted(labels), ordered=True)
    )


@pytest.mark.parametrize("library", [None, "pandas", "polars"])
def test_texts_come_with_their_column_of_groups(make_texts, library):
    (texts, labels), authors = make_texts(60), [n % 9 for n in range(60)]
    table = {"author": authors, "text": texts}
    table = pytest.importorskip(library).DataFrame(table) if library else table
    expected = cross_validate(TextClassifier(), texts, labels, groups=authors)
    assert cross_validate(TextClassifier(), table, labels, groups="author") == expected
