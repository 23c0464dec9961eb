from collections import Counter

from textnb import sampling
from textnb.sampling import TextSample


class Listener:
    pairs = None

    def retune(self, texts, labels):
        self.pairs = list(zip(texts, labels, strict=True))


def drawn(*shards):
    samples, listener = [TextSample() for _ in shards], Listener()
    for sample, pairs in zip(samples, shards, strict=True):
        sample.add(*zip(*pairs, strict=True))
    TextSample.joined(*samples).retune(listener)
    return listener.pairs


def test_the_sample_is_bounded_fair_and_the_same_however_texts_are_sharded():
    pairs = [(f"text {n}", "a" if n < 30_000 else "b") for n in range(40_000)]
    sample = drawn(pairs[:100], pairs[100:30_000], pairs[30_000:])
    assert sample == drawn(pairs)
    assert len(sample) == 10_000
    assert 2300 < Counter(label for _, label in sample)["b"] < 2700


def test_copies_stay_together_and_crowd_nothing_out():
    pairs = [(f"text {n}", "a") for n in range(12_000)]
    assert set(Counter(drawn(pairs, pairs)).values()) == {2}
    assert len(drawn(pairs[:1] * 20_000, pairs[1:50])) == 100 + 49


def test_a_few_texts_out_of_many_are_not_used(monkeypatch):
    monkeypatch.setattr(sampling, "_MOST_CHARACTERS", 1000)
    assert drawn([(f"text {n}", "a") for n in range(1000)]) is None
