"""Clocks, memory, fresh processes and tables."""

import multiprocessing
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import textnb

TEXT_SETS = "sms_spam mr subj trec waimai_10k thucnews ag_news banking77 imdb 20news".split()  # noqa: SIM905
CHINESE = ("waimai_10k", "thucnews")
# Installing compiles a package, so commands are timed with their bytecode cached.
AS_INSTALLED = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
TEXTNB = [sys.executable, "-m", "textnb"]


def corpus(data: Path, name: str, part: str = "train") -> tuple[list[str], list[Any]]:
    return textnb.read(data / name / f"{part}.jsonl.gz").texts_and_labels()


def seconds(step: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    step(*arguments)
    return time.perf_counter() - start


def best(step: Callable[..., object], *arguments: object, budget: float = 2.0) -> float:
    """Return the fastest of the runs that start within the budget, five at most."""
    times = [seconds(step, *arguments)]
    while len(times) < 5 and sum(times) < budget:
        times.append(seconds(step, *arguments))
    return min(times)


def command(*words: object, stdin: bytes = b"") -> bytes:
    line = list(map(str, words))
    return subprocess.run(
        line, input=stdin, env=AS_INSTALLED, check=True, capture_output=True
    ).stdout


def in_fresh_process(step: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(step, *arguments).result()


def resident_megabytes(field: str = "VmHWM") -> float:
    """Return this process's peak memory, or with "VmRSS" its present memory."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) * 1024 / 1e6


def with_memory(step: Callable[..., object], *arguments: object) -> tuple[float, float]:
    """Return the seconds that a step takes, and the megabytes that it adds at its peak."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = resident_megabytes("VmRSS")
    return seconds(step, *arguments), resident_megabytes() - before


def met(condition: object) -> str:
    return "yes" if condition else "NO"


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{title}\n")
    print("|", " | ".join(header), "|\n" + "| --- " * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def print_targets(rows: Iterable[tuple[str, float, str, float]]) -> None:
    """Print (what, measured, "at least" or "at most", target) rows, with whether each is met."""
    print_table(
        "Targets",
        ["what", "measured", "target", "met"],
        (
            [
                what,
                f"{value:,.4g}",
                f"{side} {goal:g}",
                met(value >= goal if side == "at least" else value <= goal),
            ]
            for what, value, side, goal in rows
        ),
    )
