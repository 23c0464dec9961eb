import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from textnb.text.keys import KeyTable, token_keys
from textnb.text.spans import Spans


@given(st.lists(st.lists(st.integers(1, 60) | st.integers(1, 2**64 - 1), max_size=80), max_size=5))
def test_keys_are_numbered_in_order_of_arrival(batches):
    table, expected = KeyTable(), {}
    for batch in batches:
        keys = np.array(batch, np.uint64)
        assert table.find(keys).tolist() == [expected.get(key, 0) for key in batch]
        numbers = [expected.setdefault(key, len(expected) + 1) for key in batch]
        assert table.add(keys)[0].tolist() == numbers


def test_a_large_table_finds_every_key():
    keys = np.arange(1, 400_001, dtype=np.uint64) << np.uint64(40)
    table = KeyTable()
    for part in np.array_split(keys, 7):
        table.add(part)
    assert (table.find(keys) == np.arange(1, 400_001)).all()
    assert not table.find(keys + np.uint64(1)).any()


def test_long_tokens_differ_wherever_their_bytes_do():
    words = ["x" * length for length in range(1, 70)]
    words += ["x" * place + "y" + "x" * (200 - place) for place in range(200)]
    words += ["a" * 8 + "b" * 8, "b" * 8 + "a" * 8, "x\0"]
    keys = token_keys(Spans.of([words, words]))
    assert len(set(keys.tolist())) == len(words)
