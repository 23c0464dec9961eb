"""The files that commands write: checks made before any work is done, locks, and saving."""

import os
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from textnb.cli.console import UsageError, prepare_to_commit
from textnb.io import modelfile
from textnb.io.atomic import check_writable, descriptor_of, locked

if TYPE_CHECKING:
    from textnb.core.classifier import Classifier

_STANDARD_OUTPUT = 1


def _identity(path: str, standard: TextIO) -> tuple[int, int] | None:
    """Tell a regular file from every other, under whatever name or link it is reached."""
    try:
        status = os.fstat(standard.fileno()) if path == "-" else os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _check_not_input(output: str, inputs: Sequence[str]) -> None:
    if identity := _identity(output, sys.stdout):
        folders = Path(os.path.realpath(output)).parents
        # A model may be kept in the folder that it learns, and a redirected file is not replaced.
        exposed = output != "-" and descriptor_of(output) is None and not modelfile.is_model(output)
        for path in inputs:
            inside = exposed and Path(os.path.realpath(path)) in folders
            if inside or identity == _identity(path, sys.stdin):
                name = "standard output" if output == "-" else output
                raise UsageError(f"{name} is also an input, and would be lost; write elsewhere")


def check_output(output: str, inputs: Sequence[str]) -> None:
    """Refuse a path for answers or a report that cannot be written, or is an input or a model."""
    _check_not_input(output, inputs)
    if output != "-":
        try:
            modelfile.check_results_target(output)
        except FileExistsError as error:
            raise UsageError(str(error)) from error
        check_writable(output)


def check_model_output(output: str, data: Sequence[str] = ()) -> None:
    """Refuse a path for a model that cannot be written, or holds anything but a model."""
    if output == "-" or descriptor_of(output) == _STANDARD_OUTPUT:
        raise UsageError("a model cannot go to standard output; give -o a file name")
    _check_not_input(output, data)
    try:
        modelfile.check_model_target(output)
    except FileExistsError as error:
        raise UsageError(str(error)) from error
    check_writable(output)


def check_model_update(path: str) -> None:
    """Refuse a model that cannot be changed in place, before a lock is left beside it."""
    if not modelfile.is_model(path):
        os.stat(path)
        raise ValueError(f"{path} is not a textnb model; name the model first, and then the data")
    check_writable(path)


def turn_at(model: str) -> AbstractContextManager[None]:
    """Wait for other commands that are changing this model, if it exists."""
    return locked(model) if os.path.isfile(model) else nullcontext()


@contextmanager
def saving(model: "Classifier", path: str) -> Iterator[int]:
    """Save a model once the block, which is given the file's size, has printed the result.

    If the result cannot be printed, the command fails with the old model in place, so that it is
    safe to run again.
    """
    with modelfile.replacing_model(path, prepare_to_commit) as stream:
        modelfile.dump(stream, model.stored())
        stream.flush()
        yield os.fstat(stream.fileno()).st_size
