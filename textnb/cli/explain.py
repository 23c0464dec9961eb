"""The commands that look into a model: inspect and explain."""

import json
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable
from typing import Any

from textnb.blend.classifier import BlendedClassifier
from textnb.cli.console import UsageError, as_json, note
from textnb.cli.models import DataModel, decide_as_asked, open_model
from textnb.core.classifier import Classifier
from textnb.inspection import describe
from textnb.io.batch import fold, listing
from textnb.io.guess.columns import as_list
from textnb.io.labels import class_named
from textnb.io.terminal import aligned, printable
from textnb.loading import restored

# The terms of a class take a pass over the vocabulary, and a screen holds only so many classes.
_CLASSES_WITH_TERMS = 100
_SIGNS = {
    r"^\^ ": "^ is the start of the text",
    r"\S … \S": "a … b has one or two words between a and b",
    r"\w…$": "abcde… is any word that begins so",
}


def held_out_line(facts: dict[str, Any]) -> str:
    if facts["held_out_accuracy"] is None or facts["multilabel"]:
        return ""
    figures = f"{facts['held_out_accuracy']:.1%}"
    if (alike := facts["accuracy_with_repeats"]) is not None:
        figures = (
            f"{alike:.1%} on texts like these, many of which repeat; {figures} on texts never seen"
        )
    baseline = f"always the commonest class: {facts['majority_baseline']:.1%}"
    return f"held-out accuracy {figures} ({baseline})"


def run_inspect(args: Namespace) -> None:
    model = restored(args.model)
    facts = describe(model, args.model, os.path.getsize(args.model))
    largest = (-model.class_count_).argsort(kind="stable")[:_CLASSES_WITH_TERMS]
    terms = {}
    if isinstance(model, BlendedClassifier):
        labels = model.classes_[sorted(largest)].tolist()
        terms = {str(label): model.top_terms(label, args.top) for label in labels}
    if args.json:
        facts["top_terms"] = {k: [term._asdict() for term in top] for k, top in terms.items()}
        print(as_json(facts, indent=2))
        return
    print(aligned(_overview(facts), left=2))
    sizes = [["class", "documents"], *([k, f"{n:,}"] for k, n in facts["classes"].items())]
    if cutoffs := facts.get("tag_cutoffs"):
        shown = (f"{cutoffs[k]:.3f}" if k in cutoffs else "" for k in facts["classes"])
        sizes = [[*row, cutoff] for row, cutoff in zip(sizes, ["cutoff", *shown], strict=True)]
    telling = ["telling terms" if terms else ""]
    telling += [", ".join(top.term for top in terms.get(label, ())) for label in facts["classes"]]
    print()
    for row, words in zip(aligned(sizes).split("\n"), telling, strict=True):
        print(f"{row}  {printable(words)}".rstrip())
    if "columns" in facts:
        rows = [
            [name, column["type"], "" if column["weight"] is None else f"{column['weight']:.2f}"]
            for name, column in facts["columns"].items()
        ]
        print("\n" + aligned([["column", "type", "weight"], *rows], left=2))
    _explain_signs(args, model, (top.term for tops in terms.values() for top in tops))


def _explain_signs(args: Namespace, model: Classifier, terms: Iterable[str]) -> None:
    shown = "\n".join(terms)
    meanings = [meaning for sign, meaning in _SIGNS.items() if re.search(sign, shown, re.MULTILINE)]
    # In a table, a long cell is cut short with the same dots.
    if meanings and model.input_kind != "table":
        sys.stdout.flush()  # The key follows the terms, even where both streams go to one pipe.
        note(args, "; ".join(meanings))


def _overview(facts: dict[str, Any]) -> list[tuple[str, str]]:
    rows = [
        ("kind", facts["kind"] + ", multi-label" * facts["multilabel"]),
        ("size", f"{facts['bytes'] / 1e6:,.2f} MB"),
        ("documents", f"{facts['documents']:,}"),
    ]
    if "terms" in facts:
        dropped = ", after dropping rare ones" if facts["dropped_terms"] else ""
        rows.append(("terms", f"{facts['terms']:,}{dropped}"))
    if line := held_out_line(facts):
        rows.append(("held out", line.removeprefix("held-out ")))
    columns = facts["trained_on"] or {}
    if columns.get("text"):
        rows.append(("text column", listing(columns["text"])))
    if columns.get("label"):
        rows.append(("label column", listing(as_list(columns["label"]))))
    settings = dict(facts["settings"])
    settings |= {k: v for k, v in (settings.pop("tokenizer", None) or {}).items() if v}
    if "stop_words" in settings:
        settings["stop_words"] = listing(settings["stop_words"], 8)
    return rows + [(k.replace("_", " "), str(v)) for k, v in settings.items() if v is not None]


def run_explain(args: Namespace) -> None:
    model = decide_as_asked(open_model(args.model), args)
    label, against = (
        None if name is None else class_named(name, model.classes_, flag)
        for name, flag in ((args.label, "--for"), (args.against, "--against"))
    )
    words = args.words
    if words == ["-"]:
        words = [sys.stdin.buffer.read().decode(errors="replace").rstrip("\r\n")]
    subject = _subject(model, words)
    explanation = model.explain(subject, label, against)
    if args.json:
        fields = ("label", "against", "probability", "score", "baseline")
        result = {name: getattr(explanation, name) for name in fields}
        print(as_json(result | {"terms": [term._asdict() for term in explanation]}, indent=2))
    else:
        explanation.show(args.top)
        strongest = sorted(explanation, key=lambda term: -abs(term.contribution))[: args.top]
        _explain_signs(args, model, (term.term for term in strongest))
    if model.classify(subject).unsure:
        note(args, "the model is unsure of this one")


def _subject(model: DataModel, words: list[str]) -> Any:
    """Return a row for a table model, or for a model of several texts whose columns are named."""
    if model.input_kind == "table":
        return _row(words, list(model.column_types_))
    trained_on = model.trained_on or {}
    columns = trained_on.get("text", [])
    if len(columns) > 1 and trained_on.get("named", True):
        # A plain text may hold signs and braces too.
        names = _json_object(words) or [word.split("=")[0] for word in words if "=" in word]
        if not set(map(fold, columns)).isdisjoint(map(fold, names)):
            return _row(words, columns)
    return " ".join(words)


def _json_object(words: list[str]) -> dict[str, Any] | None:
    try:
        value = json.loads(" ".join(words))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _row(words: list[str], columns: list[str]) -> dict[str, Any]:
    """Read COLUMN=VALUE pairs or one JSON object. A column left out is a missing cell."""
    if words[0].lstrip().startswith("{"):
        try:
            given = json.loads(" ".join(words))
        except (ValueError, RecursionError) as error:
            raise ValueError(f"the row is not one JSON object ({error})") from None
    elif all("=" in word for word in words):
        given = dict(word.split("=", 1) for word in words)
    else:
        raise UsageError(
            f"give a row as COLUMN=VALUE ..., with columns from {listing(columns)}; "
            "quote a value that has spaces"
        )
    names = {fold(name): name for name in columns}
    if unknown := [name for name in given if fold(name) not in names]:
        raise ValueError(f"the model has no column {unknown[0]!r}; choose from {listing(columns)}")
    return dict.fromkeys(columns) | {names[fold(name)]: cell for name, cell in given.items()}
