"""Texts that repeat, as bank payees do."""

import pickle

import numpy as np
import pytest

from textnb import TextClassifier, cross_validate, evaluate

RANDOM = np.random.default_rng(0)
# No word says anything of a new payee's class.
PAYEES = np.array([f"name{n} shop{RANDOM.integers(15)} town{n % 12}" for n in range(1000)])
KINDS = RANDOM.integers(5, size=1000)


@pytest.mark.parametrize(("times", "least"), [(2, 0.8), (4, 0.9), (50, 0.98)])
def test_a_model_is_sure_of_the_payees_that_it_knows(times, least):
    model = TextClassifier().fit(PAYEES[:300].repeat(times), KINDS[:300].repeat(times))
    labels, chances, unsure = zip(*model.classify_many(PAYEES[:300]), strict=True)
    assert (list(labels), any(unsure)) == (KINDS[:300].tolist(), False)
    assert np.mean(chances) > least
    assert model.classify("someone else entirely").unsure
    assert model.accuracy_with_repeats_ > 0.98
    assert model.held_out_accuracy_ < 0.3


def test_both_figures_foretell_new_payments():
    shares = 1 / np.arange(1, 1001)
    rows, later = np.random.default_rng(1).choice(1000, (2, 3000), p=shares / shares.sum())
    model = TextClassifier().fit(PAYEES[rows], KINDS[rows])
    crossed = cross_validate(TextClassifier(), PAYEES[rows], KINDS[rows])
    alike = evaluate(model, PAYEES[later], KINDS[later])
    assert alike.calibration_error < 0.06
    for estimate in (model.accuracy_with_repeats_, crossed.with_repeats.accuracy):
        assert estimate == pytest.approx(alike.accuracy, abs=0.03)
    for estimate in (model.held_out_accuracy_, crossed.accuracy):
        assert estimate == pytest.approx(0.2, abs=0.06)
    assert crossed.documents == pytest.approx(len(set(rows)), rel=0.03)  # A few are near copies.
    assert crossed.with_repeats.documents == crossed.documents + crossed.copies == 3000


def test_the_figures_last_through_saving_and_learning():
    model = TextClassifier().fit(PAYEES[:200].repeat(5), KINDS[:200].repeat(5))
    copy = pickle.loads(pickle.dumps(model))
    assert copy.accuracy_with_repeats_ == model.accuracy_with_repeats_
    assert copy.partial_fit(PAYEES[:20], KINDS[:20]).accuracy_with_repeats_ > 0.95
    assert model.prune().accuracy_with_repeats_ is None


def test_few_repeats_keep_one_figure():
    rows = [*range(300), *range(30)]
    assert TextClassifier().fit(PAYEES[rows], KINDS[rows]).accuracy_with_repeats_ is None
    result = cross_validate(TextClassifier(), PAYEES[rows], KINDS[rows])
    assert (result.documents, result.with_repeats) == (330, None)
