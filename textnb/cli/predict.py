"""`textnb predict`."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from textnb.answers import answer_columns, answer_names, write_answers
from textnb.cli.console import Exit, UsageError, as_json, note, prepare_to_commit, warn
from textnb.cli.data import examples_for
from textnb.cli.models import DataModel, decide_as_asked, open_model
from textnb.cli.paths import check_output
from textnb.io.batch import fold
from textnb.io.examples import Examples
from textnb.io.terminal import counted, printable
from textnb.io.writer import Numerals, writing
from textnb.streaming import example_batches

# Only so much of a first line is searched for the names of columns.
_HEADER_CHARACTERS = 1000


def run_predict(args: Namespace) -> Exit:
    paths = args.data or ["-"]
    check_output(args.output or "-", [*paths, args.model])
    if args.json and args.output_format not in (None, "jsonl"):
        raise UsageError(f"--json and --output-format {args.output_format} disagree; drop one")
    model = decide_as_asked(open_model(args.model), args)
    args.top_k = min(args.top_k or 0, len(model.classes_))
    describes_records = args.format or args.text or args.delimiter or args.header is not None
    if not (args.data or describes_records or model.input_kind == "table"):
        args.format = "lines"
    line_by_line = args.format == "lines" and not args.data
    examples = examples_for(model, args, paths)
    if line_by_line and not (args.output or args.output_format or args.bom or args.scheduler):
        _answer_lines(model, examples, args)
    else:
        _answer_records(model, examples, args)
        note(args, examples.summary())
    reader = examples.reader
    for error in reader.first_errors:
        warn(f"textnb: {error}")
    if reader.bad_count:
        warn(f"textnb: {counted(reader.bad_count, 'record')} written without an answer")
    return Exit.INCOMPLETE if reader.bad_count else Exit.DONE


def _answer_records(model: DataModel, examples: Examples, args: Namespace) -> None:
    output, format = args.output or "-", "jsonl" if args.json else args.output_format
    names = answer_names(args.top_k)
    with writing(
        output, examples.reader, names, format, bom=args.bom, before_rename=prepare_to_commit
    ) as out:
        if args.scheduler:
            from textnb.cli.cluster import predict_on_cluster

            predict_on_cluster(examples, out, args)
            return
        # A progress bar would be drawn among the records.
        on_screen = output == "-" and sys.stdout.isatty()
        for part in examples if on_screen else example_batches(examples, "labelling"):
            write_answers(model, examples, part, out, args.top_k)


def _is_header(line: str, model: DataModel) -> bool:
    columns = (model.trained_on or {}).get("text", ())
    cells = set(re.split('[",;|]', fold(line[:_HEADER_CHARACTERS].replace("\t", ","))))
    return len(cells) > 1 and not cells.isdisjoint(map(fold, columns))


def _answer_lines(model: DataModel, examples: Examples, args: Namespace) -> None:
    names = answer_names(args.top_k)
    spelled = {label: printable(label) for label in model.classes_.tolist()}
    # A line that cannot be read keeps its place, with every field but "unsure" empty.
    placeholder = "\t".join("unsure" if name == "unsure" else "" for name in names)
    if args.json:
        placeholder = as_json(dict.fromkeys(names))

    def spell(name: str, column: Any) -> Iterable[str]:
        if name == "unsure":
            return map(("sure", "unsure").__getitem__, column)
        if isinstance(column, Numerals):
            return column
        if name == "predicted_label" and model.multilabel_:
            return (",".join(map(spelled.__getitem__, tags)) for tags in column)
        return map(spelled.__getitem__, column)

    for texts, _, batch in examples:
        if batch.lines[0] == 1 and _is_header(texts[0], model):
            note(args, f"taking each line for a text; for records, use `predict {args.model} -`")
        columns = answer_columns(model, texts, args.top_k)
        if args.json:
            values = (map(float, c) if isinstance(c, Numerals) else c for c in columns)
            rows = zip(*values, strict=True)
            lines = [as_json(dict(zip(names, row, strict=True))) for row in rows]
        else:
            lines = list(map("\t".join, zip(*map(spell, names, columns), strict=True)))
        for index in batch.problems:
            lines[index] = placeholder
        sys.stdout.write("\n".join(lines) + "\n")
        sys.stdout.flush()
