"""The commands that write a model: train, learn, forget, retune, set, relabel, merge and prune."""

from argparse import Namespace
from typing import TYPE_CHECKING

from textnb.cli.console import UsageError, as_json, note
from textnb.cli.data import examples_and_new_model, examples_for, unlabelled_examples
from textnb.cli.explain import held_out_line
from textnb.cli.models import decide_as_asked, open_model, relabelling_asked
from textnb.cli.paths import check_model_output, check_model_update, saving, turn_at
from textnb.core.classifier import Classifier
from textnb.inspection import describe
from textnb.io.batch import listing
from textnb.io.errors import OptionError, pieces_of
from textnb.io.labels import check_spelled_alike
from textnb.io.terminal import counted
from textnb.loading import restored
from textnb.streaming import stream_into

if TYPE_CHECKING:
    from textnb.tables.classifier import TableClassifier


def run_train(args: Namespace) -> None:
    check_model_output(
        args.output, [*args.data, *args.unlabelled, *filter(None, [args.stop_words])]
    )
    if args.unlabelled and args.table:
        raise UsageError("--unlabelled is for text; leave out --table, or --unlabelled")
    if "-" in args.data and "-" in args.unlabelled:
        raise UsageError("standard input is read once; put the labelled texts in a file")
    examples, model = examples_and_new_model(args)
    if args.scheduler:
        from textnb.cli.cluster import train_on_cluster

        model = train_on_cluster(model, examples, args)
    else:
        # A table's `fit` takes no stream, and its first batch may well hold a single class.
        stream_into(model.partial_fit, examples)
    note(args, examples.summary())
    examples.reader.check_some_left()
    if not args.partial:
        model.check_trained()
    if args.unlabelled and model.input_kind == "text":
        pool = unlabelled_examples(args, examples)
        model.fit_unlabelled(text for part in pool for text in part.inputs)
        note(args, f"unlabelled: {pool.summary()}")
    model.trained_on = examples.columns
    decide_as_asked(model, args)
    if model.input_kind == "table":
        note(args, _types_line(model))
    with turn_at(args.output):
        _save(args, model, args.output)


def _types_line(model: "TableClassifier") -> str:
    by_type: dict[str, list[str]] = {}
    for name, kind in model.column_types_.items():
        by_type.setdefault(kind, []).append(name)
    listed = "; ".join(f"{kind} {listing(names, 12)}" for kind, names in by_type.items())
    return f"column types (--type changes one): {listed}"


def run_learn(args: Namespace) -> None:
    _update(args, "partial_fit")


def run_forget(args: Namespace) -> None:
    _update(args, "forget")


def run_retune(args: Namespace) -> None:
    _update(args, "retune")


def _update(args: Namespace, method: str) -> None:
    check_model_update(args.model)
    with turn_at(args.model):
        model = open_model(args.model)
        if method == "retune" and model.input_kind == "table":
            raise ValueError("a table model reweighs its columns by itself; retune is for text")
        examples = examples_for(model, args, args.data)
        if method == "partial_fit" and args.priors is not None:
            model.priors = None  # The saved shares may lack a class that is about to arrive.
        stream_into(getattr(model, method), examples)
        note(args, examples.summary())
        examples.reader.check_some_left()
        if not model.__sklearn_is_fitted__():
            raise ValueError(f"nothing would be left in {args.model}; delete the file instead")
        if method == "partial_fit":
            decide_as_asked(model, args)
        _save(args, model, args.model)


def run_set(args: Namespace) -> None:
    settings = args.threshold, args.target_accuracy, args.priors, args.tag_cutoff
    if all(setting is None for setting in settings):
        raise UsageError("give --threshold, --target-accuracy, --priors or --tag-cutoff")
    check_model_update(args.model)
    with turn_at(args.model):
        _save(args, decide_as_asked(open_model(args.model), args), args.model)


def run_relabel(args: Namespace) -> None:
    if not (args.renames or args.drop):
        raise UsageError("there is nothing to change; give OLD=NEW, or --drop CLASS")
    check_model_update(args.model)
    with turn_at(args.model):
        model = restored(args.model)
        classes = model.classes_.tolist()
        _save(args, model.relabel(relabelling_asked(args, classes)), args.model)
    if (
        len(model.classes_) < len(classes)
        and model.input_kind == "text"
        and model.get_params()["model"] == "auto"
    ):
        note(args, "if you have the texts, `textnb retune` fits the blend to the new classes")


def run_merge(args: Namespace) -> None:
    check_model_output(args.output)
    # The output may be one of the inputs, which another command may be changing.
    with turn_at(args.output):
        model = restored(args.models[0])
        for path in args.models[1:]:
            other = restored(path)
            try:
                check_spelled_alike(model.classes_, other.classes_.tolist())
                model.merge(other)
            except ValueError as error:
                raise OptionError(f"{path}: ", *pieces_of(error)) from error
        _save(args, model, args.output)


def run_prune(args: Namespace) -> None:
    check_model_output(args.output)
    with turn_at(args.output):
        model = open_model(args.model)
        if model.input_kind == "text":
            smaller: Classifier = model.prune(args.max_terms, args.max_size)
        elif args.max_terms or args.max_size is not None:
            raise UsageError(
                "a table model only sheds what belongs to single rows; leave out the limit"
            )
        else:
            smaller = model.prune()
        _save(args, smaller, args.output)


def _save(args: Namespace, model: Classifier, path: str) -> None:
    with saving(model, path) as size:
        facts = describe(model, path, size)
        if args.json:
            print(as_json(facts, indent=2))
        elif args.command in ("train", "retune") and (line := held_out_line(facts)):
            print(line)
    sizes = [counted(facts["documents"], "document"), counted(len(facts["classes"]), "class")]
    if "terms" in facts:
        sizes.append(counted(facts["terms"], "term"))
    note(args, f"wrote {path} ({size / 1e6:,.2f} MB): {', '.join(sizes)}")
