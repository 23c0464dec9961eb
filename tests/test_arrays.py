"""The array helpers whose method depends on the size of their input."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from textnb.core.csr import Rows, gathered, marked, offsets, sort_in_place
from textnb.core.memory import grown, zeros

SIZES = pytest.mark.parametrize("size", [0, 5, 200_000])


def random_rows(height):
    random = np.random.default_rng(0)
    indptr = offsets(random.integers(4, size=height))
    columns = random.integers(3, size=indptr[-1], dtype=np.int32)
    return Rows(indptr, columns, random.integers(3, size=indptr[-1]).astype(float))


@SIZES
@pytest.mark.parametrize("largest", [10, 2**63])
def test_sorting_in_place_says_where_each_key_came_from(size, largest):
    given = np.random.default_rng(0).integers(largest, size=size)
    places = sort_in_place(keys := given.copy())
    assert_array_equal(keys, np.sort(given))
    assert_array_equal(given[places], keys)
    assert_array_equal(np.sort(places), np.arange(size))


@SIZES
def test_taking_rows_keeps_their_order_their_repeats_and_their_zeros(size):
    rows = random_rows(size)
    wanted = marked(rows.lengths != 2)[::-1]
    places = [place for row in wanted for place in range(*rows.indptr[row : row + 2])]
    expected = [array[places] for array in rows[1:]]
    assert_array_equal(rows.take(wanted)[1:], expected)
    assert_array_equal(gathered(rows.indptr[wanted], rows.lengths[wanted], *rows[1:]), expected)


@SIZES
def test_the_transposed_product_is_scipys(size):
    rows, table = random_rows(size), np.random.default_rng(1).random((size, 2))
    assert_allclose(rows.transposed_times(table, 3), rows.matrix(3).T @ table)


def test_a_large_array_grows_and_widens():
    (array := zeros(2_000_000, np.uint8))[-1] = 255
    larger = grown(array, len(array) + 1, np.dtype(np.float32))
    assert (larger.dtype, larger.sum(), larger[len(array) - 1]) == (np.float32, 255, 255)
    with pytest.raises(MemoryError):
        zeros(2**58, np.uint64)
