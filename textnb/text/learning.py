"""Streaming labelled texts into a model, or out of it, a batch at a time."""

from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from textnb.blend.model import Check, Model
from textnb.blend.sample import Batch
from textnb.blend.sources import Sources
from textnb.core.csr import Array
from textnb.core.labels import is_tag_list
from textnb.core.source import joined
from textnb.core.targets import Targets, checked_weights, in_step
from textnb.core.threads import Helpers, in_threads
from textnb.io.errors import Option, OptionError
from textnb.naive_bayes.tally import NotLearnedError
from textnb.text.chunks import CHUNK_TEXTS, chunks_with_progress
from textnb.text.keys import content_keys
from textnb.text.source import TextSource
from textnb.text.terms import Documents, Scanned

TEXT = "text"  # the source's name in a model
# Memory while counting follows this, not the corpus. A text costs as much as a few entries.
_BATCH_ENTRIES, _ENTRIES_FOR_EACH_TEXT = 400_000, 8
# Each batch rewrites the rows of the common terms, so batches grow with the table.
_BATCH_SHARE = 1 / 16
# Pruning goes this far under max_terms, so that it is not needed again at the next update.
_PRUNE_TO = 0.9
# Pruning costs as much as many batches, so in mid-stream it waits for this many times max_terms.
_OVERSHOOT = 1.4
# The words of forgotten texts are shed once the vocabulary is this much larger than the counts.
_MOST_UNUSED_FACTOR, _MOST_UNUSED = 8, 10_000


class Chunk(NamedTuple):
    texts: list[str]
    labels: list[Any]
    weights: Array | None
    encoded: Mapping[str, Array] = {}  # by source, for those that read the texts themselves


def text_source(model: Model) -> TextSource:
    source = model.sources[TEXT]
    assert isinstance(source, TextSource)
    return source


def labelled_chunks(
    texts: Any, labels: Any, sample_weight: Any = None, most: int = CHUNK_TEXTS
) -> Iterator[Chunk]:
    """Read the streams in step. A text of weight zero is as good as absent."""
    if labels is None:
        raise ValueError("no labels were given; pass one for each text")
    streams = {"label": labels} | ({} if sample_weight is None else {"weight": sample_weight})
    done = 0
    chunks = chunks_with_progress(texts, "learning", most)
    for chunk, given, *rest in in_step(chunks, "texts", **streams):
        weights = checked_weights(rest[0], len(chunk), done) if rest else None
        done += len(chunk)
        if weights is not None and not weights.all():
            rows = weights.nonzero()[0].tolist()
            chunk, given, weights = (
                [chunk[r] for r in rows],
                [given[r] for r in rows],
                weights[rows],
            )
        if chunk:
            yield Chunk(chunk, given, weights)


def updated(
    model: Model | None,
    start: Callable[[bool], Model],
    labelled: Iterator[Chunk],
    sign: int,
    check: Check,
    max_terms: int | None = None,
    more_follows: Callable[[], bool] = lambda: False,
) -> Model | None:
    """Return the model after learning or forgetting. If this raises, it is as it was.

    With no model, `start` makes an empty one, given whether the labels are lists of tags.
    `more_follows` says, once the texts have run out, whether the caller has a further step.
    """
    if (first := next(labelled, None)) is None:
        return model
    is_ours = model is None
    current = model or start(is_tag_list(first.labels[0]))
    stream = batches(lambda: current, chain([first], labelled))
    unfinished: Callable[[], Model] | None = None
    with Helpers(1) as helpers:
        for batch, more in stream:
            if unfinished:
                current, unfinished = unfinished(), None
            if (more or more_follows()) and not is_ours:
                # One batch commits whole or not at all. Several must be tried on a copy.
                current, is_ours = deepcopy(current), True
            update = partial(_after_batch, current, batch, sign, check)
            may_prune = max_terms and len(text_source(current).vocabulary) > max_terms * _OVERSHOOT
            # The next batch can be numbered meanwhile, unless this update needs the vocabulary:
            # to prune it, or for a model in use to judge the batch.
            if more and not may_prune and model is None:
                unfinished = helpers.start(update)
            else:
                current = within_limits(update(), max_terms, _OVERSHOOT if more else 1)
    return current


def batches(model: Callable[[], Model], labelled: Iterator[Chunk]) -> Iterator[tuple[Batch, bool]]:
    """Yield each batch, and whether the input goes on after it.

    A batch is numbered by the vocabulary that `model` has once the last batch has been taken.
    """
    finder, is_tuned = text_source(model()).finder, model().tuning is not None

    def scanned(chunk: Chunk) -> tuple[Scanned, Array, Chunk]:
        scan = finder.scan(chunk.texts)
        keys = content_keys(scan.spans) if is_tuned else np.zeros(len(chunk.texts), np.uint64)
        return scan, keys, chunk._replace(texts=[])

    parts: list[tuple[Documents, Array, Chunk]] = []
    size = 0
    for scan, keys, chunk in in_threads(scanned, labelled, busy=True):
        if size >= max(_BATCH_ENTRIES, _BATCH_SHARE * text_source(model()).table.entries):
            batch, parts, size = _joined(parts), [], 0
            yield batch, True
        # In a text to forget, a new word gets a number but no count, so the table refuses it.
        parts.append((documents := text_source(model()).documents(scan, learn=True), keys, chunk))
        size += len(documents.terms.indices) + _ENTRIES_FOR_EACH_TEXT * len(keys)
        size += sum(column.size for column in chunk.encoded.values())
    if parts:
        batch, parts = _joined(parts), []
        yield batch, False


def learned_batches(model: Model, labelled: Iterator[Chunk]) -> Iterator[Batch]:
    """Yield batches that the model has learned. Subtracting them from a copy is the test."""
    source, tally = text_source(model), model.tally
    left = deepcopy(source.table)
    for batch, _ in batches(lambda: model, labelled):
        targets = batch.targets
        try:
            if targets.multilabel != tally.multilabel or not {*targets.classes} <= {*tally.classes}:
                raise NotLearnedError
            if not left.dropped:
                own = source.counted(batch.encoded[TEXT], targets.among(tally.classes))
                (left := left.plus(own.table, -1)).commit()
        except NotLearnedError:
            raise OptionError(
                "retune needs texts that were learned, each with its label; give new ones to ",
                Option("partial_fit", "`textnb learn`"),
            ) from None
        yield batch


def within_limits(model: Model, max_terms: int | None, overshoot: float = 1) -> Model:
    source = text_source(model)
    size = source.table.size
    if max_terms is not None and size > max_terms * overshoot:
        return keeping(model, source.commonest(max(int(max_terms * _PRUNE_TO), 1)))
    if len(source.vocabulary) > _MOST_UNUSED_FACTOR * size + _MOST_UNUSED:
        return keeping(model, source.table.terms())
    return model


def keeping(model: Model, terms: Array) -> Model:
    return model.with_sources(Sources({**model.sources, TEXT: text_source(model).keeping(terms)}))


def _after_batch(model: Model, batch: Batch, sign: int, check: Check) -> Model:
    sources: Mapping[str, Any] = model.sources
    columns = batch.encoded.items()
    counts = Sources({name: sources[name].counted(own, batch.targets) for name, own in columns})
    return model.updated(batch, counts, sign, check)


def _joined(parts: list[tuple[Documents, Array, Chunk]]) -> Batch:
    documents, keys, labelled = map(list, zip(*parts, strict=True))
    labels = list(chain.from_iterable(chunk.labels for chunk in labelled))
    weights = None if labelled[0].weights is None else joined([chunk.weights for chunk in labelled])
    targets = Targets.of_labels_or_tags(labels, weights)
    if targets.multilabel and targets.classes == [0, 1] and _are_indicators(labels):
        raise ValueError("the labels look like rows of 0 and 1; make them an array, or list tags")
    others = {name: joined([c.encoded[name] for c in labelled]) for name in labelled[0].encoded}
    return Batch({TEXT: joined(documents), **others}, targets, joined(keys))


def _are_indicators(labels: list[Any]) -> bool:
    rows = set(map(tuple, labels))
    return len(rows) > 1 and len(set(map(len, rows))) == 1 and len(labels[0]) > 1
