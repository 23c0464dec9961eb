"""Each feature of the library beside its counterpart, on inputs that nothing was tuned to."""

import pickle
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sklearn import model_selection, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

import textnb
from benchmarks import peers
from benchmarks.measuring import best, corpus, met, print_table, print_targets, seconds
from benchmarks.synthetic import documents
from textnb import TextClassifier, Tokenizer, Vectorizer

# texts, words in each, script, classes
INPUTS = {
    "10 texts": (10, 15, "latin", 2),
    "100,000 tweets": (100_000, 15, "latin", 2),
    "1,000,000 tweets": (1_000_000, 15, "latin", 2),
    "20 books": (20, 100_000, "latin", 2),
    "Russian": (20_000, 50, "russian", 5),
    "Chinese": (20_000, 25, "chinese", 5),
    "emoji-heavy": (50_000, 15, "emoji", 5),
    "mixed scripts": (20_000, 50, "mixed", 5),
    "1,000 classes": (10_000, 15, "latin", 1000),
}
Race = tuple[float, float]


def _cell(race: Race) -> str:
    return f"{race[0]:.3g} ({race[1] / race[0]:.1f}×)"


def _races(ours: Any, theirs: Any, train: tuple, test: list[str]) -> list[Race]:
    verb = "predict" if hasattr(ours, "predict") else "transform"
    learn = "fit" if verb == "predict" else "fit_transform"
    return [
        (best(getattr(ours, name), *arguments), best(getattr(theirs, name), *arguments))
        for name, arguments in ((learn, train), (verb, (test,)))
    ]


def _input_rows(times: dict[str, list[float]]) -> Iterator[list[object]]:
    for name, (count, length, script, classes) in INPUTS.items():
        train, (test, _) = (documents(count, length, script, classes, seed) for seed in (0, 1))
        peer = peers.counted(ngrams=2, chinese=script == "chinese", binary=True)
        races = _races(TextClassifier("multinomial"), peer, train, test)
        model = TextClassifier()
        races += [(best(model.fit, *train), races[0][1]), (best(model.predict, test), races[1][1])]
        times[name] = [ours for ours, _ in races]
        yield [name, *map(_cell, races), met(all(ours <= theirs for ours, theirs in races))]


def _option_rows(train: tuple, test: list[str]) -> Iterator[list[object]]:
    pattern = r"\b[^\W\d]+\b"
    contests = {
        "bernoulli": (TextClassifier("bernoulli"), peers.counted(naive_bayes.BernoulliNB(), 2)),
        "complement": (TextClassifier("complement"), peers.counted(naive_bayes.ComplementNB(), 2)),
        "a token pattern, unigrams": (
            TextClassifier("multinomial", ngrams=1, tokenizer=Tokenizer(pattern)),
            peers.counted(token_pattern=pattern),
        ),
        "character 2- to 4-grams": (
            TextClassifier("multinomial", tokenizer=Tokenizer(char_ngrams=(2, 4))),
            peers.counted(analyzer="char", ngram_range=(2, 4)),
        ),
        "Vectorizer": (Vectorizer(), CountVectorizer()),
        "Vectorizer, TF-IDF bigrams": (
            Vectorizer(2, tfidf=True),
            TfidfVectorizer(ngram_range=(1, 2)),
        ),
    }
    for name, (ours, theirs) in contests.items():
        races = _races(ours, theirs, train, test)
        yield [name, *map(_cell, races), met(all(ours <= theirs for ours, theirs in races))]


def _operation_rows(texts: list[str], labels: list[str], folder: Path) -> Iterator[list[object]]:
    def row(name: str, ours: float, baseline: str, theirs: float) -> list[object]:
        return [name, _cell((ours, theirs)), baseline, met(ours <= theirs)]

    model, peer = TextClassifier(), peers.counted(ngrams=2, binary=True)
    refit = best(peer.fit, texts, labels)
    model.fit(texts, labels)
    pickled = folder / "peer.pickle"
    yield row(
        "save",
        best(model.save, folder / "m.nb"),
        "pickling the pipeline",
        best(peers.save, peer, pickled),
    )
    unpickle = best(lambda: pickle.loads(pickled.read_bytes()))
    yield row("load", best(textnb.load, folder / "m.nb"), "unpickling it", unpickle)
    explain = best(lambda: [model.explain(text) for text in texts[:100]])
    yield row(
        "explain 100 texts",
        explain,
        "its predict_proba on each",
        best(lambda: [peer.predict_proba([t]) for t in texts[:100]]),
    )
    half = len(texts) // 2
    yield row(
        "forget half",
        seconds(model.forget, texts[half:], labels[half:]),
        "fitting it on the rest",
        best(peer.fit, texts[:half], labels[:half]),
    )
    other = TextClassifier().fit(texts[half:], labels[half:])
    yield row("merge two halves", seconds(model.merge, other), "fitting it on both", refit)
    folds = best(model_selection.cross_val_predict, peer, texts, labels)
    yield row(
        "cross_validate",
        best(textnb.cross_validate, TextClassifier(), texts, labels),
        "its cross_val_predict",
        folds,
    )
    tags = [[label, f"tag{len(text) % 20}"] for text, label in zip(texts, labels, strict=True)]
    peer = peers.counted(OneVsRestClassifier(naive_bayes.MultinomialNB()), 2, binary=True)
    table = MultiLabelBinarizer().fit_transform(tags)
    yield row(
        "fit 25 tags", best(model.fit, texts, tags), "one-vs-rest NB", best(peer.fit, texts, table)
    )
    yield row("predict 25 tags", best(model.predict, texts), "the same", best(peer.predict, texts))


def _microseconds(classify: Any, texts: list[Any]) -> float:
    return best(lambda: [classify(text) for text in texts]) / len(texts) * 1e6


def _latencies(data: Path, name: str) -> tuple[float, float, float]:
    (texts, labels), short = corpus(data, name), corpus(data, "sms_spam", "test")[0]
    fasttext = peers.FastText().fit(peers.FastText.prepared(texts), labels)
    return (
        _microseconds(TextClassifier().fit(texts, labels).classify, short),
        _microseconds(peers.counted().fit(texts, labels).predict, [[text] for text in short]),
        _microseconds(fasttext.predict, [[text] for text in fasttext.prepared(short)]),
    )


def run(data: Path) -> None:
    times: dict[str, list[float]] = {}
    print_table(
        "Generated text: seconds (times faster than scikit-learn NB on binary bigrams)",
        ["input", "multinomial fit", "predict", "default fit", "predict", "never slower"],
        _input_rows(times),
    )
    train, (test, _) = (documents(10_000, 60, classes=5, seed=seed) for seed in (2, 3))
    print_table(
        "Options, on 10,000 generated texts: seconds (times faster than the same in scikit-learn)",
        ["option", "fit", "predict or transform", "never slower"],
        _option_rows(train, test),
    )
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "The default model of those texts: seconds (times faster than the baseline)",
            ["operation", "textnb", "baseline: scikit-learn NB, binary bigrams", "never slower"],
            _operation_rows(*train, Path(folder)),
        )
    latencies = {name: _latencies(data, name) for name in ("sms_spam", "ag_news", "imdb")}
    print_table(
        "Microseconds to classify one text message",
        ["trained on", "textnb", "scikit-learn NB, unigrams", "fastText, tuned"],
        ([name, *(f"{figure:.0f}" for figure in figures)] for name, figures in latencies.items()),
    )
    pairs = zip(times["1,000,000 tweets"], times["100,000 tweets"], strict=True)
    print_targets(
        [
            (
                "ten times the tweets: most times the time",
                max(a / b for a, b in pairs),
                "at most",
                12,
            ),
            *(
                (f"classify, times faster than scikit-learn: {name}", theirs / ours, "at least", 4)
                for name, (ours, theirs, _) in latencies.items()
            ),
            ("classify, most µs", max(ours for ours, *_ in latencies.values()), "at most", 45),
        ]
    )
