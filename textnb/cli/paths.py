"""Checks on an output path, made before any work is done."""

import os
import stat
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TextIO

from textnb.cli.console import UsageError
from textnb.io.atomic import locked
from textnb.io.formats import SUFFIXES
from textnb.io.modelfile import ModelFileError, opened
from textnb.io.source import suffix_of


def _identity(path: str, standard: TextIO) -> tuple[int, int] | None:
    """Tell a regular file from every other, under whatever name or link it is reached."""
    try:
        status = os.fstat(standard.fileno()) if path == "-" else os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_model(path: str) -> bool:
    try:
        with opened(path):
            return True
    except ModelFileError:
        return False


def check_output(output: str, inputs: Sequence[str]) -> None:
    """Refuse a path that cannot be written, or that would replace one of the inputs."""
    target = Path(os.path.realpath(output))
    if identity := _identity(output, sys.stdout):
        for path in inputs:
            inside = output != "-" and Path(os.path.realpath(path)) in target.parents
            if identity == _identity(path, sys.stdin) or (inside and not _is_model(output)):
                name = "standard output" if output == "-" else output
                raise UsageError(f"{name} is also an input, and would be lost; write elsewhere")
    if output == "-":
        return
    if target.is_dir() or output.endswith(("/", os.sep)):
        raise ValueError(f"{output} is a folder; name a file to write")
    if identity or not os.path.exists(output):
        folder = os.path.dirname(output) or "."
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {output}: there is no folder {folder}; create it first")
        if not os.access(target.parent, os.W_OK):
            raise ValueError(f"cannot write {output}: no permission to write in {folder}")


def check_model_output(output: str, data: Sequence[str] = ()) -> None:
    if output == "-":
        raise UsageError("a model cannot go to standard output; give -o a file name")
    check_output(output, data)
    # As in `textnb train -o *.csv`, where the first file is taken for the output.
    is_data = suffix_of(output) in (*SUFFIXES, ".txt") and os.path.isfile(output)
    if is_data and os.path.getsize(output) and not _is_model(output):
        raise UsageError(f"{output} holds data, which the model would replace; try -o model.nb")


def turn_at(model: str) -> AbstractContextManager[None]:
    """Wait for other commands that are changing this model, if it exists."""
    return locked(model) if os.path.isfile(model) else nullcontext()
