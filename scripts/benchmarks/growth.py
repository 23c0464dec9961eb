"""Models that are grown, merged and pruned, beside one `fit`; and learning one text at a time."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from river import feature_extraction, naive_bayes

import textnb
from benchmarks import peers
from benchmarks.measuring import corpus, met, print_table, print_targets

Batch = tuple[list[str], list[str]]


def _grown(batches: Iterable[Batch], save_every: int = 1) -> textnb.TextClassifier:
    model = textnb.TextClassifier()
    with tempfile.TemporaryDirectory() as folder:
        for number, batch in enumerate(batches):
            model.partial_fit(*batch)
            if number % save_every == 0:
                model.save(path := Path(folder, "model.nb"))
                model = textnb.load(path)
    return model


def _routes(texts: list[str], labels: list[str]) -> Iterator[tuple[str, textnb.TextClassifier]]:
    def batch(rows: Iterable[int]) -> Batch:
        return [texts[row] for row in rows], [labels[row] for row in rows]

    def by_class(rows: np.ndarray) -> list[np.ndarray]:
        theirs = np.array(labels)[rows]
        return [rows[theirs == label] for label in np.unique(theirs)]

    rows = np.arange(len(texts))
    first, *later = np.split(rows, range(500, len(rows), 1000))
    yield "one fit", textnb.TextClassifier().fit(texts, labels)
    yield "500, then batches of 1,000", _grown(map(batch, [first, *later]))
    parted = [part for thousand in later for part in by_class(thousand)]
    yield "the same, each batch parted by class", _grown(map(batch, [first, *parted]), 20)
    merged = textnb.TextClassifier()
    for shard in range(10):
        merged.merge(textnb.TextClassifier().fit(*batch(rows[shard::10])))
    yield "ten merged shards", merged
    yield "the same, then `retune` on 5,000", merged.retune(texts[:5000], labels[:5000])
    in_turn = _grown(map(batch, by_class(rows)), 20)
    yield "all of one class, then all of the next", in_turn
    yield "the same, then `retune` on 5,000", in_turn.retune(texts[:5000], labels[:5000])


def _route_rows(data: Path) -> Iterator[list[object]]:
    for name in "imdb", "ag_news", "banking77":
        test, whole = corpus(data, name, "test"), None
        for route, model in _routes(*corpus(data, name)):
            result = textnb.evaluate(model, *test)
            whole = whole or result.accuracy
            change, error = 100 * (result.accuracy - whole), result.calibration_error
            figures = f"{100 * result.accuracy:.1f}", f"{change:+.1f}", f"{error:.3f}"
            yield [name, route, *figures, met(change >= -0.5 and error <= 0.05)]


def _steps_a_second(classify, learn, steps: list[tuple[str, str]]) -> float:
    start = time.perf_counter()
    for text, label in steps:
        classify(text)
        learn(text, label)
    return len(steps) / (time.perf_counter() - start)


def _our_rate(train: Batch, steps: list[tuple[str, str]]) -> float:
    model = textnb.TextClassifier().fit(*train)
    return _steps_a_second(model.classify, lambda x, y: model.partial_fit([x], [y]), steps)


def _river_rate(train: Batch, steps: list[tuple[str, str]]) -> float:
    model = feature_extraction.BagOfWords(ngram_range=(1, 2)) | naive_bayes.MultinomialNB()
    for text, label in zip(*train, strict=True):
        model.learn_one(text, label)
    return _steps_a_second(model.predict_one, model.learn_one, steps)


def run(data: Path) -> None:
    print_table(
        "Routes to the same counts; the targets are -0.5 points and a calibration error of 0.05",
        ["corpus", "route", "accuracy %", "against one fit", "calibration error", "met"],
        _route_rows(data),
    )
    texts, labels = corpus(data, "imdb")
    steps = list(zip(*corpus(data, "imdb", "test"), strict=True))[::12]
    rates = {
        size: [rate((texts[:size], labels[:size]), steps) for rate in (_our_rate, _river_rate)]
        for size in (2500, 25_000)
    }
    print_table(
        "Reviews classified and then learned each second, one at a time",
        ["reviews in the model", "textnb", "River's MultinomialNB, bigrams"],
        ([f"{size:,}", f"{ours:,.0f}", f"{theirs:,.0f}"] for size, (ours, theirs) in rates.items()),
    )
    model, test = (
        textnb.TextClassifier().fit(*corpus(data, "20news")),
        corpus(data, "20news", "test"),
    )
    pruned = model.prune(max_bytes=5_000_000)
    loss = 100 * (model.score(*test) - pruned.score(*test))
    print_targets(
        [
            ("steps a second on all of imdb", rates[25_000][0], "at least", 1000),
            ("20news pruned: MB", peers.file_megabytes(pruned), "at most", 5),
            ("20news pruned: points lost", loss, "at most", 1.5),
        ]
    )
