"""Groups of options that several commands share."""

from argparse import SUPPRESS, ArgumentParser, BooleanOptionalAction

from textnb.cli import values
from textnb.io.formats import FORMATS

DATA_HELP = "files, folders or archives; - is standard input"


def reading(parser: ArgumentParser, labelled: bool = True) -> None:
    add = parser.add_argument_group("reading (found from the file unless given)").add_argument
    add(
        "--text",
        type=values.words,
        action="append",
        metavar="COLUMN",
        help="the text's column, by name or position from 1; repeat it to join several",
    )
    if labelled:
        add(
            "--label",
            type=values.words,
            action="append",
            metavar="COLUMN",
            help="the label's column; repeat it for columns of 0 and 1 that are tags",
        )
        add("--label-file", metavar="FILE", help="a label a line, for records that have none")
        add("--split-labels", metavar="CHAR", help="a cell holds several labels, parted by CHAR")
        add("--skip-bad", action="store_true", help="leave out records that cannot be used")
    else:
        parser.set_defaults(label=None, label_file=None, split_labels=None)
    add("--format", help=", ".join(FORMATS))
    add("--encoding", help="such as utf-8, cp1252 or gb18030")
    add("--delimiter", metavar="CHARS", help="what parts the cells: characters, tab, or spaces")
    add("--header", action=BooleanOptionalAction, help="whether the first row names the columns")
    add("--quotes", action=BooleanOptionalAction, help='whether " encloses cells or is just text')
    add("--sheet", type=values.words, metavar="NAME", help="the sheet of a workbook")
    add("--json-key", type=values.words, metavar="KEY", help="the key that holds the records")
    add("--decimal", choices=[".", ","], metavar="MARK", help="a table's decimal mark: . or ,")


def weighting(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--weight",
        type=values.words,
        metavar="COLUMN",
        help="the column of how much each record counts",
    )


def deciding(parser: ArgumentParser, threshold: bool = True, trained: bool = True) -> None:
    """`trained` is false where there is no one model, as in cross-validation."""
    parser.set_defaults(threshold=None, target_accuracy=None, tag_cutoff=None)
    add = parser.add_argument_group("deciding").add_argument
    add(
        "--priors",
        type=values.priors,
        help="the classes' shares to assume: training, balanced, or such as spam=0.1,ham=0.9",
    )
    if threshold:
        add(
            "--threshold",
            type=values.probability,
            metavar="P",
            help="call an answer unsure if its probability is under P, or it fits no class",
        )
    if threshold and trained:
        add(
            "--target-accuracy",
            type=values.probability,
            metavar="P",
            help="choose the threshold at which the sure held-out answers are this accurate",
        )
        add(
            "--tag-cutoff",
            type=values.tag_cutoff,
            action="append",
            metavar="TAG=P",
            help="give a tag from this probability, or auto; repeat it for several",
        )


def modelling(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        dest="kind",
        default="auto",
        metavar="KIND",
        help="auto (the default), or a textbook model: multinomial, bernoulli or complement for "
        "text, plain for a table",
    )
    add("--alpha", type=values.amount, help="a textbook model's smoothing (default 1)")

    add = parser.add_argument_group("text").add_argument
    add("--multi-label", action="store_true", default=None, help="a text may have several labels")
    add(
        "--ngrams",
        type=values.lengths,
        metavar="N",
        help="the longest run of words that is a term (default 2), or a range such as 2-3",
    )
    add(
        "--binary",
        action=BooleanOptionalAction,
        help="whether a term counts once in a text (the default) or each time",
    )
    add("--max-terms", type=values.whole, metavar="N", help="drop the rarest terms beyond N")
    add(
        "--encoder",
        type=values.words,
        metavar="NAME",
        help="also weigh sentence embeddings: a sentence-transformers model's name or folder",
    )
    add("--pattern", type=values.words, metavar="REGEX", help="what a token is, in place of words")
    add("--stop-words", metavar="FILE", help="a file of words to leave out")
    add("--keep-case", action="store_true", default=None, help="tell upper case from lower")
    add(
        "--char-ngrams",
        type=values.lengths,
        metavar="N",
        help="tokens are runs of N characters, or of a range such as 2-4",
    )
    add(
        "--segmenter",
        metavar="NAME",
        help="jieba, for whole Chinese words; or spaces, if the text has spaces between them",
    )

    add = parser.add_argument_group("tables").add_argument
    add("--table", action="store_true", help="learn from every column but the label")
    add(
        "--type",
        action="append",
        type=values.column_type,
        metavar="COLUMN=TYPE",
        help="set a column's type: category, number, count, text or ignore; repeat it for several",
    )


def cluster(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler",
        metavar="ADDRESS",
        help="give each file to a worker of this Dask scheduler; workers must see the same paths",
    )


def cutoffs(parser: ArgumentParser, remark: str = "") -> None:
    add = parser.add_argument
    for label, side in (("spam", "from"), ("ham", "up to")):
        explained = f"{label} {side} this probability of spam, or auto{remark}"
        add(f"--{label}-cutoff", type=values.cutoff, default=SUPPRESS, metavar="P", help=explained)
