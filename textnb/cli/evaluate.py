"""The commands that compare answers with labels: eval, crossval and suspects."""

import os
from argparse import Namespace
from typing import Any

from textnb.cli.console import UsageError, as_json, note, prepare_to_commit
from textnb.cli.data import examples_and_new_model, examples_for
from textnb.cli.models import DataModel, decide_as_asked, open_model, priors_asked
from textnb.cli.paths import check_output
from textnb.core.classifier import Classifier
from textnb.core.labels import Label
from textnb.evaluation.crossval import cross_validate, suspect_labels
from textnb.evaluation.metrics import Evaluator
from textnb.evaluation.results import Evaluation, quoted, shortened
from textnb.io.atomic import replacing
from textnb.io.extras import require
from textnb.io.terminal import aligned
from textnb.streaming import Dataset, example_batches, on_usable_rows, read_all


def run_eval(args: Namespace) -> None:
    _check_report(args, [*args.data, args.model])
    model = decide_as_asked(open_model(args.model), args)
    examples, evaluator = examples_for(model, args, args.data), Evaluator(model)
    for part in example_batches(examples, "evaluating"):
        on_usable_rows(evaluator.add, examples, part)
    note(args, examples.summary())
    examples.reader.check_some_left()
    _show(args, evaluator.result(), model, os.path.basename(args.model))


def run_crossval(args: Namespace) -> None:
    if args.ordered and args.group is not None:
        raise UsageError("--ordered follows the rows, and cannot keep a --group together; drop one")
    _check_report(args, [*args.data, *filter(None, [args.stop_words])])
    model, data, classes = _model_and_data(args)
    model.set_params(priors=priors_asked(args, classes), threshold=args.threshold)
    result = cross_validate(
        model,
        data.inputs,
        data.labels,
        args.folds,
        args.seed,
        groups=data.groups or None,
        ordered=args.ordered,
    )
    _show(args, result, None, "Cross-validation")


def run_suspects(args: Namespace) -> None:
    model, data, _ = _model_and_data(args)
    found = suspect_labels(model, data.inputs, data.labels, args.top, groups=data.groups or None)
    places: list[dict[str, Any]] = [
        {"file": data.files[one.index], "line": data.lines[one.index]} for one in found
    ]
    if args.json:
        pairs = zip(places, found, strict=True)
        print(as_json([at | one.to_dict() | {"input": one.input} for at, one in pairs], indent=2))
    elif not found:
        note(args, "no label is contradicted by the other records")
    else:
        rows = [["where", "label", "suggested", "probability", "record"]]
        for at, one in zip(places, found, strict=True):
            where = at["file"] if at["line"] is None else f"{at['file']}:{at['line']}"
            labels = map(shortened, (one.given, one.suggested))
            rows.append([where, *labels, f"{one.suggested_probability:.3f}", quoted(one.input)])
        print(aligned(rows, left=5))


def _model_and_data(args: Namespace) -> tuple[DataModel, Dataset, list[Label]]:
    examples, model = examples_and_new_model(args)
    data = read_all(examples, model.types if model.input_kind == "table" else None)
    note(args, examples.summary())
    return model, data, examples.labels.classes


def _check_report(args: Namespace, inputs: list[str]) -> None:
    if args.report:
        check_output(args.report, inputs)
        if not args.report.lower().endswith((".html", ".htm")):
            raise UsageError("the report is a web page; end its name in .html")
        require("matplotlib", "plot", "--report")


def _show(args: Namespace, result: Evaluation, model: Classifier | None, title: str) -> None:
    shown = as_json(result.to_dict(), indent=2) if args.json else result.to_terminal()
    if not args.report:
        print(shown)
        return
    from textnb.evaluation.report import report_html

    page = report_html(result, model, title).encode(errors="replace")
    with replacing(args.report, before_rename=prepare_to_commit) as stream:
        stream.write(page)
        print(shown)
    note(args, f"wrote {args.report}")
