"""The default model tunes itself honestly, whatever order and state its data comes in."""

import copy
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import textnb
from textnb import TextClassifier

CLASSES = 3


def corpus(size, seed, signal=0.12):
    """Zipf words, a few of each text's drawn from a vocabulary that its class favours."""
    random = np.random.default_rng(seed)
    labels = random.integers(CLASSES, size=size)
    words = random.zipf(1.3, (size, 20)) % 3000
    telling = random.random(words.shape) < signal
    words = np.where(telling, (words + 7 + 11 * labels[:, None]) % 3000, words)
    return [" ".join(f"w{word}" for word in row) for row in words], labels.tolist()


TRAIN, TEST = corpus(3000, 1), corpus(3000, 2)


@pytest.fixture(scope="module")
def reference():
    return textnb.evaluate(TextClassifier().fit(*TRAIN), *TEST)


def assert_as_good(model, reference, points=2.0):
    result = textnb.evaluate(model, *TEST)
    assert result.accuracy > reference.accuracy - points / 100
    assert result.calibration_error < 0.08


def pick(rows):
    return [TRAIN[0][row] for row in rows], [TRAIN[1][row] for row in rows]


def test_held_out_accuracy_foretells_the_test_set(reference):
    assert TextClassifier().fit(*TRAIN).held_out_accuracy_ == pytest.approx(
        reference.accuracy, abs=0.03
    )
    assert reference.calibration_error < 0.04


def test_fitting_is_deterministic_and_indifferent_to_sorting(reference, tmp_path):
    for name in "ab":
        TextClassifier().fit(*TRAIN).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert_as_good(TextClassifier().fit(*pick(np.argsort(TRAIN[1]))), reference, 1)


@pytest.mark.parametrize(("size", "slack"), [(40, 0.2), (300, 0.08), (3000, 0.03)])
def test_random_labels_are_held_out_at_chance(size, slack):
    model = TextClassifier().fit(*corpus(size, 3, signal=0))
    assert model.held_out_accuracy_ < 1 / CLASSES + slack
    assert size < 100 or model.predict_proba(TEST[0]).max(axis=1).mean() < 0.42


@pytest.mark.parametrize("suffix", ["", " thanks"])
def test_copies_do_not_flatter_the_blend(reference, suffix):
    model = TextClassifier().fit(TRAIN[0] + [text + suffix for text in TRAIN[0]], TRAIN[1] * 2)
    assert model.held_out_accuracy_ < reference.accuracy + 0.03
    assert_as_good(model, reference)


def test_copies_stay_together_in_a_stream_too_long_to_keep(reference, monkeypatch):
    monkeypatch.setattr("textnb.blend.sample._MOST_RECORDS", 1500)
    model = TextClassifier().fit(TRAIN[0] * 4, TRAIN[1] * 4)
    assert model.held_out_accuracy_ < reference.accuracy + 0.05


def test_learning_the_same_texts_again_does_not_flatter_it(reference):
    assert_as_good(TextClassifier().fit(*TRAIN).partial_fit(*TRAIN), reference)


def test_the_blend_follows_a_model_that_is_saved_between_batches(reference, tmp_path):
    model = TextClassifier().fit(*pick(range(100)))
    for start in range(100, 3000, 290):
        model.save(tmp_path / "m.nb")
        model = textnb.load(tmp_path / "m.nb").partial_fit(*pick(range(start, start + 290)))
    assert_as_good(model, reference)


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize(("step", "points"), [(copy.copy, 0.3), (reloaded, 6)])
def test_the_blend_follows_merged_shards(reference, step, points):
    model = TextClassifier()
    for shard in range(10):
        model.merge(step(TextClassifier().fit(*pick(range(shard, 3000, 10)))))
    # In these texts only common words tell, so the default blend is far behind a fitted one.
    assert_as_good(model, reference, points)


def one_class_at_a_time(rounds):
    for rows in np.array_split(np.arange(3000), rounds):
        for label in range(CLASSES):
            yield pick([row for row in rows if TRAIN[1][row] == label])


def test_the_blend_follows_batches_of_one_class_each(reference):
    model = TextClassifier()
    for batch in one_class_at_a_time(5):
        model.partial_fit(*batch)
    assert_as_good(model, reference)


@settings(max_examples=5)
@given(
    cuts=st.lists(st.integers(0, 3000), max_size=4), by_class=st.booleans(), merged=st.booleans()
)
def test_every_route_in_one_process_gives_the_blend_of_one_fit(cuts, by_class, merged, monkeypatch):
    monkeypatch.setattr("textnb.blend.sample._MOST_RECORDS", 800)
    model = TextClassifier()
    for rows in np.split(np.argsort(TRAIN[1]) if by_class else np.arange(3000), sorted(cuts)):
        shard = (TextClassifier() if merged else model).partial_fit(*pick(rows))
        model = model.merge(shard) if merged else shard
    expected = TextClassifier().fit(*TRAIN).predict_proba(TEST[0])
    assert_allclose(model.predict_proba(TEST[0]), expected, atol=0.01)


def test_one_class_alone_gives_no_held_out_accuracy():
    model = TextClassifier()
    for batch in list(one_class_at_a_time(1))[:2]:
        model = reloaded(model.partial_fit(*batch))
    assert model.held_out_accuracy_ is None


def test_forgetting_takes_the_texts_out_of_the_tuning_too():
    texts, labels = corpus(2000, 4)
    wrong = [(label + 1) % CLASSES for label in labels]
    model = TextClassifier().fit(TRAIN[0] + texts, TRAIN[1] + wrong).forget(texts, wrong)
    expected = TextClassifier().fit(*TRAIN).predict_proba(TEST[0])
    assert_allclose(model.predict_proba(TEST[0]), expected, atol=0.01)


def test_a_loaded_model_goes_on_learning_as_well_as_the_original():
    model = TextClassifier().fit(*pick(range(1000))).partial_fit(*pick(range(1000, 1020)))
    loaded = reloaded(model).partial_fit(*pick(range(1020, 1500)))
    expected = model.partial_fit(*pick(range(1020, 1500))).predict_proba(TEST[0])
    assert np.abs(loaded.predict_proba(TEST[0]) - expected).mean() < 0.03


def test_the_blend_follows_a_model_that_is_saved_after_every_text():
    grown = reloaded(TextClassifier().fit(*pick(range(2800))))
    before = grown.predict_proba(TEST[0])
    for row in range(2800, 2830):
        grown = reloaded(grown.partial_fit(*pick([row])))
    assert np.abs(grown.predict_proba(TEST[0]) - before).mean() < 0.02


@pytest.mark.parametrize(
    ("name", "least"), [("sms_spam", 0.985), ("trec", 0.86), ("thucnews", 0.87)]
)
def test_real_corpora(data_dir, name, least):
    train, test = (textnb.read(data_dir / name / f"{part}.jsonl.gz") for part in ("train", "test"))
    assert TextClassifier().fit(*train.texts_and_labels()).score(*test.texts_and_labels()) > least


def test_retuning_makes_any_route_as_good_as_one_fit(reference):
    model = TextClassifier()
    for batch in one_class_at_a_time(1):
        model = reloaded(model.partial_fit(*batch))
    assert_as_good(model.retune(*pick(range(2000))), reference, 1)
    assert model.documents_ == 3000
    with pytest.raises(ValueError, match="give new ones to partial_fit"):
        model.retune(*TEST)


def test_one_text_of_a_new_class_counts_at_once_and_harms_nothing():
    texts, labels = corpus(9000, 5)
    balanced = np.concatenate([np.flatnonzero(np.equal(labels, c))[:2500] for c in range(CLASSES)])
    model = TextClassifier().fit(np.array(texts)[balanced], np.array(labels)[balanced])
    before = model.score(*TEST)
    news = "half price on leather boots w1 w2 w3"
    model.partial_fit([news], [7])
    assert model.classify(news).label == 7
    assert model.score(*TEST) > before - 0.01


@pytest.mark.parametrize("name", ["sms_spam", "mr", "subj", "ag_news"])
def test_the_same_holds_on_real_corpora(data_dir, name):
    texts, labels = textnb.read(data_dir / name / "train.jsonl.gz").texts_and_labels()
    model, test = TextClassifier().fit(texts[1000:], labels[1000:]), (texts[:1000], labels[:1000])
    before = model.score(*test)
    assert model.partial_fit(["Half price on all boots"], ["promo"]).score(*test) > before - 0.02


def test_stale_or_thin_scores_are_not_reported():
    model = TextClassifier().fit(*TRAIN)
    assert model.prune(50).held_out_accuracy_ is None


def test_a_loaded_model_stays_accurate_when_many_classes_become_one(generate, reloaded):
    texts, labels = generate(4000, classes=20, signal=0.3)
    mapping = dict.fromkeys(range(0, 20, 2), 0)
    joined = [mapping.get(label, label) for label in labels]
    loaded = reloaded(TextClassifier().fit(texts[:2500], labels[:2500])).relabel(mapping)
    trained = TextClassifier().fit(texts[:2500], joined[:2500])
    ours, theirs = (textnb.evaluate(m, texts[2500:], joined[2500:]) for m in (loaded, trained))
    assert ours.accuracy > theirs.accuracy - 0.03
    assert ours.log_loss < theirs.log_loss * 1.2
    assert loaded.held_out_accuracy_ is None
