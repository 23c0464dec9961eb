"""`--scheduler`: each file is a task for a Dask worker."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import Any

from textnb.cli.console import UsageError, note
from textnb.cli.data import examples_for, open_examples
from textnb.cli.models import DataModel, decide_as_asked, open_model
from textnb.distributed import fit_files, predict_files
from textnb.io.examples import Examples
from textnb.io.extras import require
from textnb.io.formats.members import split_archive_path
from textnb.io.writer import Writer

_CONNECT_SECONDS = 10


@contextmanager
def _connected(args: Namespace) -> Iterator[Any]:
    distributed = require("distributed", "dask", "--scheduler")
    # Dask logs a traceback for each fault that is reported below in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(args.scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"no Dask scheduler answers at {args.scheduler} ({error}); "
            "start one with `dask scheduler`, and pass the address that it prints"
        ) from error
    with client:
        if not client.nthreads():
            note(args, f"waiting for a worker; start one with `dask worker {args.scheduler}`")
        try:
            yield client
        except distributed.KilledWorker as error:
            raise ValueError(
                "workers keep dying on one task; give them more memory, or pass --max-terms"
            ) from error
        except CancelledError as error:
            raise ValueError(f"the scheduler at {args.scheduler} went away; try again") from error


def _paths(args: Namespace) -> list[str]:
    if not args.data or "-" in args.data:
        raise UsageError("workers cannot read your standard input; give --scheduler files")
    for path in args.data:
        os.stat(split_archive_path(path)[0])
    if args.label_file:
        raise UsageError("workers read each file apart; leave out --label-file or --scheduler")
    # A worker has a working folder of its own.
    return list(map(os.path.abspath, args.data))


def train_on_cluster(model: DataModel, examples: Examples, args: Namespace) -> DataModel:
    paths = _paths(args)
    with _connected(args) as client:
        return fit_files(client, model, examples, paths, partial(open_examples, args))  # type: ignore[type-var]


def predict_on_cluster(examples: Examples, out: Writer, args: Namespace) -> None:
    paths = _paths(args)
    with _connected(args) as client:
        # Unlike scattered data, a task's result is made again if its worker dies.
        model = client.submit(_open_model, os.path.abspath(args.model), args, pure=False)
        open_files = partial(examples_for, args=args)
        predict_files(client, model, examples, paths, open_files, out, args.top_k)


def _open_model(path: str, args: Namespace) -> DataModel:
    return decide_as_asked(open_model(path), args)
