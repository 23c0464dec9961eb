"""The `textnb` command. A command's module is imported only when that command runs."""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from textnb.cli import console
from textnb.cli.commands import MAIL, TEXTNB
from textnb.cli.console import MAIL_ERROR, Exit, UsageError
from textnb.cli.parser import ArgumentsError, Program, parse

# Faults of the input or the surroundings. Anything else is a bug, and keeps its traceback.
_EXPECTED = (ValueError, OSError, ImportError, MemoryError, KeyboardInterrupt)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    is_mail = arguments[:1] == ["mail"]
    # A message written to a closed stream would be lost, so for mail that stays an error.
    for name in ("stderr",) if is_mail else ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the caller, as with `2>&-`.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
    on_sigterm = signal.default_int_handler if is_mail else _exit_by_signal
    # Python leaves with status 1 on an uncaught exception, which for mail would mean ham.
    caught = (Exception, KeyboardInterrupt) if is_mail else _EXPECTED
    try:
        console.prepare_process()
        with console.terminating_with(on_sigterm, restore=argv is not None):
            status = _run(MAIL, arguments[1:]) if is_mail else _run(TEXTNB, arguments)
            if sys.stdout:
                sys.stdout.flush()
    except caught as error:
        status = _mail_failure(error) if is_mail else _failure(error)
        for stream in filter(None, (sys.stdout, sys.stderr)):
            console.flush_or_abandon(stream)
    return status


def _run(program: Program, arguments: list[str]) -> int:
    if program is TEXTNB and not arguments:
        program.parser().print_help(sys.stderr)
        return Exit.USAGE
    if program is TEXTNB and arguments[0] == "help":
        arguments = [*(word for word in arguments[1:2] if word != "help"), "--help"]
    try:
        args = parse(program, arguments)
    except SystemExit:  # argparse has printed the help or the version.
        return Exit.DONE
    except ArgumentsError:
        # Someone at a terminal should hear of the mistake before typing a message.
        if program is MAIL and arguments[:1] == ["filter"] and not sys.stdin.isatty():
            import_module("textnb.cli.delivery").pass_on(sys.stdin.buffer.read())
        raise
    if args.quiet:
        os.environ["TQDM_DISABLE"] = "1"  # The library draws progress bars too.
    module = import_module(f"textnb.cli.{program.commands[args.command].module}")
    with warnings.catch_warnings(action="default", category=UserWarning):
        warnings.showwarning = lambda message, *_, **__: console.warn(f"textnb: {message}")
        return int(getattr(module, f"run_{args.command}")(args) or Exit.DONE)


def _exit_by_signal(number: int, _: FrameType | None) -> None:
    sys.exit(128 + number)  # As a shell reports a signal.


def _failure(error: BaseException) -> int:
    if isinstance(error, BrokenPipeError):
        return Exit.CLOSED_PIPE
    if isinstance(error, KeyboardInterrupt):
        return Exit.INTERRUPTED
    console.complain(error, error.prog if isinstance(error, ArgumentsError) else "textnb")
    return Exit.USAGE if isinstance(error, UsageError) else Exit.FAILED


def _mail_failure(error: BaseException) -> int:
    if not isinstance(error, ValueError | OSError | ImportError):
        reason = "interrupted" if isinstance(error, KeyboardInterrupt) else repr(error)
        console.warn(f"textnb: error: {reason}")
    elif not isinstance(error, BrokenPipeError):
        console.complain(error)
    return MAIL_ERROR
