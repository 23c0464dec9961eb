"""The ways in which one term's counts become its weights, and recipes that list them.

A recipe is data. The package's own are in recipes.json, and each model file holds a copy of the
one that it was made with.
"""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.source import Parts
from textnb.io.modelfile import Stored, expect
from textnb.naive_bayes.counts import TermCounts, Totals
from textnb.naive_bayes.weights import Weights

# Terms of each group are blended with coefficients of their own.
GROUPS = ("word", "ngram", "gapped", "prefix", "field")
RECIPES_FILE = Path(__file__).with_name("recipes.json")
RANGES = ("classes", "terms_in_a_text", "texts")
_MOST_PARTS = 100


class Sizes(NamedTuple):
    """A table's totals as the weightings use them, in units of the mean sample weight."""

    unit: float
    documents: float
    padded_documents: float  # among very few, every term would seem common
    class_documents: Array
    effective_classes: float
    text: Array  # each class's amount of text, against the average
    padded_text: Array  # the same, with a tiny class taken for a little larger than it is

    @classmethod
    def of(cls, totals: Totals, unit: float, tiny: float, fewest: float) -> Self:
        occurrences = totals.occurrences + unit
        shares = occurrences / np.add.reduce(occurrences)
        # A tiny class counts as a fraction of one, so that its arrival changes little.
        classes = float(np.add.reduce(np.minimum(shares * (len(shares) / tiny), 1)))
        documents, text = max(totals.all_documents / unit, 1), shares * classes
        return cls(
            unit,
            documents,
            max(documents, fewest),
            totals.documents / unit,
            classes,
            text,
            text + tiny / 2,
        )


def _log1p(values: Array) -> Array:
    # NumPy's own takes three times as long, for digits that do not matter here.
    logs: Array = np.log(1 + values)
    return logs


class Profile:
    """What the weightings ask of some terms. Arrays are by term, or by entry of the counts."""

    def __init__(self, counts: TermCounts, sizes: Sizes) -> None:
        self.rows, self.sizes = counts.by_class, sizes
        self.owners = self.rows.owners()
        self.counts = self.rows.data / sizes.unit
        self.document_frequency = counts.document_frequency / sizes.unit

    def by_entry(self, by_term: Array) -> Array:
        return by_term.take(self.owners)

    def row_sums(self, by_entry: Array) -> Array:
        return np.bincount(self.owners, by_entry, self.rows.height)

    @cached_property
    def rates(self) -> Array:
        """The counts as they would be if every class had as much text."""
        rates: Array = self.counts / self.sizes.text.take(self.rows.indices)
        return rates

    @cached_property
    def total_rates(self) -> Array:
        return self.by_entry(self.row_sums(self.rates))

    @cached_property
    def purity(self) -> Array:
        """From 0 for a term spread evenly over the classes to 1 for a term of one class."""
        # Without the padding, every term that a tiny class had met would seem its own.
        rates = self.counts / self.sizes.padded_text.take(self.rows.indices)
        shares = rates / self.by_entry(self.row_sums(rates))
        entropy = -self.row_sums(shares * np.log(shares))
        purity: Array = 1 - entropy / math.log(max(self.sizes.effective_classes, 2))
        # Its square root would blow rounding error up into evidence.
        purity[purity < 1e-12] = 0
        return purity

    @cached_property
    def commonness(self) -> Array:
        """From near 0 for a term of one document to 1 for a term of all."""
        commonness: Array = _log1p(self.document_frequency) / math.log1p(
            self.sizes.padded_documents
        )
        return commonness

    @cached_property
    def rarity(self) -> Array:
        rarity: Array = np.maximum(1 - self.commonness, 0)
        return rarity

    @cached_property
    def support(self) -> Array:
        """From a half for a term of one document toward 1."""
        support: Array = self.document_frequency / (self.document_frequency + 1)
        return support

    @cached_property
    def precisions(self) -> Array:
        """The share of a term's documents that have each tag."""
        precisions: Array = self.counts / self.by_entry(np.maximum(self.document_frequency, 1e-300))
        return precisions

    @cached_property
    def base_rates(self) -> Array:
        """The share of all documents that have each tag."""
        return _base_rates(self.sizes).take(self.rows.indices)

    @cached_property
    def excess(self) -> Array:
        """From 0 where a term makes its tag no likelier to 1 where it makes it certain."""
        gain = np.maximum(self.precisions - self.base_rates, 0)
        excess: Array = np.minimum(gain / np.maximum(1 - self.base_rates, 1e-9), 1)
        return excess

    @cached_property
    def largest_excess(self) -> Array:
        largest = np.zeros(self.rows.height)
        np.maximum.at(largest, self.owners, self.excess)
        return largest


STRENGTHS = ("purity", "commonness", "rarity", "support", "largest_excess")


def _base_rates(sizes: Sizes) -> Array:
    return sizes.class_documents / sizes.documents


def _belief(profile: Profile, doubt: float) -> Array:
    """Gary Robinson's degree of belief, whose log-odds is the difference between two classes.

    A term that n messages hold, with p a class's share of them were the classes equally large,
    gives that class the belief (doubt / 2 + n p) / (doubt + n).
    """
    rates = profile.counts / profile.sizes.class_documents.take(profile.rows.indices)
    scale = profile.document_frequency / np.maximum(profile.row_sums(rates), 1e-300)
    beliefs: Array = _log1p(rates * profile.by_entry(scale) * (2 / doubt))
    return beliefs


def _overlap(profile: Profile, power: float) -> Array:
    recalls = profile.counts / (profile.sizes.class_documents + 3).take(profile.rows.indices)
    overlaps: Array = (profile.excess * recalls) ** power
    return overlaps


class Shape(NamedTuple):
    """How a term's weight varies across the classes: `sparse` where it has counts, plus `dense`.

    Each `sparse` rises with the term's rate in the class, and for tags the sum has the sign of
    the tag's lift. So with coefficients of zero or more, no term speaks against its own counts.
    A shape with only a `dense` is a correction: it does not read the term's counts by class.
    """

    sparse: Callable[[Profile, float], Array] | None = None
    dense: Callable[[Sizes], Array | float] | None = None


SHAPES = {
    # log P(term | class), smoothed in proportion to each class's size.
    "multinomial": Shape(lambda p, alpha: _log1p(p.rates / alpha)),
    # -log P(term | every other class), smoothed likewise.
    "complement": Shape(lambda p, alpha: -_log1p(-p.rates / (p.total_rates + alpha))),
    "belief": Shape(_belief),
    # Large classes have met more terms by chance, and this undoes that favour.
    "class_size": Shape(dense=lambda sizes: -np.log(sizes.padded_text)),
    # The rest are for tags.
    "lift": Shape(lambda p, _: p.precisions, lambda sizes: -_base_rates(sizes)),
    "excess": Shape(lambda p, power: p.excess**power),
    "log_excess": Shape(lambda p, alpha: _log1p(p.excess * p.rates / alpha)),
    "overlap": Shape(_overlap),
    "absence": Shape(lambda p, _: np.minimum(p.precisions / p.base_rates, 1), lambda _: -1.0),
    "length": Shape(dense=lambda _: -1.0),
}


@dataclass(frozen=True)
class Weighting:
    """One part: for the terms of a group, a shape times a product of powers of strengths."""

    group: str
    shape: str
    parameter: float
    strength: dict[str, float]
    default: list[float]  # at each corner of the recipe's ranges
    spread: float


class Derived(NamedTuple):
    """The weights of part p are strengths[p] * (sparse[s] + dense[s]), where s is its shape."""

    strengths: Array  # (parts, terms); zero outside the part's group
    sparse: Array  # (shapes, entries)
    dense: Array  # (shapes, classes)


@dataclass(frozen=True)
class Recipe:
    weightings: list[Weighting]
    # A document's sums are divided by (known terms + padding) ** damping, since its terms are
    # far from independent.
    padding: float
    damping: float
    # Agreeing terms repeat each other, so evidence that leads by more than this grows only as its
    # root. With None it grows in proportion.
    saturation: float | None
    tiny_class: float  # as a share of the average class's text
    # The default coefficients are interpolated between a low and a high value of each of
    # `RANGES`, on log scales.
    ranges: dict[str, list[float]]

    @classmethod
    def of(cls, data: dict[str, Any]) -> Self:
        return replace(cls(**data), weightings=[Weighting(**part) for part in data["weightings"]])

    @cached_property
    def shapes(self) -> list[tuple[str, float]]:
        return list(dict.fromkeys((part.shape, part.parameter) for part in self.weightings))

    @cached_property
    def shape_of(self) -> Array:
        return np.array([self.shapes.index((w.shape, w.parameter)) for w in self.weightings])

    @cached_property
    def corrections(self) -> Array:
        return np.array([SHAPES[part.shape].sparse is None for part in self.weightings])

    @cached_property
    def _groups(self) -> Array:
        return np.array([[GROUPS.index(part.group)] for part in self.weightings], np.uint8)

    @cached_property
    def _membership(self) -> Array:
        """(shapes, parts): one where the part has the shape."""
        return np.eye(len(self.shapes))[:, self.shape_of]

    @cached_property
    def by_group(self) -> dict[int, tuple[Array, Self]]:
        """For each group of terms, the places of its parts, and a recipe of those alone."""
        found = {}
        for group in np.unique(self._groups).tolist():
            places = (self._groups[:, 0] == group).nonzero()[0]
            found[group] = places, replace(self, weightings=[self.weightings[p] for p in places])
        return found

    def sizes(self, totals: Totals, unit: float) -> Sizes:
        return Sizes.of(totals, unit, self.tiny_class, self.ranges["texts"][0])

    def corners(self, totals: Totals, unit: float) -> Array:
        """Return how much each of a weighting's defaults applies to a table with these totals."""
        sizes, shares = self.sizes(totals, unit), np.ones(1)
        terms = (totals.all_occurrences + unit) / (totals.all_documents + unit)
        for name, value in zip(
            RANGES, (sizes.effective_classes, terms, sizes.documents), strict=True
        ):
            high = np.interp(math.log(max(value, 1)), np.log(self.ranges[name]), [0, 1])
            shares = np.outer(shares, [1 - high, high]).ravel()
        return shares

    def parts(self, totals: Totals, unit: float) -> Parts:
        default = np.array([part.default for part in self.weightings]) @ self.corners(totals, unit)
        return Parts(default, np.array([part.spread for part in self.weightings]), self.corrections)

    def length_scale(self, known: Array) -> Array:
        scale: Array = (known + self.padding) ** -self.damping
        return scale

    def saturating(self, scores: Array, size: float = 1.0) -> Array | float:
        """Return each text's factor, under coefficients that are `size` times the default."""
        if self.saturation is None:
            return 1.0
        leads = np.maximum.reduce(scores, axis=1) - np.add.reduce(scores, axis=1) / scores.shape[1]
        factors: Array = (1 + leads / (self.saturation * size)) ** -0.5
        return factors

    def derive(self, counts: TermCounts, groups: Array, sizes: Sizes) -> Derived:
        profile = Profile(counts, sizes)
        strengths = (groups == self._groups).astype(float)
        powers: dict[tuple[str, float], Array] = {}
        for row, part in zip(strengths, self.weightings, strict=True):
            for factor in part.strength.items():
                if factor not in powers:
                    powers[factor] = getattr(profile, factor[0]) ** factor[1]
                row *= powers[factor]
        sparse = np.zeros((len(self.shapes), len(profile.counts)))
        for row, (name, parameter) in zip(sparse, self.shapes, strict=True):
            if formula := SHAPES[name].sparse:
                row[:] = formula(profile, parameter)
        return Derived(strengths, sparse, self.dense(sizes))

    def dense(self, sizes: Sizes) -> Array:
        dense = np.zeros((len(self.shapes), len(sizes.text)))
        for row, (name, _) in zip(dense, self.shapes, strict=True):
            if formula := SHAPES[name].dense:
                row[:] = formula(sizes)
        return dense

    def blended(
        self, counts: TermCounts, groups: Array, sizes: Sizes, coefficients: Array
    ) -> Weights:
        """Return the sum of the parts, each times its coefficient."""
        strengths, sparse, dense = self.derive(counts, groups, sizes)
        # Not `@`: BLAS would start threads of its own, and round differently by batch size.
        by_shape = np.einsum("sp,pt->st", self._membership * coefficients, strengths)
        sparse *= by_shape.repeat(counts.by_class.lengths, axis=1)
        used = dense.any(axis=1)
        seen = counts.by_class._replace(data=np.add.reduce(sparse))
        return Weights(seen, by_shape[used].T, dense[used])

    def stored(self) -> Stored:
        return Stored(asdict(self))

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        recipe = cls.of(stored.header)
        expect(0 < len(recipe.weightings) <= _MOST_PARTS, "weightings")
        stored.number("padding", 1, 1e6), stored.number("damping", 0, 1)
        if recipe.saturation is not None:
            stored.number("saturation", 1e-6, 1e6)
        stored.number("tiny_class", 1e-6, 1)
        for low, high in (recipe.ranges[name] for name in RANGES):
            expect(0 < low < high < 1e12, "weightings")
        for part in recipe.weightings:
            expect(part.group in GROUPS and part.shape in SHAPES, "weightings")
            expect(1e-3 <= part.parameter <= 1e3 and 1e-6 <= part.spread <= 1e6, "weightings")
            expect(len(part.default) == 2 ** len(RANGES), "defaults")
            expect(all(abs(value) < 1e6 for value in part.default), "defaults")
            expect(all(k in STRENGTHS and 0 < n < 10 for k, n in part.strength.items()), "strength")
        return recipe


@cache
def recipe(name: str) -> Recipe:
    """Return the package's recipe for "classes", "tags" or "mail"."""
    return Recipe.of(json.loads(RECIPES_FILE.read_bytes())[name])
