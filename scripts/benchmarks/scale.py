"""Training on a gigabyte: time and memory on one machine, and Dask workers."""

import csv
import io
import pickle
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from dask.distributed import LocalCluster

import textnb
from benchmarks.measuring import (
    TEXTNB,
    command,
    corpus,
    in_fresh_process,
    print_table,
    print_targets,
    resident_megabytes,
    seconds,
)
from textnb.cli import main


def _write(path: Path, data: Path, megabytes: int, new_words: int = 0) -> Path:
    """Repeat the imdb training set to that size, adding words never seen before to each review."""
    random, reviews = np.random.default_rng(0), list(zip(*corpus(data, "imdb"), strict=True))
    with path.open("w", encoding="utf-8", newline="") as file:
        writer, size = csv.writer(file), 0
        writer.writerow(["text", "label"])
        while size < megabytes * 1e6:
            for text, label in reviews:
                if size < megabytes * 1e6:
                    size += writer.writerow(
                        [f"{text} {random.bytes(5 * new_words).hex(' ', 5)}", label]
                    )
    return path


def _train(source: Path, model: Path, *options: object) -> tuple[float, float]:
    arguments = ["train", "--quiet", *map(str, (source, "-o", model, *options))]
    start = time.perf_counter()
    with redirect_stdout(io.StringIO()):
        if main(arguments):
            raise RuntimeError("textnb train failed")
    return time.perf_counter() - start, resident_megabytes()


def _on_workers(count: int, files: list[Path], model: Path) -> float:
    # A worker stands for a machine with one core, so it gets one thread.
    with LocalCluster(
        n_workers=count,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        env={"TEXTNB_THREADS": "1"},
        silence_logs=50,
    ) as cluster:
        return seconds(
            command, *TEXTNB, "train", *files, "-o", model, "--scheduler", cluster.scheduler_address
        )


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, source = folder / "m.nb", folder / "reviews.csv"
        small = in_fresh_process(_train, _write(source, data, 100), model)
        shard = textnb.load(model)
        large = in_fresh_process(_train, _write(source, data, 1000), model)
        capped = in_fresh_process(
            _train, _write(source, data, 1000, 20), model, "--max-terms", 2_000_000
        )
        print_table(
            "`textnb train` on the imdb training set, repeated",
            ["input", "seconds", "peak MB"],
            (
                [title, f"{taken:.1f}", f"{memory:.0f}"]
                for title, (taken, memory) in (
                    ("100 MB", small),
                    ("1 GB", large),
                    ("1 GB, 20 new words in each review, `--max-terms 2000000`", capped),
                )
            ),
        )
        source.unlink()
        files = [_write(folder / f"part{number}.csv", data, 250) for number in range(4)]
        one, two = (_on_workers(count, files, model) for count in (1, 2))
    merge = seconds(lambda: shard.merge(pickle.loads(pickle.dumps(shard))))
    print_table(
        "Seconds on Dask for 1 GB in four files",
        [
            "one worker",
            "two workers",
            f"pickling, unpickling and merging a shard of {shard.n_terms_:,} terms",
        ],
        [[f"{one:.1f}", f"{two:.1f}", f"{merge:.2f}"]],
    )
    print_targets(
        [
            ("1 GB against 100 MB: time", large[0] / small[0], "at most", 12),
            ("1 GB against 100 MB: memory", large[1] / small[1], "at most", 1.3),
            ("growing vocabulary: peak MB", capped[1], "at most", 1000),
            ("one worker's speed against the local command's", large[0] / one, "at least", 0.6),
            ("two workers against one", one / two, "at least", 1.5),
        ]
    )
