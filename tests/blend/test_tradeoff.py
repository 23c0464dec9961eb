import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from textnb.core.tradeoff import trade_off

ANSWERS = st.tuples(st.sampled_from([-np.inf, 0.2, 0.5, 0.9, 1]), st.booleans(), st.integers(0, 3))


@settings(derandomize=True, deadline=None)
@given(st.lists(ANSWERS, min_size=1))
def test_each_entry_is_what_its_threshold_gives(answers):
    confidence, right, weight = map(np.array, zip(*answers, strict=True))
    curve = trade_off(confidence, right, weight)
    assert list(curve.threshold) == sorted({c for c, _, w in answers if w and c > 0}, reverse=True)
    for threshold, answered, accuracy in zip(*curve, strict=True):
        sure = confidence >= threshold
        assert_allclose(answered, np.average(sure, weights=weight))
        assert_allclose(accuracy, np.average(right[sure], weights=weight[sure]))


def test_the_lowest_threshold_that_reaches_an_accuracy_is_found_past_a_dip():
    curve = trade_off(np.array([0.9, 0.8, 0.7, 0.6, 0.5]), np.array([0, 1, 1, 1, 0]))
    assert curve.threshold[curve.reaching(0.75)] == 0.6
    assert curve.reaching(0.8) is None
