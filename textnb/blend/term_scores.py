"""Scoring documents under a recipe: blended, or part by part with their own counts left out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from textnb.blend.weightings import GROUPS, Derived, Recipe, Sizes
from textnb.core.csr import Array, Rows, run_starts
from textnb.core.targets import Targets
from textnb.core.threads import in_threads
from textnb.naive_bayes.counts import CountTable, TermCounts, Totals
from textnb.naive_bayes.tally import difference
from textnb.naive_bayes.weights import Weights

_WORTH_THREADS = 50_000  # entries
_TERM_BITS, _DOCUMENT_BITS = 32, 24
# A block of terms has this many weights. Deriving one term's takes as much memory as the second.
_BLOCK_WEIGHTS, _DERIVING_WEIGHTS = 1 << 20, 100


@dataclass(frozen=True)
class BlendRule:
    recipe: Recipe
    coefficients: Array
    sizes: Sizes
    size: float  # of the coefficients, against the default ones

    @classmethod
    def of(cls, recipe: Recipe, coefficients: Array, totals: Totals, unit: float) -> Self:
        default, spread, signed = recipe.parts(totals, unit)
        ours, theirs = (float((values / spread) @ ~signed) for values in (coefficients, default))
        return cls(
            recipe, coefficients, recipe.sizes(totals, unit), max(ours, 1e-9) / max(theirs, 1e-9)
        )

    def weigh(self, counts: TermCounts, groups: Array) -> Weights:
        return self.recipe.blended(counts, groups, self.sizes, self.coefficients)

    def uncorrected(self) -> "BlendRule":
        return replace(self, coefficients=self.coefficients * ~self.recipe.corrections)

    def evidence(self, sums: Array, known: Array) -> Array:
        sums *= self.scale(sums, known)[:, None]
        return sums

    def scale(self, sums: Array, known: Array) -> Array:
        scale = self.recipe.length_scale(known)
        return scale * self.recipe.saturating(sums * scale[:, None], self.size)


class PartScores(NamedTuple):
    scores: Array  # (documents, classes, parts)
    known: Array  # each document's number of terms that still have counts
    terms: Array  # those terms


def held_out_parts(
    recipe: Recipe,
    table: CountTable,
    groups: Callable[[Array], Array],
    documents: Rows,
    targets: Targets,
    term_weights: Array | None,
    unit: float,
) -> PartScores:
    """Score documents, part by part, as the table would had it never counted them."""
    held_out = Totals.of(documents.lengths, targets, term_weights, 0)
    totals = table.totals.plus(held_out, -1, table.totals.terms)
    sizes, whole = recipe.sizes(totals, unit), recipe.sizes(table.totals, unit)
    # What each document adds to a term of its own: in each class, and then in all.
    added = np.column_stack([targets.indicators(), np.ones(targets.size)])
    added *= 1 if term_weights is None else term_weights[:, None]
    terms, holders = _by_term(documents, groups)
    bounds = groups(terms).searchsorted(np.arange(len(GROUPS) + 1, dtype=np.uint8))
    # A block has a few megabytes of weights, and several for each of its sums.
    cells = table.width * max(len(parts) for parts, _ in recipe.by_group.values())
    step = max(_BLOCK_WEIGHTS // (cells + _DERIVING_WEIGHTS), 6 * targets.size)
    blocks = [
        (group, start, min(start + step, bounds[group + 1]))
        for group in recipe.by_group
        for start in range(bounds[group], bounds[group + 1], step)
    ]

    def score(block: tuple[int, int, int]) -> PartScores:
        group, start, stop = block
        own, holding = recipe.by_group[group][1], holders.between(start, stop)
        left, counts = _remainder(table.rows(terms[start:stop]), holding.times(added), totals)
        kept, holding = terms[start:stop].take(left), holding.take(left)
        derived = own.derive(counts, groups(kept), sizes)
        # Which classes a fold has shrunk gives its labels away, so corrections must not see that.
        sides = own.dense(whole)[own.shape_of], derived.dense[own.shape_of]
        dense = np.where(own.corrections[:, None], *sides).T.astype(np.float32)
        sums = _sums(own, derived, counts.by_class, dense, holding, targets.size)
        return PartScores(sums, np.bincount(holding.indices, minlength=targets.size), kept)

    sums: dict[int, Array] = {}
    known, kept = np.zeros(targets.size, np.intp), [terms[:0]]
    results = (in_threads if len(holders.data) > _WORTH_THREADS else map)(score, blocks)
    for (group, *_), result in zip(blocks, results, strict=True):
        sums[group] = sums.get(group, 0) + result.scores
        known += result.known
        kept.append(result.terms)
    scores = np.zeros((targets.size, table.width, len(recipe.weightings)), np.float32)
    for group, group_sums in sums.items():
        scores[:, :, recipe.by_group[group][0]] = group_sums
    # The coefficients are yet to be fitted, so the default ones say how far evidence saturates.
    default = recipe.parts(totals, unit).default
    rough = np.einsum("dcp,p->dc", scores, default.astype(np.float32))
    scale = BlendRule(recipe, default, sizes, 1).scale(rough, known)
    scores *= scale.astype(np.float32)[:, None, None]
    return PartScores(scores, known, np.concatenate(kept))


def _by_term(documents: Rows, groups: Callable[[Array], Array]) -> tuple[Array, Rows]:
    """Return the distinct terms, one group after another, and the documents that hold each."""
    # Sorting with the document in the low bits is several times faster than argsort.
    cells = groups(documents.indices).astype(np.int64)
    cells <<= _TERM_BITS
    cells |= documents.indices
    cells <<= _DOCUMENT_BITS
    cells |= np.arange(documents.height, dtype=np.int32).repeat(documents.lengths)
    cells.sort()
    holders = cells.astype(np.int32) & ((1 << _DOCUMENT_BITS) - 1)
    cells >>= _DOCUMENT_BITS
    starts = run_starts(cells).nonzero()[0]
    terms = cells.take(starts) & ((1 << _TERM_BITS) - 1)
    return terms, Rows.of_ones(np.append(starts, len(cells)), holders)


def _remainder(counts: TermCounts, own: Array, totals: Totals) -> tuple[Array, TermCounts]:
    """Subtract a dense table of `own` counts; return the places and counts of the terms left."""
    left = (counts.document_frequency > own[:, -1] * (1 + 1e-8)).nonzero()[0]
    rows, frequency = counts.take(left)
    data = difference(
        rows.data, own.take((left * own.shape[1]).repeat(rows.lengths) + rows.indices)
    )
    rows = rows._replace(data=data).where((data > 0) & (totals.documents > 0).take(rows.indices))
    return left, TermCounts(rows, frequency - own[:, -1].take(left))


def _sums(
    recipe: Recipe, derived: Derived, counts: Rows, dense: Array, holders: Rows, documents: int
) -> Array:
    """Return (documents, classes, parts), given the documents that hold each term."""
    (classes, parts), owners = dense.shape, counts.owners()
    strengths = derived.strengths.T.astype(np.float32, order="C")
    seen = derived.sparse.astype(np.float32)[recipe.shape_of].T
    # The strengths go after the classes' weights, so that one product sums both.
    weights = np.zeros((counts.height * (classes + 1), parts), np.float32)
    weights[classes :: classes + 1] = strengths
    weights[owners * (classes + 1) + counts.indices] = strengths.take(owners, axis=0) * seen
    sums = holders.transposed_times(weights.reshape(-1, (classes + 1) * parts), documents)
    sums = sums.reshape(documents, classes + 1, parts)
    return sums[:, :-1] + sums[:, -1:] * dense if dense.any() else sums[:, :-1]
