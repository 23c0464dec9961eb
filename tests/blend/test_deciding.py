"""Thresholds for a given accuracy, texts that fit no class, and tags' cutoffs."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import textnb
from textnb import TableClassifier, TextClassifier


@pytest.fixture(scope="module")
def data(generate):
    texts, labels = generate(7000, classes=8, signal=0.15)
    return (texts[:3000], labels[:3000]), (texts[3000:], labels[3000:])


@pytest.fixture
def model(data, reloaded):
    return reloaded(TextClassifier().fit(*data[0]))


def sure_accuracy(model, threshold, X, y):
    return textnb.evaluate(model.set_params(threshold=threshold), X, y).sure_accuracy


def confidence(model, X):
    return np.concatenate([block.confidence for block in model.scored_blocks(X)])


@pytest.mark.parametrize("accuracy", [0.9, 0.97])
def test_a_held_out_threshold_holds_on_new_texts_and_survives_saving(model, data, accuracy):
    threshold = model.threshold_for(accuracy)
    assert threshold == TextClassifier().fit(*data[0]).threshold_for(accuracy=accuracy)
    assert sure_accuracy(model, threshold, *data[1]) == pytest.approx(accuracy, abs=0.02)


def test_a_held_out_threshold_holds_on_new_rows():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=8000)
    rows = [{"a": a, "b": b} for a, b in random.normal(labels, 1, (2, 8000)).T]
    model = TableClassifier().fit(rows[:4000], labels[:4000])
    reached = sure_accuracy(model, model.threshold_for(0.8), rows[4000:], labels[4000:])
    assert reached == pytest.approx(0.8, abs=0.02)


@pytest.mark.parametrize(("kind", "as_tags"), [("auto", 0), ("auto", 1), ("multinomial", 0)])
def test_on_given_data_the_threshold_is_the_lowest_that_will_do(data, kind, as_tags):
    train, test = ((X[:900], [[n] for n in y[:900]] if as_tags else y[:900]) for X, y in data)
    model = TextClassifier(kind).fit(*train)
    threshold = model.threshold_for(0.99, *test)
    assert sure_accuracy(model, threshold, *test) >= 0.99
    levels = confidence(model, test[0])
    assert sure_accuracy(model, levels[levels < threshold].max(), *test) < 0.99


def test_a_model_that_is_accurate_enough_needs_no_threshold(model):
    assert model.threshold_for(0.5) == 0


def test_a_target_out_of_reach_is_an_error_whose_best_can_be_reached(model, data):
    texts, labels = data[1]
    noisy = [label * (n % 4 > 0) for n, label in enumerate(labels)]
    with pytest.raises(ValueError, match="no threshold reaches") as error:
        model.threshold_for(0.99, texts, noisy)
    best = float(re.search(r"best is (0\.\d+)", str(error.value))[1])
    assert sure_accuracy(model, model.threshold_for(best, texts, noisy), texts, noisy) >= best
    with pytest.raises(ValueError, match="no threshold reaches"):
        model.threshold_for(best + 0.001, texts, noisy)


def test_without_fair_held_out_answers_it_asks_for_data(model, data):
    textbook = TextClassifier("multinomial").fit(*data[0])
    for other in textbook, model.prune(), model.set_params(priors="balanced"):
        with pytest.raises(ValueError, match="give threshold_for X and y"):
            other.threshold_for(0.9)
    with pytest.raises(ValueError, match="or neither"):
        model.threshold_for(0.9, data[1][0])
    with pytest.raises(ValueError, match="from 0 to 1"):
        model.threshold_for(95)
    with pytest.raises(ValueError, match="unsure of every input"):
        model.threshold_for(0.9, [""], [0])


def test_a_threshold_turns_away_more_strays_than_their_probability_does(model, data):
    texts = data[1][0]
    # Part of a text, among words that no class has.
    strays = [" ".join(text.split()[:12]) + " of quite another thing" for text in texts]

    def caught(score):
        return np.mean(score(strays) < np.quantile(score(texts), 0.05))

    plain = caught(lambda X: model.predict_proba(X).max(axis=1))
    model._model.blend = model._model.blend._replace(least_known_share=0)  # Only the lead is left.
    assert caught(lambda X: confidence(model, X)) > 1.2 * plain


@pytest.mark.parametrize("priors", [None, [0, 1, 1, 1, 1, 1, 1, 2]])
def test_a_threshold_changes_only_what_is_unsure_alone_or_in_a_batch(model, data, priors):
    texts = data[1][0][:300]
    plain, levels = model.set_params(priors=priors).classify_many(texts), confidence(model, texts)
    assert (levels < [one.probability for one in plain]).any()
    assert_allclose(levels, [confidence(model, [text])[0] for text in texts], 1e-12)
    verdicts = list(map(model.set_params(threshold=0.4).classify, texts))
    assert [one[:2] for one in model.classify_many(texts)] == [one[:2] for one in plain]
    assert_array_equal([one.unsure for one in verdicts], levels < 0.4)
    assert all(one.unsure for one in verdicts if one.probability < 0.4)


@pytest.mark.parametrize("kind", ["auto", "multinomial"])
def test_a_tag_is_given_from_its_cutoff(data, kind, tmp_path):
    (texts, labels), new = data[0], data[1][0]
    model = TextClassifier(kind).fit(texts[:500], [[label] for label in labels[:500]])
    chosen = model.tag_cutoffs_
    model.set_params(tag_cutoffs={0: 0.05, 1: 0.9, 2: 0, 3: 1}).save(tmp_path / "m.nb")
    model = textnb.load(tmp_path / "m.nb")
    assert model.tag_cutoffs_ == chosen | {0: 0.05, 1: 0.9, 2: 0, 3: 1}
    given, chances = model.predict(new), model.predict_proba(new)
    for tag, cutoff in model.tag_cutoffs_.items():
        assert_array_equal([tag in tags for tags in given], chances[:, tag] >= cutoff)
    model.tag_cutoffs = {1: 0.9}  # It is no fallback for a text with no other tag.
    assert_array_equal([1 in tags for tags in model.predict(new)], chances[:, 1] >= 0.9)


@pytest.mark.parametrize(
    ("labels", "cutoffs", "message"),
    [
        (["a", "b"], {"a": 0.5}, "needs lists of tags"),
        ([["a"], ["b"]], {"a": 5}, "from 0 to 1"),
        ([["a"], ["b"]], 0.5, "a dict"),
    ],
)
def test_bad_cutoffs_are_refused(labels, cutoffs, message):
    with pytest.raises(ValueError, match=message):
        TextClassifier(tag_cutoffs=cutoffs).fit(["one", "two"], labels).predict(["one"])


@pytest.mark.parametrize(
    ("labels", "setting"),
    [(["a", "b"], {"tag_cutoffs": {"a": 0.2}}), ([["a"], ["b"]], {"priors": "balanced"})],
)
def test_a_setting_for_the_other_kind_of_labels_is_refused_after_fitting(labels, setting):
    model = TextClassifier().fit(["one", "two"], labels).set_params(**setting)
    with pytest.raises(ValueError, match="priors"):
        model.predict(["one"])


def test_a_loaded_model_that_loses_most_classes_is_not_judged_by_its_old_answers(model, data):
    model.relabel(dict.fromkeys(range(3, 8)))
    assert model.held_out_accuracy_ is None
    assert_array_equal(confidence(model, data[1][0]), model.predict_proba(data[1][0]).max(axis=1))


@pytest.mark.parametrize("setting", [{"threshold": 0.7}, {"tag_cutoffs": {"a": 0.2}}])
def test_merging_keeps_the_first_cutoffs_that_are_set(setting):
    def shard(**settings):
        return TextClassifier(**settings).fit(["one", "two"], [["a"], ["b"]])

    later = shard(threshold=0.9, tag_cutoffs={"b": 0.9})
    for merged in shard(**setting).merge(shard()), shard().merge(shard(**setting)):
        assert merged.merge(later).get_params() == later.get_params() | setting


def test_a_cutoff_for_a_tag_that_a_fold_lacks_is_a_warning():
    texts, tags = ["one", "two", "three", "four"], [["a"], ["a"], ["a"], ["a", "rare"]]
    with pytest.warns(UserWarning, match="no tag 'rare'"):
        result = textnb.cross_validate(TextClassifier(tag_cutoffs={"rare": 0.1}), texts, tags)
    assert result.documents == 4


def test_a_threshold_from_repeated_texts_says_what_it_assumes(data):
    texts, labels = (column[:500] for column in data[0])
    with pytest.warns(UserWarning, match="texts never seen"):
        TextClassifier().fit([*texts] * 3, [*labels] * 3).threshold_for(0.97)


@pytest.mark.filterwarnings("ignore:many training texts repeat")
def test_a_few_payees_with_many_copies_vouch_for_a_threshold():
    payees = [f"shop{n} ltd" for n in range(6)]
    model = TextClassifier().fit(payees * 10, ["a", "b", "c"] * 20)
    model.threshold = model.threshold_for(0.99)
    assert [one.unsure for one in model.classify_many([*payees, "new ltd"])] == [False] * 6 + [True]


def test_labels_that_no_answer_can_match_are_named(model, data):
    texts, labels = (column[:50] for column in data[1])
    with pytest.raises(ValueError, match="labels such as 0"):
        model.threshold_for(0.9, texts, list(map(str, labels)))
    with pytest.raises(ValueError, match="give one label for each"):
        model.score(texts, [[label] for label in labels])
