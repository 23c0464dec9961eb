"""Labels as users give them, and the sorted classes and priors that follow from them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Literal

import numpy as np

from textnb.core.csr import Array
from textnb.core.estimator import check_number
from textnb.core.frames import cells_of, columns_of, is_frame
from textnb.io.batch import QUOTED_CHARACTERS
from textnb.io.modelfile import expect

Label = str | int | float
Priors = Literal["balanced"] | Mapping[Any, float] | Sequence[float] | None

_TAG_LISTS = (list, tuple, set, frozenset, np.ndarray)


def is_tag_list(label: object) -> bool:
    return isinstance(label, _TAG_LISTS)


def one_column(values: Any, what: str) -> Iterable[Any]:
    """Return an iterable of single items, refusing what would iterate as something else."""
    values = cells_of(values)
    if isinstance(values, str | bytes):
        raise TypeError(f"expected many {what} but got one string; put it in a list")
    if isinstance(values, Mapping | set | frozenset) or not (
        isinstance(values, Iterable) or is_frame(values)
    ):
        raise TypeError(f"expected a list of {what}, not {type(values).__name__}")
    shape = getattr(values, "shape", None)
    if shape is not None and len(shape) != 1:
        if len(shape) != 2 or shape[1] != 1:
            raise ValueError(
                f"expected one column of {what} but got a table of shape {shape}; select one column"
            )
        values = columns_of(values)[0][1] if is_frame(values) else np.asarray(values)[:, 0]
    # Iterating over an array or a Series would box each item on the way.
    items: Iterable[Any] = values.tolist() if hasattr(values, "tolist") else values
    return items


def _plain(label: Any) -> Label:
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, str | int) or (isinstance(label, float) and label.is_integer()):
        return label
    if isinstance(label, float) and math.isfinite(label):
        raise ValueError(f"the label {label!r} is continuous; use strings or whole numbers")
    raise ValueError(
        f"a label is {label!r}; labels are strings or whole numbers, so drop or label that row"
    )


def sorted_classes(labels: Iterable[Any]) -> list[Label]:
    """Return the distinct labels, checked and in order."""
    try:
        distinct = set(labels)
    except TypeError:
        raise ValueError(
            "some labels are lists or dicts; give each input one label, or each a list of tags"
        ) from None
    classes: list[Any] = [_plain(label) for label in distinct]
    words = [label for label in classes if isinstance(label, str)]
    if 0 < len(words) < len(classes):
        number = min(set(classes).difference(words))
        raise ValueError(
            f"the labels mix strings and numbers ({min(words)!r}, {number!r}); use one kind"
        )
    return sorted(classes)


def stored_classes(labels: Any) -> list[Label]:
    """Return the classes listed in a model file, checked."""
    expect(isinstance(labels, list) and sorted_classes(labels) == labels, "classes")
    return list(labels)


def class_array(classes: Sequence[Label]) -> Array:
    # NumPy's own string type pads every label to the longest and drops trailing NULs, and it
    # would turn huge integers into floats.
    exact = all(
        not isinstance(end, str) and abs(end) < 2**63 for end in (*classes[:1], *classes[-1:])
    )
    return np.array(classes, dtype=None if exact else object)


def positions(labels: Iterable[Any], classes: Sequence[Label]) -> Array:
    """Return each label's place among the classes."""
    places = {label: place for place, label in enumerate(classes)}
    try:
        return np.fromiter(map(places.__getitem__, labels), np.int32)
    except KeyError as error:
        shown = ", ".join(map(repr, classes[:20])) + ", ..." * (len(classes) > 20)
        raise ValueError(
            f"the model has no class {error.args[0]!r}; its classes are: {shown}"
        ) from None


def check_kind_of_labels(labels: Sequence[Any], multilabel: bool) -> None:
    """Refuse labels that a model's answers cannot be compared with."""
    if is_tag_list(labels[0]) != multilabel:
        wanted = "a list of tags" if multilabel else "one label"
        raise ValueError(
            f"the model gives {wanted} to each input, but the first label is "
            f"{repr(labels[0])[:QUOTED_CHARACTERS]}; give {wanted} for each"
        )


def flat_labels(labels: Sequence[Any], multilabel: bool) -> Iterable[Any]:
    """Return the labels, or the tags of all the lists in turn."""
    if multilabel and not all(map(is_tag_list, labels)):
        stray = next(label for label in labels if not is_tag_list(label))
        raise ValueError(f"the label {stray!r} is not a list of tags, as the others are; wrap it")
    return chain.from_iterable(labels) if multilabel else labels


def origins(old: Sequence[Any], new: Sequence[Any]) -> Array:
    """Return where each new item stood among the old ones, or -1."""
    places = {item: place for place, item in enumerate(old)}
    return np.array([places.get(item, -1) for item in new], np.intp)


def regrouped(by_class: Array, origins: Array, fill: float = 0) -> Array:
    """Rearrange the first axis: row `j` is the old row `origins[j]`, or `fill` where that is -1."""
    spare = np.full((1, *by_class.shape[1:]), fill, by_class.dtype)
    table: Array = np.concatenate([by_class, spare])[origins]
    return table


def plain_priors(priors: Any) -> Any:
    """Return checked priors as JSON can hold them: shares by label become [label, share] pairs."""
    if priors is None or (isinstance(priors, str) and priors == "balanced"):
        return priors
    if hasattr(priors, "items"):
        shares = dict(priors.items())
        return [[label, _share(shares[label])] for label in sorted_classes(shares)]
    if isinstance(priors, str) or not isinstance(priors, Iterable):
        raise ValueError(
            f'priors must be None, "balanced", or a share for each class, not {priors!r}'
        )
    return [_share(share) for share in priors]


def restored_priors(plain: Any) -> Any:
    by_label = isinstance(plain, list) and plain and isinstance(plain[0], list)
    return dict(plain) if by_label else plain


def _share(value: Any) -> float:
    return check_number("each share in priors", value, 0)


def class_shares(priors: Any, classes: Sequence[Label], class_counts: Array) -> Array:
    """Return the prior of each class. Given shares may name classes that are yet to come."""
    given = restored_priors(plain_priors(priors))
    if given is None:
        shares = class_counts.astype(float)
    elif given == "balanced":
        shares = (class_counts > 0).astype(float)
    elif isinstance(given, dict):
        if missing := [label for label in classes if label not in given]:
            raise ValueError(f"priors has no share for the class {missing[0]!r}; add one")
        shares = np.array([given[label] for label in classes])
    elif len(given) == len(classes):
        shares = np.array(given)
    else:
        raise ValueError(
            f"priors has {len(given)} shares for {len(classes)} classes; "
            "give one for each, or a dict of shares by label"
        )
    if len(classes) and not shares.any():
        raise ValueError("the priors are all zero; give at least one class a share")
    normalised: Array = shares / shares.sum()
    return normalised


def log_shares(shares: Array) -> Array:
    with np.errstate(divide="ignore"):
        logs: Array = np.log(shares)
    return logs
