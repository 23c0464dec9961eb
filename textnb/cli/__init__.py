"""The `textnb` command. A command's module is imported only when that command runs."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module

from textnb.cli import console
from textnb.cli.console import Exit

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    # NumPy's linear algebra has little to do here, and starting its threads delays every command.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if arguments[:1] == ["mail"]:
        # Mail delivery has exit statuses of its own, and must pass a message on whatever happens.
        return int(import_module("textnb.cli.mail").main(arguments[1:]))
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller, as with `2>&-`.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace"
        )
    # Unwinding, rather than dying on the spot, removes a half-written draft.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status = _run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        _abandon_output()
        return Exit.CLOSED_PIPE
    except KeyboardInterrupt:
        return Exit.INTERRUPTED
    except (ValueError, OSError, ImportError, MemoryError) as error:
        console.complain(error)
        try:
            sys.stdout.flush()
        except OSError:
            _abandon_output()
        return Exit.USAGE if isinstance(error, console.UsageError) else Exit.FAILED
    finally:
        signal.signal(signal.SIGTERM, before)
    return status


def _run(arguments: list[str]) -> int:
    from textnb.cli.parser import COMMANDS, parse

    try:
        args = parse(arguments)
    except SystemExit as stop:  # argparse has printed the help, the version or a mistake.
        return int(stop.code or 0)
    if args.quiet:
        os.environ["TQDM_DISABLE"] = "1"  # The library draws progress bars too.
    # Records are millions of small containers with no cycles, not worth searching so often.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    module = import_module(f"textnb.cli.{COMMANDS[args.command].module}")
    return int(getattr(module, f"run_{args.command}")(args) or Exit.DONE)


def _abandon_output() -> None:
    # Python flushes standard output again as it exits, and would report the same fault.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
