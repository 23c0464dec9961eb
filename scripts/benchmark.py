#!/usr/bin/env python
"""Measure textnb beside its peers, and print Markdown tables. Needs Linux and a quiet machine.

    pip install ".[benchmark]"
    python scripts/benchmark.py --data DIR [SECTION...]

corpora/README.md says what DIR holds.
"""

import argparse
import os
import platform
from importlib import import_module, metadata
from pathlib import Path
from unittest.mock import patch

SECTIONS = {
    "textbook": "Textbook models from raw text",
    "accuracy": "The default model",
    "footprint": "Memory, and opening a model",
    "growth": "Learning, merging and pruning",
    "unlabelled": "Few labels, with unlabelled text",
    "repeats": "Texts that repeat",
    "features": "Every feature, on other inputs",
    "deciding": "Thresholds, out of scope, and relabelling",
    "commands": "The command line",
    "scale": "A gigabyte, and Dask",
    "tables": "Tables and arrays",
    "mail": "Mail",
    "encoder": "A pretrained encoder",
    "fine_tuning": "SetFit, which fine-tunes the encoder",
}
# These need PyTorch, and most of an hour.
ON_REQUEST = ("encoder", "fine_tuning")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, help="the folder of corpora")
    parser.add_argument(
        "--chart", type=Path, help="draw accuracy against training time in this file"
    )
    parser.add_argument(
        "sections",
        nargs="*",
        help=f"any of {', '.join(SECTIONS)}; by default all but {' and '.join(ON_REQUEST)}",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)!r}; choose from {', '.join(SECTIONS)}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder; see corpora/README.md")

    packages = ", ".join(f"{p} {metadata.version(p)}" for p in ("numpy", "scipy", "scikit-learn"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {packages}")
    for name in arguments.sections or [name for name in SECTIONS if name not in ON_REQUEST]:
        print(f"\n## {SECTIONS[name]}", flush=True)
        options = {"chart": arguments.chart} if name == "accuracy" else {}
        # A Dask cluster leaves its workers' settings in the environment, to slow later sections.
        with patch.dict(os.environ):
            import_module(f"benchmarks.{name}").run(arguments.data.resolve(), **options)


if __name__ == "__main__":
    main()
