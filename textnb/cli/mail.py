"""The mail commands that go through many messages: learn, forget, scan and eval."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain, islice
from typing import TypeVar

from textnb.cli.console import MAIL_ERROR, Exit, UsageError, as_json, complain, note, warn
from textnb.cli.delivery import cutoffs_asked, open_filter
from textnb.cli.paths import check_model_output, check_model_update, saving
from textnb.io.atomic import locked
from textnb.io.terminal import counted, printable
from textnb.mail.filter import MailFilter
from textnb.mail.mailboxes import LabelledPaths, Mailboxes, unlabelled

Item = TypeVar("Item")

# So many messages are read before the model is locked, so that a slow pipe holds up nobody.
_READ_AHEAD = 1000


def run_learn(args: Namespace) -> None:
    sources = _labelled_paths(args)
    paths, cutoffs = [path for path, _ in sources], cutoffs_asked(args)
    if not paths and not (cutoffs and os.path.exists(args.model)):
        raise UsageError("there is nothing to learn; give --spam PATH, --ham PATH or both")
    _check_paths(args.model, paths)
    mailboxes, skipped = _mailboxes(args)
    labelled = _read_ahead(mailboxes.parsed(sources))
    with locked(args.model):
        exists = os.path.exists(args.model) and os.path.getsize(args.model)
        model = open_filter(args) if exists else MailFilter(**cutoffs)
        counts = mailboxes.learn(model, labelled) | {"skipped": len(skipped)}
        if not exists and not model.documents_:
            raise ValueError(f"found no messages in {', '.join(paths)}; check the paths")
        _finish(args, model, counts, bool(counts["learned"] or counts["moved"] or cutoffs))


def run_forget(args: Namespace) -> None:
    paths = args.paths or ["-"]
    check_model_update(args.model)
    _check_paths(args.model, paths)
    mailboxes, skipped = _mailboxes(args)
    # A message may have been deleted since it was learned.
    messages = _read_ahead(mailboxes.parsed(unlabelled(paths), with_deleted=True))
    with locked(args.model):
        model = open_filter(args)
        forgot = mailboxes.forget(model, messages)
        _finish(args, model, {"forgot": forgot, "skipped": len(skipped)}, changed=forgot > 0)


def run_scan(args: Namespace) -> int:
    model = open_filter(args)
    mailboxes, skipped = _mailboxes(args)
    for name, (verdict, probability, score, _) in mailboxes.judge(model, args.paths or ["-"]):
        if args.json:
            fields = {"verdict": verdict, "probability": probability, "score": score}
            sys.stdout.write(as_json({"path": name} | fields) + "\n")
        else:
            sys.stdout.write(f"{verdict}\t{probability:.6f}\t{printable(name)}\n")
    return MAIL_ERROR if skipped else Exit.DONE


def run_eval(args: Namespace) -> int:
    if not (sources := _labelled_paths(args)):
        raise UsageError("there is nothing to evaluate; give --spam PATH, --ham PATH or both")
    _check_stdin([path for path, _ in sources])
    mailboxes, skipped = _mailboxes(args)
    result = mailboxes.evaluate(open_filter(args), sources)
    print(as_json(result.to_dict()) if args.json else result)
    return MAIL_ERROR if skipped else Exit.DONE


def _labelled_paths(args: Namespace) -> LabelledPaths:
    # Ham comes last, so that it wins where a message is learned as both.
    given = ((paths, label) for label in ("spam", "ham") for paths in vars(args)[label])
    return [(path, label) for paths, label in given for path in paths or ["-"]]


def _mailboxes(args: Namespace) -> tuple[Mailboxes, list[str]]:
    """Also return the list to which the names of unusable messages will be added."""
    skipped: list[str] = []

    def refuse(name: str, problem: str) -> None:
        if args.command in ("scan", "eval"):
            complain(ValueError(f"{name} {problem}"))
        elif args.skip_bad:
            warn(f"left out {name}, which {problem}")
        else:
            raise ValueError(
                f"{name} {problem}; nothing was changed; pass --skip-bad to leave it out"
            )
        skipped.append(name)

    return Mailboxes(args.model, partial(note, args), warn, refuse), skipped


def _check_paths(model: str, paths: list[str]) -> None:
    _check_stdin(paths)
    check_model_output(model, paths)


def _check_stdin(paths: list[str]) -> None:
    if paths.count("-") > 1:
        raise UsageError("standard input can be read only once; give the other a path")


def _read_ahead(items: Iterable[Item]) -> Iterator[Item]:
    items = iter(items)
    return chain(list(islice(items, _READ_AHEAD)), items)


def _finish(args: Namespace, model: MailFilter, counts: dict[str, int], changed: bool) -> None:
    ham, spam = model.class_count_.tolist()
    with saving(model, args.model) if changed else nullcontext():
        if args.json:
            totals = {"documents": model.documents_, "classes": {"ham": ham, "spam": spam}}
            print(as_json({**counts, **totals, "cutoffs": model.cutoffs_._asdict()}))
    if args.json:
        return
    (verb, count), *others = counts.items()
    done = [f"{verb} {counted(count, 'message')}"]
    done += [f"{number:,} {what.replace('_', ' ')}" for what, number in others if number]
    note(args, f"{', '.join(done)}; {args.model} now has {spam:,} spam and {ham:,} ham")
    if not (spam and ham):
        note(args, "every verdict is unsure until it has learned both")
