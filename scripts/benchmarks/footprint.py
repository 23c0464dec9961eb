"""The commands' peak memory, and how soon a saved model answers, on long and on short texts."""

import csv
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

import textnb
from benchmarks import peers, synthetic
from benchmarks.measuring import best, command, corpus, print_table, print_targets

Labelled = tuple[list[str], list[str]]
Target = tuple[str, float, str, float]

# A child's ru_maxrss would start at this process's peak, so the command reports its own.
_WITH_PEAK = (
    "import sys; from textnb.cli import main; status = main(); "
    "print(open('/proc/self/status').read().partition('VmHWM:')[2].split()[0]); sys.exit(status)"
)
_HANGUL = "385,000 short Hangul texts"
# Megabytes for train, predict and learn.
_PEAKS = {"imdb": (300, 100, 160), _HANGUL: (450, 200, 450)}
_LONG, _SHORT, _WITH_LOAD = 5, 4, 2  # times faster than fastText


def _corpora(data: Path) -> Iterator[tuple[str, Labelled, list[str], float]]:
    for name in "imdb", "20news":
        yield name, corpus(data, name), corpus(data, name, "test")[0], _LONG
    train, (test, _) = (synthetic.documents(100_000, 15, seed=seed) for seed in (0, 1))
    yield "100,000 tweets", train, test, _SHORT
    yield _HANGUL, synthetic.short_reviews(385_000), synthetic.short_reviews(100_000, 1)[0], _SHORT


def _written(path: Path, rows: list) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def _run(runs: int, *words: object) -> tuple[float, float]:
    """Return a command's least seconds and greatest peak MB."""
    times, peaks = [], []
    for _ in range(runs):
        start = time.perf_counter()
        printed = command(sys.executable, "-c", _WITH_PEAK, *words)
        times.append(time.perf_counter() - start)
        peaks.append(int(printed.split()[-1]) * 1024 / 1e6)
    return min(times), max(peaks)


def _timed(step: Callable[[], object]) -> tuple[float, float]:
    """Return the best seconds, and the cores that were in use on average."""
    wall, processor = time.perf_counter(), time.process_time()
    seconds = best(step, budget=4)
    return seconds, (time.process_time() - processor) / (time.perf_counter() - wall)


def _commands(
    name: str, rows: list, new: Sequence, model: Path, *options: str
) -> tuple[list, list[Target]]:
    everything = _written(model.with_name("train.csv"), rows)
    one = _written(model.with_name("one.csv"), [rows[0], new])
    runs = {
        "train": _run(2, "train", everything, "-o", model, *options),
        "predict": _run(5, "predict", model, one),
        "learn": _run(5, "learn", model, one),
    }
    sizes = (f"{path.stat().st_size / 1e6:.0f}" for path in (everything, model))
    row = [name, *sizes, *(f"{seconds:.2f} s, {peak:.0f} MB" for seconds, peak in runs.values())]
    targets = [
        (f"{verb}, peak MB: {name}", peak, "at most", most)
        for (verb, (_, peak)), most in zip(runs.items(), _PEAKS.get(name, ()), strict=False)
    ]
    if name == "imdb":
        ratio = runs["learn"][0] / runs["predict"][0]
        targets.append(("learn, times as long as predict: imdb", ratio, "at most", 1.5))
    return row, targets


def _batches(
    name: str, train: Labelled, test: list[str], model: Path, goal: float
) -> tuple[list, list[Target]]:
    fasttext = peers.FastText().fit(peers.FastText.prepared(train[0]), train[1])
    theirs = _timed(partial(fasttext.predict, fasttext.prepared(test)))
    cold = _timed(lambda: textnb.load(model).predict(test))
    (loaded := textnb.load(model)).predict(test)
    warm = _timed(partial(loaded.predict, test))
    with patch.dict(os.environ, TEXTNB_THREADS="1"):
        alone = _timed(partial(loaded.predict, test))
    cells = (f"{seconds:.2f} ({cores:.1f})" for seconds, cores in (warm, alone, cold, theirs))
    return [name, f"{len(test):,}", *cells], [
        (f"predict, times faster than fastText: {name}", theirs[0] / warm[0], "at least", goal),
        (f"the same with load: {name}", theirs[0] / cold[0], "at least", _WITH_LOAD),
    ]


def run(data: Path) -> None:
    commands, batches = [], []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.nb")
        for name, train, test, goal in _corpora(data):
            rows = [("text", "label"), *zip(*train, strict=True)]
            commands.append(_commands(name, rows, (test[0], train[1][0]), model))
            batches.append(_batches(name, train, test, model, goal))
        *rows, new = synthetic.sales(80_001, 2000)
        commands.append(_commands("80,000 rows of 2,000 classes", rows, new, model, "--table"))
    print_table(
        "Commands in a fresh process: seconds and peak memory",
        ["corpus", "CSV, MB", "model, MB", "train", "predict one record", "learn one record"],
        (row for row, _ in commands),
    )
    print_table(
        "Seconds to label a batch (cores in use)",
        ["corpus", "texts", "textnb", "on one thread", "with `load`", "fastText, without its load"],
        (row for row, _ in batches),
    )
    print_targets(target for _, targets in commands + batches for target in targets)
