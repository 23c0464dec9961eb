"""A text model's weights, in words."""

import numpy as np

from textnb.models.explanation import Contribution, Highlight
from textnb.models.rows import Array, run_starts
from textnb.models.scorer import Scorer
from textnb.text.memory import Memory
from textnb.text.vocabulary import START_SIGN

# Without smoothing a term can rule a class out. It is shown as the largest finite log-odds.
_RULED_OUT = 745.0


def contrasts(scorer: Scorer, terms: Array, direction: Array) -> Array:
    """Return each term's weights summed along `direction`, which has a number for each class."""
    weights = scorer.weights(terms)
    sums = weights.seen.times(direction[:, None])[:, 0] + weights.factors @ (
        weights.basis @ direction
    )
    real: Array = sums.real - _RULED_OUT * sums.imag
    # What is left of weights that cancel is rounding error.
    return np.where(np.abs(real) < 1e-13, 0, real)


def contributions(
    memory: Memory, text: str, direction: Array
) -> tuple[list[Contribution], tuple[Highlight, ...]]:
    """Return what each known term adds to the text's score, and what each word's share is."""
    finder = memory.settings.finder
    scanned = finder.scan([text])
    numbers = finder.numbers(scanned, memory.vocabulary)
    lasts, columns = (memory.table.everywhere(numbers) > 0).nonzero()
    if not len(lasts):
        return [], ()
    firsts = lasts - columns - (finder.shortest - 1)
    terms, examples, which, repeats = np.unique(numbers[lasts, columns], True, True, True)
    counted = np.ones_like(repeats) if finder.binary else repeats
    values = contrasts(memory.scorer, terms, direction) * counted
    values *= memory.scorer.rule.scale(counted.sum(keepdims=True))

    tokens = [START_SIGN, *scanned.spans.strings()]
    spans = zip(firsts[examples].tolist(), lasts[examples].tolist(), strict=True)
    names = [" ".join(tokens[first + 1 : last + 2]) for first, last in spans]
    ranked = sorted(
        map(Contribution, names, values.tolist()), key=lambda c: (-c.contribution, c.term)
    )

    # A term's contribution is spread evenly over its occurrences and their words.
    firsts = np.maximum(firsts, 0)
    each = (values / repeats)[which] / (lasts - firsts + 1)
    steps = np.bincount(firsts, each, len(tokens)) - np.bincount(lasts + 1, each, len(tokens))
    starts, ends = finder.tokenizer.locate(text)
    # Several tokens can come from one character, or one word.
    opens = run_starts(starts)
    opens[1:] &= starts[1:] >= ends[:-1]
    words = opens.nonzero()[0]
    shares = np.add.reduceat(steps.cumsum()[:-1], words)
    stops = np.maximum.reduceat(ends, words)
    return ranked, tuple(map(Highlight, starts[words].tolist(), stops.tolist(), shares.tolist()))


def distinctive_terms(memory: Memory, place: int, count: int) -> list[Contribution]:
    """Return the terms that tell a class from the others best, with their weights for it."""
    table = memory.table
    direction = np.zeros(len(table.classes))
    if not memory.multilabel:
        direction -= 1 / max(len(direction) - 1, 1)
    direction[place] = 1
    terms, held = table.column(place)
    elsewhere = table.everywhere(terms) - held
    ours = table.margins.by_class.occurrences[place] + 1
    theirs = table.margins.occurrences - ours + 2
    # The z-score of the log ratio: the heaviest weights alone would all be chance rarities.
    pooled = (held + elsewhere) / (ours + theirs)
    surprise = (held / ours - elsewhere / theirs) / np.sqrt(pooled)
    merit = surprise * np.log((held + 0.5) / ours / ((elsewhere + 0.5) / theirs)).clip(0.01)
    best = np.argsort(-merit, kind="stable")[: 2 * count + 20]
    best = best[surprise[best] > 0]
    weights = contrasts(memory.scorer, terms[best], direction)
    named = zip(
        (-merit[best]).tolist(), memory.vocabulary.names(terms[best]), weights.tolist(), strict=True
    )
    return [Contribution(name, weight) for _, name, weight in sorted(named) if weight > 0][:count]
