"""The default model beside a linear SVM, fastText and scikit-learn's Naive Bayes."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import textnb
from benchmarks import peers
from benchmarks.measuring import (
    CHINESE,
    TEXT_SETS,
    best,
    corpus,
    in_fresh_process,
    print_table,
    print_targets,
    seconds,
    with_memory,
)

OURS, SVM, FASTTEXT, PLAIN = "textnb", "TF-IDF + LinearSVC", "fastText, tuned", "scikit-learn NB"
TOOLS = OURS, SVM, FASTTEXT, PLAIN


class Result(NamedTuple):
    accuracy: float
    fit: float
    predict: float
    memory: float
    file: float
    calibration: float
    unsure: float


def _model(tool: str, name: str) -> Any:
    chinese = name in CHINESE
    return {
        OURS: textnb.TextClassifier(),
        SVM: peers.linear_svm(chinese),
        FASTTEXT: peers.FastText(),
        PLAIN: peers.counted(chinese=chinese),
    }[tool]


def _measure(data: Path, tool: str, name: str) -> Result:
    (train, labels), (test, truth) = corpus(data, name), corpus(data, name, "test")
    model = _model(tool, name)
    if tool == FASTTEXT:
        train, test = model.prepared(train), model.prepared(test)
    fit, memory = with_memory(model.fit, train, labels)
    if fit < 2:
        fit = min(fit, best(model.fit, train, labels))
    start = time.perf_counter()
    predicted = model.predict(test)
    predict = time.perf_counter() - start
    accuracy = 100 * np.mean(np.asarray(predicted) == np.asarray(truth))
    calibration = unsure = np.nan
    if tool == OURS:
        calibration = textnb.evaluate(model, test, truth).calibration_error
        unsure = 100 * np.mean([verdict.unsure for verdict in model.classify_many(test)])
    return Result(accuracy, fit, predict, memory, peers.file_megabytes(model), calibration, unsure)


def run(data: Path, chart: Path | None = None) -> None:
    results = {
        tool: {name: in_fresh_process(_measure, data, tool, name) for name in TEXT_SETS}
        for tool in TOOLS
    }

    def row(title: str, tool: str, field: str, style: str) -> list[str]:
        figures = [getattr(result, field) for result in results[tool].values()]
        return [title, *(format(figure, style) for figure in (*figures, mean(figures)))]

    for title, field, style in (
        ("Accuracy % on the test sets", "accuracy", ".1f"),
        ("Seconds to fit", "fit", ".2f"),
        ("Seconds to predict the test set, first call", "predict", ".3f"),
        ("Peak MB added by fitting", "memory", ".0f"),
        ("Model file, MB", "file", ".1f"),
    ):
        rows = [row(tool, tool, field, style) for tool in TOOLS]
        if field == "accuracy":
            rows.append(row("textnb's calibration error", OURS, "calibration", ".3f"))
        print_table(title, ["", *TEXT_SETS, "mean"], rows)
    if chart:
        _draw(results, chart)
    few = {size: _few_documents(data, size) for size in (40, 200, 1000)}
    print_table(
        "Mean accuracy % over the ten sets with few training documents, three samples each",
        ["documents", OURS, PLAIN],
        ([size, f"{ours:.1f}", f"{theirs:.1f}"] for size, (ours, theirs) in few.items()),
    )
    tags = _tags(data)
    print_table(
        "Tags, on reuters; both give at least one tag to each document",
        ["", "micro-F1", "macro-F1", "seconds to fit"],
        ([tool, *(f"{figure:.1f}" for figure in figures)] for tool, figures in tags.items()),
    )
    train, test = corpus(data, "nsmc"), corpus(data, "nsmc", "test")
    korean = 100 * textnb.TextClassifier().fit(*train).score(*test)
    lead = min(ours - theirs for ours, theirs in few.values())
    print_targets(
        [
            *_targets(results),
            ("few documents: least lead over scikit-learn NB", lead, "at least", 0),
            ("reuters micro-F1", tags[OURS][0], "at least", 86.5),
            ("reuters macro-F1", tags[OURS][1], "at least", 52),
            ("nsmc, in Korean", korean, "at least", 86.5),
            *_transfer(data),
        ]
    )


def _targets(results: dict[str, dict[str, Result]]) -> Iterator[tuple[str, float, str, float]]:
    ours, svm, fasttext = results[OURS], results[SVM], results[FASTTEXT]
    yield "mean accuracy", mean(r.accuracy for r in ours.values()), "at least", 89.5
    gap, name = max((svm[name].accuracy - ours[name].accuracy, name) for name in TEXT_SETS)
    yield f"most points behind LinearSVC ({name})", gap, "at most", 1.2
    yield "mean calibration error", mean(r.calibration for r in ours.values()), "at most", 0.02
    share, name = max((result.unsure, name) for name, result in ours.items())
    yield f"most test texts unsure, % ({name})", share, "at most", 1
    faster = {name: svm[name].fit / ours[name].fit for name in TEXT_SETS}
    yield "fit, times faster than LinearSVC: imdb", faster.pop("imdb"), "at least", 20
    yield "the same: 20news", faster.pop("20news"), "at least", 5
    name = min(faster, key=faster.get)
    yield f"the same: least of the others ({name})", faster[name], "at least", 4
    yield (
        "20news file, share of fastText's",
        ours["20news"].file / fasttext["20news"].file,
        "at most",
        0.1,
    )


def _transfer(data: Path) -> Iterator[tuple[str, float, str, float]]:
    """The textbook multinomial model's accuracy is the target."""
    for learned, tested in ("imdb", "mr"), ("mr", "imdb"):
        train, test = corpus(data, learned), corpus(data, tested, "test")
        ours, textbook = (
            100 * textnb.TextClassifier(kind).fit(*train).score(*test)
            for kind in ("auto", "multinomial")
        )
        yield f"trained on {learned}, tested on {tested}", ours, "at least", textbook


def _few_documents(data: Path, size: int) -> tuple[float, float]:
    scores = []
    for name in TEXT_SETS:
        (texts, labels), test = corpus(data, name), [part[:2000] for part in _shuffled(data, name)]
        for start in range(0, 3 * size, size):
            sample = texts[start : start + size], labels[start : start + size]
            scores.append([_model(tool, name).fit(*sample).score(*test) for tool in (OURS, PLAIN)])
    return tuple(100 * np.mean(scores, axis=0))


def _shuffled(data: Path, name: str) -> list[list[Any]]:
    parts = corpus(data, name, "test")
    order = np.random.default_rng(0).permutation(len(parts[0]))
    return [[part[row] for row in order] for part in parts]


def _tags(data: Path) -> dict[str, tuple[float, float, float]]:
    (train, labels), (test, truth) = corpus(data, "reuters"), corpus(data, "reuters", "test")
    table = MultiLabelBinarizer().fit(labels)
    ours, svm = textnb.TextClassifier(), peers.linear_svm(model=OneVsRestClassifier(LinearSVC()))
    times = seconds(ours.fit, train, labels), seconds(svm.fit, train, table.transform(labels))
    margins = svm.decision_function(test)
    given = (
        table.transform(ours.predict(test)),
        (margins > 0) | (margins == margins.max(1)[:, None]),
    )
    return {
        tool: (
            *(100 * f1_score(table.transform(truth), tags, average=a) for a in ("micro", "macro")),
            fit,
        )
        for tool, tags, fit in zip((OURS, SVM), given, times, strict=True)
    }


def _draw(results: dict[str, dict[str, Result]], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(6.4, 3.2), layout="constrained")
    axes = figure.subplots()
    for tool, by_set in results.items():
        point = sum(r.fit for r in by_set.values()), mean(r.accuracy for r in by_set.values())
        axes.scatter(*point, s=70, color="#2563eb" if tool == OURS else "#6b7280")
        axes.annotate(tool, point, (0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="seconds to train on all ten corpora", ylabel="mean accuracy, %")
    axes.margins(0.2)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=130)
