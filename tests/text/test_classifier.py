import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import textnb
from textnb import TextClassifier, Tokenizer

TEXTS, LABELS = ["win a prize", "lunch at noon", "see you at lunch"], ["spam", "ham", "ham"]


def test_chinese_needs_no_segmenter(kind):
    model = TextClassifier(kind).fit(["免费领取奖品", "明天下午开会"], ["spam", "ham"])
    assert model.classify("免费奖品").label == "spam"


def test_one_character_words_and_negation_count(kind):
    assert TextClassifier(kind).fit(["a b", "1 2"], ["x", "y"]).classify("2").label == "y"
    model = TextClassifier(kind).fit(["not good", "good"], ["neg", "pos"])
    assert list(model.predict(["not good", "good"])) == ["neg", "pos"]


def test_repeating_a_word_does_not_make_the_default_certain():
    verdict = TextClassifier().fit(["win", "lunch"], ["spam", "ham"]).classify("win " * 60)
    assert verdict.label == "spam"
    assert verdict.probability < 0.95


def test_a_million_words_give_finite_probabilities(kind):
    model = TextClassifier(kind, binary=kind in ("auto", "bernoulli")).fit(TEXTS, LABELS)
    probabilities = model.predict_proba(["win a prize now " * 250_000])
    assert np.isfinite(probabilities).all()
    assert probabilities[0, 1] > 0.5


@pytest.mark.parametrize("kind", ["multinomial", "bernoulli"])
def test_without_smoothing_a_text_that_no_class_allows_gets_the_prior(kind):
    model = TextClassifier(kind, alpha=0, ngrams=1).fit(["a", "b", "b"], ["x", "y", "y"])
    assert_allclose(model.predict_proba(["a", "a b"]), [[1, 0], [1 / 3, 2 / 3]])
    assert model.classify("a b").unsure
    assert model.explain("a").terms[0].term == "a"


@pytest.mark.parametrize("labels", [LABELS, [7, -1, -1], [True, False, False], ["1", "01", "01"]])
@pytest.mark.parametrize("wrap", [list, tuple, iter, np.array, pd.Series])
def test_any_iterable_goes_in_and_labels_come_back_as_given(labels, wrap, tmp_path):
    TextClassifier().fit(wrap(TEXTS), wrap(labels)).save(tmp_path / "m.nb")
    model = textnb.load(tmp_path / "m.nb")
    assert model.predict(wrap(TEXTS)).tolist() == labels
    assert type(model.classify("prize").label) is type(labels[0])
    assert model.classes_.tolist() == sorted(set(labels))
    assert model.score(wrap(TEXTS), wrap(labels)) == 1


def test_a_frame_or_a_bare_string_is_never_taken_apart():
    model = TextClassifier().fit(TEXTS, LABELS)
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS})
    assert model.predict(frame[["text"]]).tolist() == LABELS
    with pytest.raises(ValueError, match="select one column"):
        model.predict(frame)
    with pytest.raises(TypeError, match="put it in a list"):
        model.predict("one string")


def test_no_texts_get_no_answers():
    model = TextClassifier().fit(TEXTS, LABELS)
    assert model.predict([]).shape == (0,)
    assert model.predict_proba([]).shape == (0, 2)


@pytest.mark.parametrize(
    ("texts", "labels", "message"),
    [
        ([], [], "no texts"),
        (["", " ."], ["x", "y"], "every training text is empty"),
        (["a", "b"], ["x"], "more texts"),
        (["a"], ["x", "y"], "more labels"),
        (["a", "b"], ["x", "x"], "at least two classes"),
        (["a", None], ["x", "y"], "index 1 is None"),
        (["a", float("nan")], ["x", "y"], "index 1 is nan"),
        (["a", b"b"], ["x", "y"], "decode"),
        (["a", "b"], ["x", None], "label is None"),
        (["a", "b"], [1, float("nan")], "label is nan"),
        (["a", "b"], ["x", pd.NA], "label is <NA>"),
        (["a", "b"], ["x", 1], "mix strings and numbers"),
        (["a", "b"], [["x"], "y"], "not a list of tags"),
        (["a", "b"], [[0, 1], [1, 0]], "rows of 0 and 1"),
        ({"a", "b"}, ["x", "y"], "not set"),
        (["a", "b"], [[], []], "every list of tags is empty"),
    ],
)
def test_bad_data_is_named(texts, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TextClassifier().fit(texts, labels)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "svm"},
        {"alpha": 1},
        {"alpha": -1, "model": "multinomial"},
        {"binary": False},
        {"ngrams": 0},
        {"ngrams": 3, "tokenizer": Tokenizer(char_ngrams=3)},
        {"priors": "even"},
        {"priors": [1, 1, 1]},
        {"threshold": 80},
        {"tokenizer": str.split},
        {"max_terms": 0},
    ],
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        TextClassifier(**options).fit(TEXTS, LABELS)


def test_using_an_unfitted_model_says_so(tmp_path):
    model = TextClassifier()
    for call, argument in (model.predict, []), (model.classify, "a"), (model.save, tmp_path / "m"):
        with pytest.raises(ValueError, match="call fit"):
            call(argument)


@pytest.mark.parametrize(
    "tokenizer",
    [
        Tokenizer(pattern=r"[^ ]+", keep_case=True, stop_words=["at"]),
        Tokenizer(char_ngrams=(2, 4)),
    ],
)
def test_the_tokenizer_is_saved_with_the_model(tokenizer, tmp_path):
    model = TextClassifier(tokenizer=tokenizer).fit([*TEXTS, "bad\ud800 half"], [*LABELS, "spam"])
    model.save(tmp_path / "m.nb")
    loaded = textnb.load(tmp_path / "m.nb")
    assert loaded.tokenizer == tokenizer
    assert_allclose(loaded.predict_proba(TEXTS), model.predict_proba(TEXTS))
    assert loaded.explain("a prize").terms == model.explain("a prize").terms


def test_priors_shift_the_odds_and_can_change_after_fitting():
    model = TextClassifier().fit(TEXTS, LABELS)
    ham, spam = model.predict_proba(["a lunch"])[0]
    model.priors = "balanced"
    assert_allclose(model.predict_proba([""]), [[0.5, 0.5]])
    model.priors = {"spam": 0.1, "ham": 0.1}
    model.classify("lunch")
    model.priors["spam"] = 0.9
    shifted = model.predict_proba(["a lunch"])[0]
    assert shifted[1] / shifted[0] == pytest.approx(spam / ham * 2 * 9)


def test_a_verdict_under_the_threshold_is_unsure():
    model = TextClassifier().fit(TEXTS, LABELS)
    probability = model.classify("lunch").probability
    assert not model.set_params(threshold=probability).classify("lunch").unsure
    assert model.set_params(threshold=probability + 1e-6).classify("lunch").unsure


def test_the_telling_word_leads_the_explanation():
    model = TextClassifier().fit(["the prize", "the agenda"], ["spam", "ham"])
    explanation = model.explain("The PRIZE")
    assert explanation.terms[0].term == "prize"
    assert dict(explanation)["the"] == 0
    assert "[+PRIZE]" in repr(explanation)
    assert model.top_terms("spam")[0].term == "prize"


def test_explanations_keep_users_text_inert():
    model = TextClassifier().fit(TEXTS, ["<b>\x1b[2J", "ham", "ham"])
    explanation = model.explain("<script>prize</script> \x1b[31m")
    assert "<script>" not in explanation.to_html()
    assert "<b>\x1b" not in explanation.to_html()
    assert "\x1b" not in repr(explanation)


def test_tags_have_independent_probabilities():
    model = TextClassifier().fit(
        [
            "late again",
            "came late",
            "overpriced",
            "so overpriced",
            "rude staff",
            "late and overpriced",
        ],
        [["delivery"], ["delivery"], ["price"], ["price"], ["service"], ["delivery", "price"]],
    )
    assert model.predict(["late and overpriced", "rude"]) == [["delivery", "price"], ["service"]]
    assert model.predict_proba(["late and overpriced"]).sum() > 1.2
    assert {tag for tag, _ in model.top_k(["late and overpriced"], 2)[0]} == {"delivery", "price"}
    assert_allclose(model.predict_proba([""]), [[3 / 6, 3 / 6, 1 / 6]])


def test_ten_thousand_classes_stay_sparse():
    texts = [" ".join(f"w{label}x{word}" for word in range(5)) for label in range(10_000)]
    tracemalloc.start()
    model = TextClassifier().fit(texts, range(10_000))
    predicted = model.predict(texts[:300])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predicted.tolist() == list(range(300))
    assert peak < 150e6


def test_a_text_gets_no_tag_if_training_had_such_texts():
    texts = ["came late", "late again", "all fine thanks", "fine as ever", "just fine", "too dear"]
    model = TextClassifier().fit(texts, [["delivery"], ["delivery"], [], [], [], ["price"]])
    assert model.predict(["fine thanks", "late"]) == [[], ["delivery"]]
    assert model.classify("fine thanks").probability > 0.6


def test_a_common_tag_is_not_given_against_the_evidence():
    texts, tags = ["came late", "too dear", "late and dear"], [["a"], ["b"], ["a", "b"]]
    assert TextClassifier().fit(texts, tags).predict(texts) == tags


def test_chinese_terms_are_shown_as_written():
    model = TextClassifier().fit(["免费领取", "明天开会"], ["spam", "ham"])
    assert "免费" in dict(model.explain("免费"))
