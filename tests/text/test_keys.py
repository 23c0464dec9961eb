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


@given(st.lists(st.lists(st.integers(1, 3000), max_size=40), max_size=8))
def test_keys_in_order_are_found_before_and_after_they_are_hashed(batches):
    start = [0, 2999, 7, *range(10, 2900, 2)]
    table = KeyTable(np.array(start, np.uint64), len(start), range(3, len(start)))
    expected = {key: number for number, key in enumerate(start)}
    for batch in batches:
        numbers = [expected.setdefault(key, len(expected)) for key in batch]
        assert table.add(np.array(batch, np.uint64))[0].tolist() == numbers
    assert table.find(np.array(list(expected), np.uint64)).tolist() == list(expected.values())


@given(st.lists(st.tuples(st.integers(0, 18), st.text("\0ab가", min_size=1, max_size=4))))
def test_tokens_are_sorted_by_their_bytes(shapes):
    tokens = ["a" * length + ending for length, ending in shapes]
    order = Spans.of([tokens]).alphabetical()
    assert [tokens[place] for place in order] == sorted(tokens, key=str.encode)
