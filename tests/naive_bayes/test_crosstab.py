"""The sparse table of counts against the dense array that it stands for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from textnb.core.labels import regrouped
from textnb.io.modelfile import Stored
from textnb.naive_bayes import crosstab
from textnb.naive_bayes.crosstab import CrossTab
from textnb.naive_bayes.tally import NotLearnedError

tables = arrays(float, (4, 6), elements=st.sampled_from([0, 0, 0.5, 1, 7]), fill=st.just(0))


@pytest.fixture(autouse=True, scope="module", params=[0, 100], ids=["sorted", "scanned"])
def few_cells(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(crosstab, "_FEW_CELLS", request.param)
        yield


@given(tables, tables)
def test_sums_and_differences(first, second):
    ours, theirs = CrossTab.of_dense(first), CrossTab.of_dense(second)
    assert_array_equal(ours.plus(theirs, 1).dense(), first + second)
    assert_array_equal(ours.plus(theirs, 1).plus(theirs, -1).counts, ours.counts)
    assert_array_equal(ours.less(theirs).dense(), np.maximum(first - second, 0))
    if (second > first).any():
        with pytest.raises(NotLearnedError):
            ours.plus(theirs, -1)


@given(tables)
def test_rearranging_and_storing(counts):
    table, origins = CrossTab.of_dense(counts), np.array([2, -1, 0])
    assert_array_equal(table.regrouped(origins).dense(), regrouped(counts, origins))
    assert_array_equal(table.moved(np.arange(6)[::-1], 6).dense(), counts[:, ::-1])
    assert_array_equal(table.dense(np.array([5, -1, 5])), counts[:, [5, 0, 5]] * [1, 0, 1])
    assert_array_equal(CrossTab.restored(Stored({}, table.stored()), 4, 6).dense(), counts)
