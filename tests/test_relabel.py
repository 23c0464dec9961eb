"""Relabelling a model gives what training under the new labels would have."""

import copy
import pickle
import zlib

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import textnb
from textnb import TableClassifier, TextClassifier

CLASSES = list("abcde")
CODES = np.arange(60) % 5
LABELS = [CLASSES[code] for code in CODES]
RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.poisson(1 + 2 * np.eye(5)[CODES])
TEXTS = [
    f"w{row.argmax()} v{row.argmin()} x{row.sum()} only{n % 20} {n} {n * 7}"
    for n, row in enumerate(NUMBERS)
]
ROWS = [
    {"kind": f"k{row.argmax()}", "size": row[0] + n / 8, "calls": int(row[1]), "note": TEXTS[n]}
    for n, row in enumerate(NUMBERS)
]
TYPES = {"kind": "category", "size": "number", "calls": "count", "note": "text"}
TAGS = [[CLASSES[code] for code in np.flatnonzero(row > 2)] for row in NUMBERS]


class Hashing:
    def encode(self, texts):
        seeds = [[zlib.crc32(word.encode()) for word in text.split()] for text in texts]
        return [sum(np.random.default_rng(s).normal(size=6) for s in own) for own in seeds]


MODELS = {
    "text": (TextClassifier, TEXTS),
    "multinomial": (lambda: TextClassifier("multinomial", binary=False), TEXTS),
    "bernoulli": (lambda: TextClassifier("bernoulli"), TEXTS),
    "complement": (lambda: TextClassifier("complement"), TEXTS),
    "encoder": (lambda: TextClassifier(encoder=Hashing()), TEXTS),
    "table": (lambda: TableClassifier(types=TYPES), ROWS),
    "plain table": (lambda: TableClassifier("plain", types=TYPES), ROWS),
} | {
    f"{name}NB": (getattr(textnb, f"{name}NB"), NUMBERS.tolist())
    for name in ("Multinomial", "Bernoulli", "Complement", "Categorical", "Gaussian", "Poisson")
}
mappings = st.dictionaries(st.sampled_from(CLASSES), st.sampled_from(["a", "c", "0", "z", None]))


def under(mapping, inputs):
    pairs = ((x, mapping.get(label, label)) for x, label in zip(inputs, LABELS, strict=True))
    kept = [pair for pair in pairs if pair[1] is not None]
    return [x for x, _ in kept], [label for _, label in kept]


def statistics(model):
    """All that is stored, but for the blend's fit."""
    learned = model.stored().part("learned")
    fit = ("blend", "history", "corrections")
    header = {name: value for name, value in learned.header.items() if name not in fit}
    return header, {k: v.tolist() for k, v in learned.arrays.items() if not k.startswith(fit)}


def reloaded(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=8)
@given(mapping=mappings)
def test_relabelling_equals_training_that_way(name, mapping):
    new, inputs = MODELS[name]
    if name == "encoder":
        mapping = {old: label for old, label in mapping.items() if label}
    X, y = under(mapping, inputs)
    assume(len(set(y)) > 1)
    model, expected = new().fit(inputs, LABELS), new().fit(X, y)
    assert statistics(reloaded(model).relabel(mapping)) == statistics(expected)
    assert statistics(model.relabel(mapping)) == statistics(expected)
    if len(set(y)) < len(CLASSES):  # New names alone keep the old fit.
        assert_allclose(model.predict_proba(inputs), expected.predict_proba(inputs), atol=1e-4)
    model.forget(X[:9], y[:9])
    assert statistics(model) == statistics(expected.forget(X[:9], y[:9]))


@pytest.mark.parametrize("labels", [LABELS, TAGS])
@pytest.mark.parametrize("route", [copy.deepcopy, reloaded])
def test_new_names_change_no_answer(labels, route):
    model = TextClassifier().fit(TEXTS, labels)
    renamed = route(model).relabel(dict(zip(CLASSES, [4, 3, 2, 1, 0], strict=True)))
    assert_allclose(renamed.predict_proba(TEXTS)[:, ::-1], model.predict_proba(TEXTS))
    assert reloaded(renamed).held_out_accuracy_ == model.held_out_accuracy_


def test_dropping_a_tag_keeps_its_texts():
    model = TextClassifier().fit(TEXTS, TAGS).relabel({"a": None, "b": "z"})
    tags = [[tag.replace("b", "z") for tag in own if tag != "a"] for own in TAGS]
    expected = TextClassifier().fit(TEXTS, tags)
    assert statistics(model)[1] == statistics(expected)[1]
    assert model.predict(TEXTS) == expected.predict(TEXTS)
    assert_allclose(model.predict_proba(TEXTS), expected.predict_proba(TEXTS), atol=1e-4)


def test_soft_counts_follow_their_classes():
    mapping, pool = {"a": "z", "b": "z", "c": None}, [f"{text} more" for text in TEXTS]
    model = TextClassifier().fit(TEXTS, LABELS, unlabelled=pool)
    soft = "statistic/unlabelled/counts"
    before, after = (
        np.array(statistics(m)[1][soft]) for m in (model, reloaded(model).relabel(mapping))
    )
    assert_allclose(after, np.dstack([before[..., 3:], before[..., :2].sum(axis=2)]), 1e-3, 1e-7)
    expected = TextClassifier().fit(*under(mapping, TEXTS), unlabelled=pool)
    assert (model.relabel(mapping).feature_count_ != expected.feature_count_).nnz == 0


def test_joining_a_pruned_model_counts_its_lost_terms_once():
    mapping = dict.fromkeys("abcd", "z")
    model = TextClassifier("multinomial").fit(TEXTS, LABELS).prune(20).relabel(mapping)
    assert statistics(model) == statistics(
        TextClassifier("multinomial").fit(*under(mapping, TEXTS)).prune(20)
    )


@pytest.mark.parametrize(
    ("priors", "expected"),
    [
        ("balanced", "balanced"),
        ([1, 2, 3, 4, 5], [4, 5, 3]),
        (
            {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6},
            {"d": 4, "e": 5, "z": 3, "f": 6},
        ),
    ],
)
def test_priors_follow_their_classes(priors, expected):
    model = TextClassifier(priors=priors).fit(TEXTS, LABELS)
    assert model.relabel({"a": "z", "b": "z", "c": None}).priors == expected


@pytest.mark.parametrize(
    ("options", "labels", "mapping", "message"),
    [
        ({}, LABELS, {"q": "a"}, "no class 'q'"),
        ({}, LABELS, {"a": 1}, "mix strings and numbers"),
        ({}, LABELS, {"a": ["x"]}, "lists or dicts"),
        ({}, LABELS, ["a"], "expected a dict"),
        ({}, LABELS, dict.fromkeys("abcd", "e"), "leave one class"),
        ({}, TAGS, dict.fromkeys(CLASSES), "leave no class"),
        ({}, TAGS, {"a": "b"}, "which texts have both"),
        ({"priors": [1, 0, 0, 0, 0]}, LABELS, {"a": None}, "all zero"),
        ({"encoder": Hashing()}, LABELS, {"a": None}, "covariance"),
    ],
)
def test_a_refusal_changes_nothing(options, labels, mapping, message):
    model = TextClassifier(**options).fit(TEXTS, labels)
    before = statistics(model), model.get_params(), model.predict_proba(TEXTS).tolist()
    with pytest.raises((ValueError, TypeError), match=message):
        model.relabel(mapping)
    assert (statistics(model), model.get_params(), model.predict_proba(TEXTS).tolist()) == before


def test_cutoffs_and_a_matrix_s_columns_follow_their_tags():
    model = TextClassifier(tag_cutoffs={0: 0.1, 1: 0.9}).fit(TEXTS, NUMBERS > 2)
    before = model.predict_proba(TEXTS)
    assert_allclose(model.relabel({0: 7}).predict_proba(TEXTS), before)
    assert model.relabel({1: None}).classes_.tolist() == [7, 2, 3, 4]
    assert model.tag_cutoffs == {7: 0.1}
