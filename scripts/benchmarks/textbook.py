"""`model="multinomial"` against CountVectorizer + MultinomialNB with the same n-grams."""

from collections.abc import Iterator
from pathlib import Path

import textnb
from benchmarks import peers
from benchmarks.measuring import (
    CHINESE,
    best,
    corpus,
    in_fresh_process,
    met,
    print_table,
    with_memory,
)

# The speed-ups wanted for fit and for predict.
TARGETS = {
    "imdb": (10, 12),
    "20news": (10, 12),
    "mr": (5, 5),
    "ag_news": (5, 5),
    "thucnews": (5, 5),
}


def _model(ours: bool, name: str, ngrams: int) -> object:
    if ours:
        return textnb.TextClassifier("multinomial", ngrams=ngrams, binary=ngrams > 1)
    return peers.counted(ngrams=ngrams, chinese=name in CHINESE, binary=ngrams > 1)


def _measure(data: Path, ours: bool, name: str, ngrams: int) -> tuple[float, float, float]:
    train, (texts, _) = corpus(data, name), corpus(data, name, "test")
    model = _model(ours, name, ngrams)
    first, memory = with_memory(model.fit, *train)
    fit = first if first > 5 else min(first, best(model.fit, *train))
    return fit, best(model.predict, texts), memory


def _rows(data: Path) -> Iterator[list[object]]:
    for name, (fit_target, predict_target) in TARGETS.items():
        for ngrams, terms in (1, "unigram counts"), (2, "binary bigrams"):
            ours, theirs = (
                in_fresh_process(_measure, data, who, name, ngrams) for who in (True, False)
            )
            fit, predict = theirs[0] / ours[0], theirs[1] / ours[1]
            lean = (name, ngrams) != ("20news", 2) or 3 * ours[2] <= theirs[2]
            yield [
                name,
                terms,
                f"{ours[0]:.3f} / {theirs[0]:.2f}",
                f"{fit:.1f} ({fit_target})",
                f"{ours[1]:.3f} / {theirs[1]:.2f}",
                f"{predict:.1f} ({predict_target})",
                f"{ours[2]:.0f} / {theirs[2]:.0f}",
                met(fit >= fit_target and predict >= predict_target and lean),
            ]


def run(data: Path) -> None:
    print_table(
        "textnb / scikit-learn (target); on 20news bigrams, a third of the memory is a target too",
        [
            "corpus",
            "terms",
            "fit, s",
            "times faster",
            "predict, s",
            "times faster",
            "peak MB",
            "met",
        ],
        _rows(data),
    )
