"""An evaluation as one HTML page that needs no script and loads nothing."""

from importlib.resources import files
from typing import Any

from textnb.core.labels import Label
from textnb.evaluation import plots
from textnb.evaluation.drawing import matplotlib
from textnb.evaluation.markup import Html, joined, table, tag
from textnb.evaluation.mistakes import mistake_card
from textnb.evaluation.results import (
    TRADEOFF_HEADER,
    Evaluation,
    headlines,
    percent,
    repeats_note,
    scope,
    shortened,
    tradeoff_rows,
    unseen_warning,
    weakest,
)
from textnb.io.atomic import PathLike, replacing
from textnb.io.modelfile import check_results_target

# How much a page can show and stay legible.
_MATRIX_CLASSES = 80
_LISTED_CLASSES = 100
_CONFUSIONS = 10
_TOP_TERMS = 8
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)


def write_report(
    path: PathLike, result: Evaluation, model: object = None, title: str = "Evaluation"
) -> None:
    """Write the page. With the `model` that was evaluated, it has top terms and highlighted words.

    The page quotes the inputs of `result.mistakes`. A failure leaves an old file as it was.
    """
    check_results_target(path)
    page = report_html(result, model, title).encode(errors="replace")
    with replacing(path) as stream:
        stream.write(page)


def report_html(result: Evaluation, model: object = None, title: str = "Evaluation") -> str:
    if not isinstance(result, Evaluation):
        raise TypeError(
            f"expected the result of evaluate or cross_validate, not {type(result).__name__}; "
            "call write_report(path, evaluate(model, X, y), model)"
        )
    # The page is white, whatever style the caller has chosen for other plots.
    with matplotlib("style").context("default"):
        sections = {
            "Confusion": _confusion(result),
            "Calibration": _calibration(result),
            "Tags" if result.multilabel else "Classes": _classes(result, model),
            "Mistakes": _mistakes(result, model),
        }
    sections = {name: section for name, section in sections.items() if section}
    repeats = repeats_note(result)
    warnings = repeats and f"{repeats} This page is about texts never seen.", unseen_warning(result)
    figures = (
        tag("div", tag("dt", name), tag("dd", tag("b", value), tag("small", note)))
        for name, value, note in headlines(result)
    )
    body = tag(
        "body",
        tag("h1", title),
        _note(scope(result), "" if model is None else f" · {shortened(repr(model), 200)}"),
        tag("nav", *(tag("a", name, href=f"#{name.lower()}") for name in sections)),
        *(tag("p", warning, kind="warning") for warning in warnings if warning),
        tag("dl", *figures),
        *(tag("section", section, id=name.lower()) for name, section in sections.items()),
    )
    style = Html(files("textnb.evaluation").joinpath("report.css").read_text("utf-8"))
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n"


def _note(*words: object) -> Html:
    return tag("p", *words, kind="note")


def _figure(figure: Any, description: str) -> Html:
    kind = "large" * bool(figure.get_figwidth() > 7.5)
    return tag("figure", Html(plots.to_svg(figure)), kind=kind, **{"aria-label": description})


def _label(label: Label) -> Html:
    return tag("bdi", shortened(label))


def _confusion(result: Evaluation) -> Html:
    if result.multilabel:
        return Html()
    classes = len(result.per_class)
    shown = classes if classes <= _MATRIX_CLASSES else _MATRIX_CLASSES // 2
    note = "Documents by given and predicted label. Blue is right, orange is wrong."
    if shown < classes:
        note += f" These are the {shown} of {classes:,} classes with the most mistakes."
    matrix = _figure(plots.plot_confusion(result, classes=shown), "Confusion matrix")
    rows = [
        [_label(given), _label(predicted), f"{n:,}", percent(n / result.per_class[given].support)]
        for given, predicted, n in result.confusions()[:_CONFUSIONS]
    ]
    header = ["given", "mistaken for", "documents", "share of given"]
    commonest = table(header, rows, range(2, 4)) if rows else ""
    return joined(
        tag("h2", "Confusion matrix"), _note(note), tag("div", matrix, commonest, kind="pair")
    )


def _calibration(result: Evaluation) -> Html:
    reliability = tag(
        "section",
        tag("h2", "Reliability"),
        _note("Under the line is too confident. A dot's size is its documents."),
        _figure(plots.plot_reliability(result), "Reliability diagram"),
    )
    rows = tradeoff_rows(result)
    unsure = tag(
        "section",
        tag("h2", "Accuracy against the share left unsure"),
        _note("What a higher threshold would buy."),
        _figure(plots.plot_unsure(result), "Accuracy against the share left unsure"),
        table(TRADEOFF_HEADER, rows, range(3)) if rows else "",
    )
    return tag("div", reliability, unsure, kind="pair")


def _classes(result: Evaluation, model: Any) -> Html:
    kind = "tag" if result.multilabel else "class"
    header = [kind, "precision", "recall", "F1", "", "support"]
    labels = weakest(result, _LISTED_CLASSES)
    rows = [_scores(result, label) for label in labels]
    if has_terms := hasattr(model, "top_terms"):
        known = set(model.classes_.tolist())
        for label, row in zip(labels, rows, strict=True):
            row.append(_top_terms(model, label) if label in known else "never seen in training")
    note, everything = f"Support is the number of documents that have the {kind}.", Html()
    if len(labels) < len(result.per_class):
        note += f" These are the {len(labels)} with the most mistakes."
        all_rows = table(header, (_scores(result, label) for label in result.labels), range(1, 6))
        everything = tag("details", tag("summary", f"All {len(result.per_class):,}"), all_rows)
    return joined(
        tag("h2", f"Scores{' and top terms' * has_terms} by {kind}"),
        _note(note),
        table(header + ["top terms"] * has_terms, rows, range(1, 6)),
        everything,
    )


def _scores(result: Evaluation, label: Label) -> list[object]:
    precision, recall, f1, support, _ = result.per_class[label]
    bar = tag("span", tag("span", style=f"width:{f1:.0%}"), kind="bar")
    return [_label(label), *map(percent, (precision, recall, f1)), bar, f"{support:,}"]


def _top_terms(model: Any, label: Label) -> Html:
    chips = (
        tag("span", shortened(term), title=f"{weight:+.2f}")
        for term, weight in model.top_terms(label, _TOP_TERMS)
    )
    return tag("div", *chips, kind="chips")


def _mistakes(result: Evaluation, model: object) -> Html:
    if not result.mistakes:
        return Html()
    # The folds' models made these mistakes, and another model's reasons would not be theirs.
    explainer = None if result.fold_accuracies else model
    wrong = round(result.documents * (1 - result.accuracy))
    note = f"{len(result.mistakes):,} of {wrong:,}. Some may be mistakes in the labels."
    if hasattr(explainer, "explain"):
        note += " Orange misled the model and blue did not; the numbers are log-odds."
    cards = (mistake_card(mistake, explainer) for mistake in result.mistakes)
    return joined(tag("h2", "Most confident mistakes"), _note(note), *cards)
