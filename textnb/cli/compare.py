"""`textnb compare`."""

from argparse import Namespace
from contextlib import ExitStack

from textnb.cli.console import UsageError, as_json, note, prepare_to_commit
from textnb.cli.data import examples_for, open_reader
from textnb.cli.models import DataModel, open_model
from textnb.cli.paths import check_output
from textnb.evaluation.comparison import Comparer, Disagreement
from textnb.evaluation.inputs import LabelledInputs
from textnb.io.batch import RecordBatch, listing
from textnb.io.examples import ExampleBatch, Examples
from textnb.io.guess.columns import as_list
from textnb.io.terminal import with_progress
from textnb.io.writer import Writer, writing
from textnb.streaming import on_usable_rows

_ANSWERS = ["first_label", "first_probability", "second_label", "second_probability", "right"]


def run_compare(args: Namespace) -> None:
    if args.output == "-":
        raise UsageError("the comparison goes to standard output; give -o a file name")
    if args.output:
        check_output(args.output, [*args.data, args.first, args.second])
    models = open_model(args.first), open_model(args.second)
    ours, theirs = _examples(args, *models)
    comparer = Comparer(*models, disagreements=args.top)
    with ExitStack() as stack:
        out = args.output and stack.enter_context(
            writing(args.output, ours.reader, _ANSWERS, before_rename=prepare_to_commit)
        )
        pairs = ours.alongside(theirs)
        for parts in with_progress(pairs, "comparing", "records", lambda p: len(p[0].batch)):
            for model, examples, part in zip(models, (ours, theirs), parts, strict=True):
                _drop_refused(model, examples, part)
            found = comparer.add(*(LabelledInputs(part.inputs, part.labels) for part in parts))
            if out and found:
                _write(out, parts[0].batch, found)
        for summary in dict.fromkeys((ours.summary(), theirs.summary())):
            note(args, summary)
        ours.reader.check_some_left()
        result = comparer.result()
        if args.json:
            facts = result.to_dict()
            facts["disagreements"] = [
                d.to_dict() | {"input": d.input} for d in result.disagreements
            ]
            print(as_json(facts, indent=2))
        else:
            print(result.to_terminal((args.first, args.second), args.top))
    if args.output:
        note(args, f"wrote {args.output}")


def _examples(args: Namespace, first: DataModel, second: DataModel) -> tuple[Examples, Examples]:
    """Read the data once, which is all that a pipe allows, with each model's own columns."""
    if first.multilabel_ != second.multilabel_:
        raise ValueError("one model gives tags and the other one label; compare two of a kind")
    reader, is_mixed = open_reader(args, args.data), first.input_kind != second.input_kind
    for_table = Namespace(**vars(args) | {"text": None}) if is_mixed else args
    ours, theirs = (
        examples_for(model, for_table if model.input_kind == "table" else args, reader)
        for model in (first, second)
    )
    labels = [sorted(as_list(examples.columns.get("label"))) for examples in (ours, theirs)]
    if labels[0] != labels[1]:
        raise UsageError(
            f"the models take their labels from different columns, {listing(labels[0])} and "
            f"{listing(labels[1])}; pass --label with the one to judge both by"
        )
    return ours, theirs


def _drop_refused(model: DataModel, examples: Examples, part: ExampleBatch) -> None:
    """Find the rows that a table model refuses before either model's answers are counted."""
    if examples.is_table:
        on_usable_rows(lambda inputs, _: model.predict(inputs), examples, part)


def _write(out: Writer, batch: RecordBatch, found: dict[int, Disagreement]) -> None:
    batch.keep([row in found for row in range(len(batch))])
    rows = (
        (d.first, round(d.first_probability, 6), d.second, round(d.second_probability, 6), d.right)
        for d in found.values()
    )
    out.write(batch, *zip(*rows, strict=True))
