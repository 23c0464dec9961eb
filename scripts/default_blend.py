#!/usr/bin/env python
"""Derive the text recipes' default coefficients and spreads, and write them to recipes.json.

    python scripts/default_blend.py --data DIR

It reads only training files. Each corpus gives several tasks: models of a few sizes, with even and
skewed classes, each scored on other texts of the same file. The defaults minimise the tasks' log
loss together, with no offsets. Tags are learned from reuters, and from other corpora's texts
joined in pairs.

How far evidence saturates is reckoned from the present defaults, so after a change to a recipe, run
it until they settle: about three times.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from benchmarks.measuring import TEXT_SETS, corpus

import textnb
from textnb.blend.fit import HeldOut, Point, bounded_step, derivatives
from textnb.blend.holdout import candidates, with_offsets
from textnb.blend.term_scores import held_out_parts
from textnb.blend.weightings import RECIPES_FILE, Recipe
from textnb.core.targets import Targets
from textnb.text.learning import text_source

Labelled = tuple[list[str], list[Any]]

SIZES = 12, 12, 40, 40, 40, 200, 200, 1000, None
DISTANT_SHARE = 0.7
SKEWED_SIZES = 200, 1000, None
VALIDATION_TEXTS, SMALL_VALIDATION_TEXTS = 3000, 1000
JOINED_FOR_TAGS = "ag_news", "banking77", "thucnews", "20news"
# The largest model of a corpus counts for this many smaller ones, and real tags for this many.
LARGEST_WEIGHT, REAL_TAGS_WEIGHT = 2, 3
# Draws each corner's coefficients toward the corners' mean, in units of the parts' variance.
CORNER_L2 = 0.01
# Each part keeps this share of its spread, for data unlike any of these tasks.
LEAST_SHARE = 0.1
# A part's spread moves a typical score by this much. A correction's is fixed, since it is near
# zero wherever classes are of a size.
SCORE_SPREAD, CORRECTION_SPREAD = {"classes": 0.25, "tags": 1.0}, 0.15


class Task(NamedTuple):
    held: HeldOut
    corners: np.ndarray
    classes: int
    weight: float


def task(recipe: Recipe, train: Labelled, valid: Labelled, weight: float) -> Task:
    model = textnb.TextClassifier().partial_fit(*train)._fitted()
    source, tally, known = text_source(model), model.tally, set(model.tally.classes)
    if tally.multilabel:
        pairs = [(text, list(known.intersection(tags))) for text, tags in zip(*valid, strict=True)]
    else:
        pairs = [(text, label) for text, label in zip(*valid, strict=True) if label in known]
    texts, labels = map(list, zip(*pairs, strict=True))
    targets = Targets.of_labels_or_tags(labels).among(tally.classes)
    rows, totals = source.documents(source.finder.scan(texts)).terms, source.table.totals
    # These texts were not learned, so they weigh nothing in what is held out.
    unlearned = targets._replace(weights=np.zeros(len(texts)))
    parts = held_out_parts(
        recipe, source.table, source.vocabulary.groups, rows, unlearned, unlearned.weights, 1
    ).scores
    most_labels, rough = int(targets.rows().lengths.max()), recipe.parts(totals, 1).default
    parts, _, truth, prior, _ = candidates(
        tally, parts, targets.indicators(), model.prior_scores, rough, most_labels
    )
    weights, covariates = np.full(len(texts), 1 / len(texts)), np.zeros((len(texts), 1))
    held = HeldOut(
        np.ascontiguousarray(parts),
        with_offsets(tally)[:1],
        prior,
        truth,
        weights,
        covariates,
        tally.multilabel,
    )
    return Task(held, recipe.corners(totals, 1), len(tally.classes), weight)


def skewed(labelled: Labelled) -> Labelled:
    """Thin the classes, so that the smallest keeps a twentieth of its texts."""
    random, classes = np.random.default_rng(0), sorted(set(labelled[1]))
    shares = dict(
        zip(random.permutation(classes), np.geomspace(1, 0.05, len(classes)), strict=True)
    )
    kept = [pair for pair in zip(*labelled, strict=True) if random.random() < shares[pair[1]]]
    return [text for text, _ in kept], [label for _, label in kept]


def distant(train: Labelled, valid: Labelled) -> Labelled:
    """Drop the training texts that share the most rare words with the others.

    New texts are seldom about the very same films, threads and events as a random split's are.
    """
    size = len(train[0])
    rare = textnb.Vectorizer(min_df=2, max_df=max(size // 400, 3), binary=True, tfidf=True)
    matrix = rare.fit_transform(train[0] + valid[0])
    nearest = (matrix[:size] @ matrix[size:].T).max(axis=1).toarray().ravel()
    kept = np.sort(nearest.argsort(kind="stable")[: int(DISTANT_SHARE * size)])
    return [train[0][row] for row in kept], [train[1][row] for row in kept]


def joined(labelled: Labelled) -> Labelled:
    """Return texts with one or two tags, made from texts with one label."""
    lengths = np.random.default_rng(0).choice([1, 1, 2], len(labelled[0]))
    spans = [slice(end - n, end) for n, end in zip(lengths, lengths.cumsum(), strict=True)]
    spans = [span for span in spans if span.stop <= len(labelled[0])]
    return [" ".join(labelled[0][s]) for s in spans], [sorted({*labelled[1][s]}) for s in spans]


def tasks(recipe: Recipe, labelled: Labelled, sizes: tuple, weight: float = 1) -> Iterator[Task]:
    start = held = min(len(labelled[0]) // 4, VALIDATION_TEXTS)
    for size in sizes:
        rows = slice(start, start + size) if size else slice(held, None)
        valid = slice(min(held, SMALL_VALIDATION_TEXTS) if size else held)
        start += size or 0
        train = labelled[0][rows], labelled[1][rows]
        if len({str(label) for label in train[1]}) > 1:
            others = labelled[0][valid], labelled[1][valid]
            yield task(recipe, train, others, weight * (1 if size else LARGEST_WEIGHT))
            if not size:
                yield task(recipe, distant(train, others), others, weight * LARGEST_WEIGHT)


def fitted(recipe: Recipe, all_tasks: list[Task], spread: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (parts, corners) defaults, by Newton's method, and the parts' spreads."""
    scales = np.median([_deviations(one.held) for one in all_tasks], axis=0)
    spreads = np.where(recipe.corrections, CORRECTION_SPREAD, spread / np.maximum(scales, 1e-9))
    defaults = np.array([part.default for part in recipe.weightings])
    corners = defaults.shape[1]
    penalty = np.kron(
        np.diag(CORNER_L2 * scales**2 + 1e-7),
        np.eye(corners) - 1 / corners + 1e-2 * np.eye(corners),
    )
    floor = np.where(recipe.corrections, -np.inf, LEAST_SHARE * spreads).repeat(corners)

    def losses(vector: np.ndarray) -> list[tuple[float, np.ndarray]]:
        table = vector.reshape(defaults.shape)
        return [t.held.loss(Point(table @ t.corners, np.zeros((t.classes, 1)))) for t in all_tasks]

    def objective(vector: np.ndarray) -> float:
        # The root keeps the hardest tasks from deciding alone.
        roots = sum(
            t.weight * loss**0.5 for t, (loss, _) in zip(all_tasks, losses(vector), strict=True)
        )
        return roots + vector @ penalty @ vector / 2

    vector, size = np.maximum(defaults.ravel(), floor), len(defaults)
    for _ in range(30):
        gradient, curvature = penalty @ vector, penalty.copy()
        for one, (loss, probabilities) in zip(all_tasks, losses(vector), strict=True):
            slope, bend = derivatives(one.held, probabilities)
            factor = one.weight / (2 * loss**0.5)
            gradient += factor * np.kron(slope[:size], one.corners)
            curvature += factor * np.kron(bend[:size, :size], np.outer(one.corners, one.corners))
        step, before = bounded_step(gradient, curvature, floor - vector), objective(vector)
        if -gradient @ step < 1e-4:
            break
        while objective(vector + step) > before:
            step /= 2
        vector = vector + step
    return vector.reshape(defaults.shape), spreads


def _deviations(held: HeldOut) -> np.ndarray:
    """Return how far each part typically sets a true class apart from the others."""
    parts = held.parts if held.multilabel else held.parts - held.parts.mean(axis=1, keepdims=True)
    return np.sqrt((parts[held.truth] ** 2).mean(axis=0))


def all_tasks_for(name: str, recipe: Recipe, data: Path) -> Iterator[Task]:
    if name == "tags":
        yield from tasks(recipe, corpus(data, "reuters"), SIZES, REAL_TAGS_WEIGHT)
        for set_name in JOINED_FOR_TAGS:
            yield from tasks(recipe, joined(corpus(data, set_name)), SIZES)
        return
    for set_name in TEXT_SETS:
        labelled = corpus(data, set_name)
        yield from tasks(recipe, labelled, SIZES)
        yield from tasks(recipe, skewed(labelled), SKEWED_SIZES, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of corpora")
    data = parser.parse_args().data
    recipes = json.loads(RECIPES_FILE.read_bytes())
    for name, spread in SCORE_SPREAD.items():
        recipe = Recipe.of(recipes[name])
        defaults, spreads = fitted(recipe, list(all_tasks_for(name, recipe, data)), spread)
        weightings = [
            replace(part, default=(row.round(2) + 0.0).tolist(), spread=float(f"{own:.2g}"))
            for part, row, own in zip(recipe.weightings, defaults, spreads, strict=True)
        ]
        recipes[name] = replace(recipe, weightings=weightings).stored().header
    # One weighting a line.
    text = json.dumps(recipes).replace('{"group"', '\n  {"group"').replace("}], ", "}\n ],\n ")
    RECIPES_FILE.write_text(text.replace("}}, ", "}},\n ").replace(", \n", ",\n") + "\n")


if __name__ == "__main__":
    main()
