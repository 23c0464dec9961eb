"""Opening data files as the options ask."""

import sys
from argparse import Namespace
from typing import Any

from textnb.cli.console import UsageError, note
from textnb.cli.models import DataModel, check_model_options, new_model
from textnb.io.examples import Examples
from textnb.io.reader import Reader, read
from textnb.io.records import OnBad


def open_reader(args: Namespace, paths: list[str], **overrides: Any) -> Reader:
    if "-" in paths and sys.stdin.isatty():
        note(args, "reading standard input; Ctrl-D ends it")
    bad: OnBad = "keep" if args.command == "predict" else "skip" if args.skip_bad else "stop"
    given = (
        "format",
        "encoding",
        "delimiter",
        "header",
        "quotes",
        "sheet",
        "json_key",
        "label_file",
    )
    reader = read(paths, bad=bad, **{name: getattr(args, name) for name in given} | overrides)
    reader.on_command_line = True
    return reader


def open_examples(args: Namespace, paths: list[str] | Reader, **options: Any) -> Examples:
    reader = paths if isinstance(paths, Reader) else open_reader(args, paths)
    return reader.examples(
        args.text,
        args.label,
        split_labels=args.split_labels,
        decimal=args.decimal,
        weight=getattr(args, "weight", None),
        group=getattr(args, "group", None),
        **options,
    )


def examples_and_new_model(args: Namespace) -> tuple[Examples, DataModel]:
    check_model_options(args)
    multilabel = False if args.table else args.multi_label
    examples = open_examples(args, args.data, table=args.table, multilabel=multilabel)
    return examples, new_model(args, examples.reader)


def unlabelled_examples(args: Namespace, labelled: Examples) -> Examples:
    """Open the files of --unlabelled, preferring the text columns of the labelled ones."""
    reader = open_reader(args, args.unlabelled, label_file=None)
    return reader.examples(labelled=False, trained_on=labelled.columns)


def examples_for(model: DataModel, args: Namespace, paths: list[str] | Reader) -> Examples:
    """Open files as a trained model needs them: its columns, its classes, its kind of labels."""
    table, trained_on = model.input_kind == "table", model.trained_on
    if table and args.text:
        raise UsageError("a table model finds its columns by name; leave out --text")
    if args.split_labels and not model.multilabel_:
        raise UsageError("this model gives one label to each record; leave out --split-labels")
    if model.input_kind == "table" and not trained_on:
        trained_on = {"names": list(model.column_types_)}
    return open_examples(
        args,
        paths,
        table=table,
        labelled=args.command != "predict",
        trained_on=trained_on,
        classes=model.classes_,
        multilabel=model.multilabel_,
    )
