"""Thresholds for a given accuracy, texts that fit no class, and joining a saved model's classes.

The rows with an encoder are left out unless the extra `encoder` is installed.
"""

import pickle
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import textnb
from benchmarks.embeddings import Cached, encoder_name
from benchmarks.measuring import TEXT_SETS, corpus, print_table, print_targets
from benchmarks.peers import linear_svm
from textnb import TextClassifier

Target = tuple[str, float, str, float]
_ACCURACIES = 0.9, 0.95, 0.98
_MOST_MISS = 2
_GIVEN_UP = 0.05


def sure_answers(model: TextClassifier, texts: list[str], labels: list[Any]) -> tuple[float, float]:
    """Return the accuracy of the sure answers, and their share, in %."""
    pairs = zip(model.classify_many(texts), labels, strict=True)
    right = [verdict.label == label for verdict, label in pairs if not verdict.unsure]
    return 100 * float(np.mean(right)), 100 * len(right) / len(labels)


def thresholds(data: Path) -> Iterator[Target]:
    rows: dict[str, list[list[str]]] = {"held-out answers": [], "half of the test file": []}
    misses = {(basis, accuracy): (0.0, "") for basis in rows for accuracy in _ACCURACIES}
    for name in TEXT_SETS:
        model, test = TextClassifier().fit(*corpus(data, name)), corpus(data, name, "test")
        order = np.random.default_rng(0).permutation(len(test[0]))
        first, second = (
            [[own[n] for n in half] for own in test] for half in np.array_split(order, 2)
        )
        for basis, given, judged in zip(rows, ([], first), (test, second), strict=True):
            rows[basis].append([name])
            for accuracy in _ACCURACIES:
                model.threshold = model.threshold_for(accuracy, *given)
                reached, answered = sure_answers(model, *judged)
                rows[basis][-1].append(f"{reached:.1f} ({answered:.0f})")
                # A model that needs no threshold cannot help being better than was asked.
                miss = 100 * accuracy - reached
                miss = abs(miss) if model.threshold else miss
                misses[basis, accuracy] = max(misses[basis, accuracy], (miss, name))
    for basis, table in rows.items():
        title = f"Accuracy of the sure answers (share answered) in %, with a threshold from {basis}"
        print_table(title, ["set", *(f"target {100 * a:g}" for a in _ACCURACIES)], table)
    for (basis, accuracy), (miss, name) in misses.items():
        yield (
            f"worst miss of {100 * accuracy:g}%, from {basis}: {name}",
            miss,
            "at most",
            _MOST_MISS,
        )


def out_of_scope(data: Path) -> Iterator[Target]:
    train, test, strays = (corpus(data, "clinc150", p) for p in ("train", "test", "out_of_scope"))

    def caught(confidence: Any) -> float:
        limit = np.quantile(confidence(test[0]), _GIVEN_UP, method="lower")
        return 100 * float(np.mean(confidence(strays[0]) < limit))

    def ours(model: TextClassifier) -> list[float]:
        return [
            caught(lambda X: np.concatenate([b.confidence for b in model.scored_blocks(X)])),
            caught(lambda X: model.predict_proba(X).max(axis=1)),
        ]

    peer = linear_svm().fit(*train)
    rows = [
        ["LinearSVC's margin", f"{caught(lambda X: peer.decision_function(X).max(axis=1)):.1f}", ""]
    ]
    models = {"textnb": (None, 70)}
    if find_spec("sentence_transformers"):
        encoder = Cached(encoder_name("clinc150"), train[0], test[0], strays[0])
        models["textnb with an encoder"] = encoder, 85
    for name, (encoder, target) in models.items():
        shares = ours(TextClassifier(encoder=encoder).fit(*train))
        rows.append([name, *(f"{share:.1f}" for share in shares)])
        yield f"out-of-scope texts caught, {name}", shares[0], "at least", target
    title = "Out-of-scope texts of clinc150 caught in %, giving up 5% of the others"
    print_table(title, ["model", "by a threshold", "by the probability alone"], rows)


def joining(data: Path, name: str) -> Iterator[list[str]]:
    (texts, labels), test = corpus(data, name), corpus(data, name, "test")
    saved, classes = pickle.dumps(TextClassifier().fit(texts, labels)), sorted(set(labels))
    changes = {
        "two classes": dict.fromkeys(classes[:2], "joined"),
        "every four": {label: str(place // 4) for place, label in enumerate(classes)},
        "half into one": dict.fromkeys(classes[::2], "joined"),
    }
    for change, mapping in changes.items():
        ours, truth = ([mapping.get(label, label) for label in own] for own in (labels, test[1]))
        models = (
            TextClassifier().fit(texts, ours),
            pickle.loads(saved).relabel(mapping),
            pickle.loads(saved).relabel(mapping).retune(texts, ours),
        )
        results = (textnb.evaluate(model, test[0], truth) for model in models)
        yield [
            name,
            change,
            *(f"{100 * r.accuracy:.1f} ({100 * r.calibration_error:.1f})" for r in results),
        ]


def run(data: Path) -> None:
    targets = [*thresholds(data), *out_of_scope(data)]
    print_table(
        "Accuracy (calibration error) in % after joining classes",
        ["set", "joined", "trained that way", "loaded and relabelled", "then retuned"],
        (row for name in ("banking77", "20news") for row in joining(data, name)),
    )
    print_targets(targets)
