"""The two held-out figures and the probabilities, where texts repeat by nature or by accident."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import textnb
from benchmarks.measuring import corpus, print_table

_LEARNABLE = 2000  # the texts after these are never learned
_Case = tuple[str, list[str], list[str], list[int]]


def _payees(count: int) -> tuple[list[str], list[str]]:
    """Make names of three words. Half have a word that tells their class."""
    random = np.random.default_rng(0)
    labels, texts = random.integers(8, size=count).tolist(), []
    for number, label in enumerate(labels):
        name = f"name{number}" if random.random() < 0.6 else f"surname{random.integers(60)}"
        telling, vague = f"trade{label}x{random.integers(4)}", f"shop{random.integers(15)}"
        texts.append(f"{name} {random.choice([telling, vague])} town{random.integers(12)}")
    return texts, list(map(str, labels))


def _cases(data: Path) -> Iterator[_Case]:
    payees, shares = _payees(2 * _LEARNABLE), 1 / np.arange(1, _LEARNABLE + 1)
    for times in (1, 2, 3, 10, 100):
        yield f"300 generated payees × {times}", *payees, list(range(300)) * times
    drawn = np.random.default_rng(1).choice(_LEARNABLE, 3000, p=shares / shares.sum())
    yield "3,000 payments to them, by Zipf's law", *payees, drawn.tolist()
    for name in ("trec", "mr"):
        for times in (1, 2, 10):
            yield f"2,000 of {name} × {times}", *corpus(data, name), list(range(_LEARNABLE)) * times


def _row(name: str, texts: list[str], labels: list[str], rows: list[int]) -> list[str]:
    learned = [texts[row] for row in rows], [labels[row] for row in rows]
    model, new = textnb.TextClassifier().fit(*learned), slice(_LEARNABLE, 2 * _LEARNABLE)
    figures = [model.accuracy_with_repeats_, model.held_out_accuracy_]
    for X, y in (learned, (texts[new], labels[new])):
        _, chances, unsure = zip(*model.classify_many(X), strict=True)
        figures += [model.score(X, y), np.mean(chances), np.mean(unsure)]
    return [name, *("" if share is None else f"{100 * share:.1f}" for share in figures)]


def run(data: Path) -> None:
    measures = ("accuracy", "probability", "unsure")
    measured = [f"{kind}: {what}" for kind in ("known", "new") for what in measures]
    header = ["learned", "held out: like these", "held out: never seen", *measured]
    print_table("In %; probabilities are means", header, (_row(*case) for case in _cases(data)))
