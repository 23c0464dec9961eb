"""A text model's weights, in words."""

from collections import defaultdict
from collections.abc import Callable
from itertools import starmap

import numpy as np

from textnb.core.csr import Array, Rows
from textnb.core.explanation import Contribution, Reasons, along
from textnb.naive_bayes.scorer import TermScorer
from textnb.naive_bayes.weights import Weights
from textnb.text.characters import as_written
from textnb.text.terms import Scanned, TermFinder
from textnb.text.tokens.highlights import highlights
from textnb.text.vocabulary import FIELD, GAPPED, PREFIX, START_SIGN, Vocabulary, spelled

# Without smoothing a term can rule a class out. It is shown as the largest finite log-odds.
_RULED_OUT = 745.0
# Weights are derived only for this many terms of a class, chosen from their counts.
_TOP_CANDIDATES = 5000


def _contrasts(weights: Weights, direction: Array) -> Array:
    """Return each term's weights summed along `direction`, which has a number for each class."""
    sums = weights.seen.times(direction[:, None])[:, 0]
    sums = sums + weights.factors @ (weights.basis @ direction)
    real: Array = sums.real - _RULED_OUT * sums.imag
    # What is left of weights that cancel is rounding error.
    return np.where(np.abs(real) < 1e-13, 0, real)


def reasons(
    finder: TermFinder, vocabulary: Vocabulary, scorer: TermScorer, text: str, direction: Array
) -> Reasons:
    """Return what each known term adds to the score, and each word's share of that."""
    scanned = finder.scan([text])
    found = occurrences(finder, vocabulary, scorer.table.knows, scanned)
    if not len(found[0]):
        return Reasons([], 0.0)
    terms, repeats = np.unique(found[0], return_counts=True)
    counted = np.ones_like(repeats) if finder.binary else repeats
    known = counted.sum(keepdims=True)
    weights = scorer.weights(terms)
    sums = weights.sums(Rows(np.array([0, len(terms)]), np.arange(len(terms)), counted))
    scale = counted * scorer.rule.scale(sums, known)
    # The blend's corrections do not read a term's counts by class, so they join the baseline.
    values = _contrasts(scorer.weights(terms, scorer.rule.uncorrected()), direction) * scale
    corrected = _contrasts(weights, direction) * scale
    absent = scorer.rule.evidence(np.zeros((1, len(direction))), known)[0]
    baseline = along(absent, direction) + float((corrected - values).sum())
    words = spread_over_words(finder, text, scanned, found, values)
    return words._replace(baseline=baseline)


def spread_over_words(
    finder: TermFinder, text: str, scanned: Scanned, found: Array, values: Array
) -> Reasons:
    """Name and highlight `occurrences`, given what each distinct term adds, in rising order."""
    numbers, firsts, lasts, forms = found
    _, examples, which, repeats = np.unique(numbers, True, True, True)
    # A term's contribution is spread evenly over its occurrences, half at either end.
    halves = (values / repeats / 2)[which]
    ends = np.concatenate([np.where(firsts < 0, lasts, firsts), lasts])
    shares = np.bincount(ends, np.tile(halves, 2), scanned.spans.indptr[-1])
    described = (array[examples] for array in (firsts, lasts, forms))
    named = _named(scanned, values, *described)
    return Reasons(named, 0.0, highlights(finder.tokenizer, text, shares))


def occurrences(
    finder: TermFinder,
    vocabulary: Vocabulary,
    frequency: Callable[[Array], Array],
    scanned: Scanned,
) -> Array:
    """Return the known terms of a text: their numbers, first and last tokens, and forms.

    Token -1 is the start of the text.
    """
    ngrams, others, _ = finder.numbers(scanned, vocabulary)
    places = np.arange(len(ngrams[0]))
    found = [
        np.stack([numbers, places - length + 1, places, np.full(len(places), length)])
        for length, numbers in enumerate(ngrams, finder.shortest)
    ]
    if extras := scanned.extras:
        firsts = np.where(extras.forms == PREFIX, extras.anchors, extras.after_heads - 1)
        found.append(np.stack([others, firsts, extras.anchors, extras.forms]))
    stacked = np.hstack(found)
    return stacked[:, frequency(stacked[0]) > 0]


def _named(scanned: Scanned, values: Array, *places: Array) -> list[Contribution]:
    # Names come from the text, since the vocabulary takes time in proportion to its size.
    tokens = [*scanned.spans.strings(), START_SIGN]
    prefix_of = {}
    if extras := scanned.extras:
        is_prefix = extras.forms == PREFIX
        prefix_of = dict(zip(extras.anchors[is_prefix], extras.tails[is_prefix], strict=True))
    by_name: defaultdict[str, float] = defaultdict(float)
    prefixes = []
    listed = (array.tolist() for array in (values, *places))
    for value, first, last, form in zip(*listed, strict=True):
        if form == PREFIX:
            name = spelled("", tokens[prefix_of[last]], form)
            prefixes.append((name, as_written(tokens[last]), value))
        elif form in (GAPPED, FIELD):
            by_name[spelled(as_written(tokens[first]), as_written(tokens[last]), form)] += value
        else:
            by_name[as_written(" ".join(tokens[at] for at in range(first, last + 1)))] += value
    # A prefix joins its word, which is what a reader looks for, unless the two disagree.
    apart = [(name, value) for name, word, value in prefixes if by_name.get(word, 0) * value < 0]
    for _, word, value in prefixes:
        if by_name[word] * value >= 0:
            by_name[word] += value
    by_name.update(apart)
    return list(starmap(Contribution, by_name.items()))


def distinctive_terms(
    vocabulary: Vocabulary, scorer: TermScorer, place: int, count: int
) -> list[Contribution]:
    """Return words and n-grams, each with its weight times its excess share of a class's texts."""
    table, totals = scorer.table, scorer.table.totals
    if not table.entries:
        return []
    direction = np.zeros(table.width)
    if not table.multilabel:
        direction -= 1 / max(table.width - 1, 1)
    direction[place] = 1
    terms, held = table.column(place)
    readable = vocabulary.forms.take(terms) < GAPPED
    terms, held = terms[readable], held[readable]
    others = max(totals.all_documents - totals.documents[place], 1e-300)
    share, elsewhere = (
        held / totals.documents[place],
        (table.document_frequency(terms) - held) / others,
    )
    # By weight alone, the best terms would all be chance rarities.
    excess = share - elsewhere
    best = np.argsort(-(excess**3 / share**2), kind="stable")[: max(_TOP_CANDIDATES, 2 * count)]
    best = best[excess[best] > 0]
    weights = _contrasts(scorer.weights(terms[best], scorer.rule.uncorrected()), direction)
    typical = np.array([totals.all_occurrences / totals.all_documents])
    weights *= excess[best] * scorer.rule.scale(np.zeros((1, table.width)), typical)
    return best_terms(vocabulary, terms[best], weights, count)


def best_terms(
    vocabulary: Vocabulary, terms: Array, weights: Array, count: int
) -> list[Contribution]:
    # Ties at the end are kept, so that names can settle them whatever the terms' numbers.
    top = (weights > 0) & (weights >= np.sort(weights)[-count:].min(initial=np.inf))
    names = map(as_written, vocabulary.names(terms[top]))
    return list(map(Contribution, names, weights[top].tolist()))
