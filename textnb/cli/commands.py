"""The commands and their arguments. Nothing here imports NumPy, so help comes at once."""

from argparse import ArgumentParser, BooleanOptionalAction

import textnb
from textnb.cli import options, values
from textnb.cli.console import MAIL_ERROR, Exit
from textnb.cli.parser import Command, Parser, Program, commands_help, examples_help

_MAIL_HELP = "a message, mbox, Maildir, folder or archive; - is standard input"


def _model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file")


def _data(parser: ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help=options.DATA_HELP)


def _new_model(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="MODEL", help="the file to write")


def _top(parser: ArgumentParser, default: int, what: str) -> None:
    explained = f"show N {what} (default {default})"
    parser.add_argument("--top", type=values.whole, default=default, metavar="N", help=explained)


def _report(parser: ArgumentParser) -> None:
    parser.add_argument("--report", metavar="FILE.html", help="also write a page with plots")


def _group(parser: ArgumentParser) -> None:
    explained = "keep records with one value here in one fold; a table does not learn from it"
    parser.add_argument("--group", type=values.words, metavar="COLUMN", help=explained)


def _train(parser: ArgumentParser) -> None:
    _data(parser)
    _new_model(parser)
    parser.add_argument(
        "--unlabelled",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE",
        help="also learn from these texts without labels, which helps when labels are few",
    )
    parser.add_argument(
        "--partial", action="store_true", help="allow a single class, as in a shard to be merged"
    )
    options.weighting(parser)
    options.cluster(parser)
    options.reading(parser)
    options.modelling(parser)
    options.deciding(parser)


def _predict(parser: ArgumentParser) -> None:
    _model(parser)
    add = parser.add_argument
    add("data", nargs="*", metavar="DATA", help=options.DATA_HELP)
    add("-o", "--output", metavar="OUT", help="write to this .csv, .tsv, .jsonl or .xlsx file")
    add(
        "--output-format",
        choices=["csv", "tsv", "jsonl", "xlsx"],
        help="default: as OUT, or as DATA",
    )
    add(
        "--bom",
        action=BooleanOptionalAction,
        help="mark CSV as UTF-8 for Excel (default: if needed)",
    )
    add("--top-k", type=values.whole, metavar="K", help="also give the K likeliest labels")
    options.cluster(parser)
    options.deciding(parser)
    options.reading(parser, labelled=False)


def _eval(parser: ArgumentParser) -> None:
    _model(parser)
    _data(parser)
    _report(parser)
    options.deciding(parser)
    options.reading(parser)


def _compare(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("first", metavar="A", help="a model file, such as the one in use")
    add("second", metavar="B", help="another, such as its successor")
    _data(parser)
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write all the records on which they part to this .csv, .tsv, .jsonl or .xlsx file",
    )
    _top(parser, 10, "of the records on which they part")
    options.reading(parser)


def _crossval(parser: ArgumentParser) -> None:
    _data(parser)
    parser.add_argument("--folds", type=values.whole, default=5, metavar="N", help="default 5")
    parser.add_argument("--seed", type=int, default=0, help="deals other folds (default 0)")
    _group(parser)
    parser.add_argument(
        "--ordered",
        action="store_true",
        help="the records run from earliest to latest; test only on later ones than were learned",
    )
    _report(parser)
    options.reading(parser)
    options.modelling(parser)
    options.deciding(parser, trained=False)


def _suspects(parser: ArgumentParser) -> None:
    _data(parser)
    _top(parser, 20, "records at most")
    _group(parser)
    options.reading(parser)
    options.modelling(parser)


def _explain(parser: ArgumentParser) -> None:
    _model(parser)
    add = parser.add_argument
    add(
        "words",
        type=values.words,
        nargs="+",
        metavar="TEXT",
        help="the text, or the cells of a table or of several text columns as COLUMN=VALUE; "
        "- reads a text or a JSON row from standard input",
    )
    add(
        "--for",
        type=values.words,
        dest="label",
        metavar="LABEL",
        help="the class to explain (default: the likeliest)",
    )
    add(
        "--against",
        type=values.words,
        metavar="LABEL",
        help="the class to compare it with (default: the runner-up)",
    )
    _top(parser, 12, "terms; --json has them all")
    options.deciding(parser, threshold=False)


def _inspect(parser: ArgumentParser) -> None:
    _model(parser)
    _top(parser, 8, "terms for each class")


def _update(parser: ArgumentParser) -> None:
    _model(parser)
    _data(parser)
    options.weighting(parser)
    options.reading(parser)


def _learn(parser: ArgumentParser) -> None:
    _update(parser)
    options.deciding(parser)


def _merge(parser: ArgumentParser) -> None:
    parser.add_argument("models", nargs="+", metavar="MODEL", help="models with equal settings")
    _new_model(parser)


def _set(parser: ArgumentParser) -> None:
    _model(parser)
    options.deciding(parser)


def _relabel(parser: ArgumentParser) -> None:
    _model(parser)
    add = parser.add_argument
    add(
        "renames",
        type=values.words,
        nargs="*",
        metavar="OLD=NEW",
        help="give a class a new label; classes with one label are joined",
    )
    add(
        "--drop",
        type=values.words,
        action="append",
        default=[],
        metavar="CLASS",
        help="take out a class and all that it taught; repeat it for several",
    )


def _prune(parser: ArgumentParser) -> None:
    _model(parser)
    _new_model(parser)
    add = parser.add_argument
    add("--max-terms", type=values.whole, metavar="N", help="keep the N commonest terms")
    add("--max-size", type=values.size, metavar="SIZE", help="keep what fits, such as 5MB")


def _mail_model(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="the filter's file")


def _mail_paths(parser: ArgumentParser) -> None:
    _mail_model(parser)
    parser.add_argument("paths", nargs="*", metavar="PATH", help=f"{_MAIL_HELP}, and the default")


def _mail_skip_bad(parser: ArgumentParser) -> None:
    explained = "leave out what cannot be used, and go on"
    parser.add_argument("--skip-bad", action="store_true", help=explained)


def _mail_labelled(parser: ArgumentParser) -> None:
    _mail_model(parser)
    add = parser.add_argument
    for flag in ("--spam", "--ham"):
        add(flag, nargs="*", action="append", default=[], metavar="PATH", help=_MAIL_HELP)


def _mail_eval(parser: ArgumentParser) -> None:
    _mail_labelled(parser)
    options.cutoffs(parser)


def _mail_learn(parser: ArgumentParser) -> None:
    _mail_labelled(parser)
    _mail_skip_bad(parser)
    options.cutoffs(parser, "; saved in the model")


def _mail_forget(parser: ArgumentParser) -> None:
    _mail_paths(parser)
    _mail_skip_bad(parser)


def _mail_check(parser: ArgumentParser) -> None:
    _mail_model(parser)
    add = parser.add_argument
    add("message", nargs="?", default="-", metavar="FILE", help="default: standard input")
    add("--explain", action="store_true", help="also print the reasons")
    add("--top", type=values.whole, default=12, metavar="N", help="of reasons (default 12)")
    options.cutoffs(parser)


def _mail_filter(parser: ArgumentParser) -> None:
    _mail_model(parser)
    options.cutoffs(parser)


def _mail_scan(parser: ArgumentParser) -> None:
    _mail_paths(parser)
    options.cutoffs(parser)


COMMANDS = {
    "train": Command(
        "train",
        _train,
        "learn a model from labelled texts or a table",
        ["train reviews.csv -o reviews.nb", "train people.csv --table --label income -o people.nb"],
    ),
    "predict": Command(
        "predict",
        _predict,
        "label records, or lines as they arrive",
        ["predict reviews.nb new.csv -o labelled.csv", "predict reviews.nb < lines.txt"],
        "With DATA, each record is written out with predicted_label, probability and unsure.\n"
        "Without, each line of standard input is answered at once with\n"
        "label<TAB>probability<TAB>sure|unsure.",
    ),
    "eval": Command(
        "evaluate",
        _eval,
        "measure a model on labelled data",
        ["eval reviews.nb test.csv --report report.html"],
    ),
    "compare": Command(
        "compare",
        _compare,
        "measure two models on the same data, and show where they part",
        ["compare old.nb new.nb test.csv -o parted.csv"],
    ),
    "crossval": Command(
        "evaluate",
        _crossval,
        "estimate accuracy when there is no test set",
        ["crossval reviews.csv --folds 10", "crossval tickets.csv --group customer"],
    ),
    "suspects": Command(
        "evaluate",
        _suspects,
        "list the records whose labels look wrong",
        ["suspects reviews.csv --top 10"],
    ),
    "explain": Command(
        "explain",
        _explain,
        "show why a text or a row gets its label",
        ['explain reviews.nb "slow, but worth it"', "explain people.nb age=41 job=sales"],
    ),
    "inspect": Command(
        "explain",
        _inspect,
        "show a model's classes, settings and telling terms",
        ["inspect reviews.nb"],
    ),
    "learn": Command(
        "train", _learn, "add labelled data to a model", ["learn reviews.nb today.csv"]
    ),
    "forget": Command(
        "train",
        _update,
        "take data that was learned out of a model",
        ["forget reviews.nb withdrawn.csv"],
        "Give the records as they were learned. If the counts show that they cannot have been,\n"
        "nothing changes; past that, you are trusted.",
    ),
    "retune": Command(
        "train",
        _update,
        "fit a merged model's blend again, on texts that it has learned",
        ["retune all.nb north.csv south.csv"],
    ),
    "merge": Command("train", _merge, "add models together", ["merge north.nb south.nb -o all.nb"]),
    "set": Command(
        "train",
        _set,
        "save a threshold, priors or tag cutoffs in a model",
        ["set tickets.nb --target-accuracy 0.95", "set tags.nb --tag-cutoff urgent=0.2"],
    ),
    "relabel": Command(
        "train",
        _relabel,
        "rename, join or drop a model's classes, without its data",
        ["relabel tickets.nb refund=billing invoice=billing --drop test"],
        "If a label begins with a dash, put -- before the pairs.",
    ),
    "prune": Command(
        "train",
        _prune,
        "write a smaller copy of a model",
        ["prune reviews.nb -o small.nb --max-size 5MB"],
        "With no limit, terms seen only once are dropped. The copy cannot forget.",
    ),
}

MAIL_COMMANDS = {
    "learn": Command(
        "mail",
        _mail_learn,
        "create or update a filter",
        ["learn mail.nb --spam junk/ --ham inbox.mbox"],
    ),
    "forget": Command(
        "mail", _mail_forget, "take back messages that were learned", ["forget mail.nb mistake.eml"]
    ),
    "check": Command(
        "delivery",
        _mail_check,
        "judge one message: exit 0 spam, 1 ham, 2 unsure",
        ["check mail.nb < message.eml"],
    ),
    "filter": Command(
        "delivery",
        _mail_filter,
        "copy one message, adding an X-Textnb header",
        ["filter mail.nb < in.eml > out.eml"],
        has_json=False,
    ),
    "scan": Command(
        "mail",
        _mail_scan,
        "print a verdict for each of many messages",
        ["scan mail.nb Maildir/ --json"],
    ),
    "eval": Command(
        "mail",
        _mail_eval,
        "count the ham lost and the spam missed in labelled mail",
        ["eval mail.nb --spam new-junk/ --ham new-inbox.mbox"],
    ),
}

_MAIL_EXIT_HELP = f"Any error gives exit status {MAIL_ERROR}."
_EXIT_HELP = f"""exit status:
  {Exit.DONE:<4d} done
  {Exit.FAILED:<4d} failed, and no file was changed
  {Exit.USAGE:<4d} wrong arguments
  {Exit.INCOMPLETE:<4d} predict finished, but left some records unanswered
  {Exit.INTERRUPTED:<4d} interrupted
  {Exit.CLOSED_PIPE:<4d} the output's reader went away"""


def _overview() -> Parser:
    summaries = {name: command.summary for name, command in COMMANDS.items()}
    summaries["mail"] = "filter spam: learn, forget, check, filter, scan and eval"
    examples = [COMMANDS[name].examples[0] for name in ("train", "predict")]
    parser = Parser(
        "textnb",
        commands_help(str(textnb.__doc__), summaries),
        examples_help("textnb", examples, _EXIT_HELP),
        "textnb COMMAND [ARGUMENT ...]",
    )
    parser.add_argument("--version", action="version", version=f"textnb {textnb.__version__}")
    return parser


def _mail_overview() -> Parser:
    summaries = {name: command.summary for name, command in MAIL_COMMANDS.items()}
    return Parser(
        "textnb mail",
        commands_help("Filter spam.", summaries),
        examples_help("textnb mail", MAIL_COMMANDS["learn"].examples, _MAIL_EXIT_HELP),
        "textnb mail COMMAND MODEL [ARGUMENT ...]",
    )


TEXTNB = Program(
    "textnb",
    COMMANDS,
    _overview,
    f"{{name!r}} is not a command; begin with one of {', '.join(COMMANDS)}, mail",
)
MAIL = Program(
    "textnb mail",
    MAIL_COMMANDS,
    _mail_overview,
    f"begin with one of {', '.join(MAIL_COMMANDS)}",
    _MAIL_EXIT_HELP,
)
