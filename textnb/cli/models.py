"""Making and opening models as the options ask."""

import json
import re
from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import textnb
from textnb.cli.console import UsageError, note
from textnb.core.labels import Label, class_shares
from textnb.io.batch import ReadError, listing
from textnb.io.errors import option
from textnb.io.guess.columns import ColumnFinder
from textnb.io.labels import LabelMatcher, class_named
from textnb.io.reader import read
from textnb.io.records import RecordStream
from textnb.io.terminal import counted
from textnb.loading import restored

if TYPE_CHECKING:
    from textnb.tables.classifier import TableClassifier
    from textnb.text.classifier import TextClassifier

# What the commands work on. A command imports only the kind that it meets.
DataModel: TypeAlias = "TextClassifier | TableClassifier"

_TEXT_OPTIONS = ("ngrams", "binary", "max_terms", "encoder")
_TOKENIZER_OPTIONS = ("pattern", "stop_words", "keep_case", "char_ngrams", "segmenter")
_TAG_OPTIONS = ("multi_label", "split_labels")


def open_model(path: str) -> DataModel:
    """Load a model for text or for tables."""
    model = restored(path)
    if model.input_kind not in ("text", "table"):
        kind = type(model).__name__
        remedy = "`textnb mail`" if model.input_kind == "mail" else "textnb.load in Python"
        raise ValueError(f"{path} holds a {kind}, not a model of texts or tables; use {remedy}")
    return cast(DataModel, model)


def _given(args: Namespace, *names: str) -> dict[str, Any]:
    return {name: value for name in names if (value := getattr(args, name)) is not None}


def new_model(args: Namespace, data: RecordStream) -> DataModel:
    """Return an untrained model, without the options that `decide_as_asked` sets."""
    columns = ColumnFinder(data.peek(), {})
    if args.table:
        types = {columns.named(name, option("text")): "text" for name in args.text or ()}
        types |= {columns.named(name, option("type")): kind for name, kind in args.type or ()}
        return textnb.TableClassifier(args.kind, args.alpha, types or None)
    tokens = _given(args, *_TOKENIZER_OPTIONS)
    if args.stop_words:
        tokens["stop_words"] = _stop_words(args, data)
    tokenizer = textnb.Tokenizer(**tokens) if tokens else None
    settings = _given(args, *_TEXT_OPTIONS)
    return textnb.TextClassifier(args.kind, args.alpha, tokenizer=tokenizer, **settings)


def _stop_words(args: Namespace, data: RecordStream) -> list[str]:
    reader = read(args.stop_words, format="lines")
    reader.options.likely_encoding = next(iter(data.findings.encodings), None)
    try:
        lines = [record["text"] for record in reader]
    except ReadError:
        # The reader's remedy is --encoding, which is for the data files.
        raise ReadError(
            f"{args.stop_words} cannot be read as text; save it as UTF-8, with a word on each line"
        ) from None
    words = _listed_words(" ".join(lines))
    # A few words can be too few to show their encoding, so the user should see them.
    note(args, f"{counted(len(words), 'stop word')} from {args.stop_words}: {listing(words, 5)}")
    return words


def _listed_words(text: str) -> list[str]:
    """Read a JSON array, or words between separators, each perhaps in quotes."""
    with suppress(ValueError, RecursionError):
        if isinstance(array := json.loads(text), list) and all(isinstance(w, str) for w in array):
            return array
    words = re.findall(r"[^\s,，、]+", text)
    return [re.sub(r"""^\[?(["'])(.+)\1\]?$""", r"\2", word) for word in words]


def check_model_options(args: Namespace) -> None:
    """Refuse options that the kind of model would ignore."""
    for_text = _given(args, *_TEXT_OPTIONS, *_TOKENIZER_OPTIONS, *_TAG_OPTIONS)
    if args.table and for_text:
        flag = "--" + next(iter(for_text)).replace("_", "-")
        raise UsageError(f"{flag} is for models of text; leave it out, or leave out --table")
    if not args.table and (args.type or args.kind == "plain"):
        raise UsageError(f"{'--type' if args.type else '--model plain'} is for tables; add --table")


def priors_asked(args: Namespace, classes: Any) -> Any:
    if not isinstance(args.priors, dict):
        return None if args.priors == "training" else args.priors
    if getattr(args, "partial", False):  # The other classes are yet to come.
        labels = LabelMatcher(classes)
        return {labels.match(name) or name: share for name, share in args.priors.items()}
    return {class_named(name, classes, "--priors"): share for name, share in args.priors.items()}


def relabelling_asked(args: Namespace, classes: list[Label]) -> dict[Label, Label | None]:
    """Read OLD=NEW pairs and --drop. Labels are matched as those in a file are."""
    known, names = LabelMatcher(classes), dict[Label, str | None]()
    asked: list[tuple[Label, str | None]] = [
        (class_named(n, classes, "--drop"), None) for n in args.drop
    ]
    for pair in args.renames:
        # Labels such as <=50K hold signs of their own, so OLD is the longest that is a class.
        cuts = [sign.start() for sign in re.finditer("=", pair)]
        cut = max((c for c in cuts if known.match(pair[:c]) is not None), default=None)
        if cut is None:
            raise UsageError(
                f"{pair!r} names no class; write OLD=NEW, with OLD one of {listing(classes)}"
            )
        if not (name := pair[cut + 1 :].strip()):
            raise UsageError(f"{pair!r} gives no new label; to take a class out, use --drop")
        asked.append((known.match(pair[:cut]), name))
    for label, new in asked:
        if label in names:
            raise UsageError(f"the class {label!r} is named twice; name it once")
        names[label] = new
    numbered = not isinstance(classes[0], str)
    kept = LabelMatcher(label for label in classes if label not in names)
    # A new label that is missing stays None.
    labels = kept.tidy(list(names.values()), {})
    if numbered and all(re.fullmatch(r"-?[0-9]+", name) for name in names.values() if name):
        labels = [int(label) if isinstance(label, str) else label for label in labels]
    return dict(zip(names, labels, strict=True))


def decide_as_asked(model: DataModel, args: Namespace) -> DataModel:
    """Give a trained model the options of the group "deciding"."""
    if args.threshold is not None and args.target_accuracy is not None:
        raise UsageError("--target-accuracy chooses the --threshold; give only one of them")
    if args.threshold is not None:
        model.threshold = args.threshold
    if args.priors is not None:
        model.priors = priors_asked(args, model.classes_)
        if model.multilabel_ and model.priors is not None:
            raise UsageError("--priors shares one whole among classes, and tags do not; drop it")
        class_shares(model.priors, model.classes_.tolist(), model.class_count_)
    if args.tag_cutoff:
        if model.input_kind != "text" or not model.multilabel_:
            raise UsageError("--tag-cutoff is for a model with tags; for classes, give --priors")
        cutoffs = dict(model.tag_cutoffs or {})
        tags = list(dict.fromkeys([*model.classes_.tolist(), *cutoffs]))
        cutoffs |= {class_named(tag, tags, "--tag-cutoff"): p for tag, p in args.tag_cutoff}
        model.tag_cutoffs = {tag: p for tag, p in cutoffs.items() if p is not None} or None
    if args.target_accuracy is not None:
        model.threshold = model.threshold_for(args.target_accuracy)
        note(args, f"threshold {model.threshold:.6g}, chosen on held-out answers")
    return model
