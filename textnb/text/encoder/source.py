"""Embeddings as a source of evidence."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from textnb.blend.model import Model
from textnb.core.csr import Array
from textnb.core.explanation import Contribution, Reasons
from textnb.core.relabelling import Relabelling
from textnb.core.source import Evidence, Parts, Scorer, Source
from textnb.core.targets import Targets
from textnb.io.errors import Option, OptionError
from textnb.io.modelfile import Stored, expect
from textnb.text.encoder.embedding import Fingerprint
from textnb.text.encoder.gaussian import Linear, discriminants, part_count
from textnb.text.encoder.sums import Sums

ENCODER = "encoder"  # the source's name in a model
_LINE = "(encoder)"  # in an explanation
_SMALLEST, _LARGEST = 1e-6, 1e6  # of a recipe's numbers in a file


class EncoderRecipe(NamedTuple):
    """The parts, and their coefficients before any text is held out. A model file holds these."""

    ridges: tuple[float, ...] = (0.3, 3.0)
    # Each ridge grows by this over the number of texts, since few say little of a covariance.
    pseudo_texts: float = 300.0
    # In the order of `discriminants`. These and the discount are near the least log loss on the
    # training files of eight corpora at 10 to 200 labels, as classes and as tags.
    defaults: tuple[float, ...] = (0.01, 0.03, 0.01, 0.14, 7.0)
    spreads: tuple[float, ...] = (0.15, 0.2, 0.15, 0.15, 5.0)
    discount: float = 0.4

    @classmethod
    def restored(cls, stored: Stored) -> Self:
        size = part_count(ridges := len(stored.header["ridges"]))
        return cls(
            stored.numbers("ridges", ridges, _SMALLEST, _LARGEST),
            stored.number("pseudo_texts", high=_LARGEST),
            stored.numbers("defaults", size, 0, _LARGEST),
            stored.numbers("spreads", size, _SMALLEST, _LARGEST),
            stored.number("discount", high=1),
        )


@dataclass(frozen=True)
class EncoderSource(Source):
    """Its encoded records are embeddings of unit length, or zeros for a blank text."""

    fingerprint: Fingerprint
    multilabel: bool
    sums: Sums
    recipe: EncoderRecipe

    @classmethod
    def empty(cls, fingerprint: Fingerprint, multilabel: bool) -> Self:
        return cls(
            fingerprint, multilabel, Sums.empty(fingerprint.embeddings.shape[1]), EncoderRecipe()
        )

    def named(self, name: str | None) -> Self:
        return replace(self, fingerprint=self.fingerprint._replace(name=name))

    def counted(self, embeddings: Array, targets: Targets) -> Self:
        return replace(self, sums=Sums.of(embeddings, targets))

    def plus(self, other: Self, sign: int) -> Self:
        if not self.fingerprint.matches(other.fingerprint):
            raise ValueError(
                f"cannot merge models whose encoders give different embeddings ({self.fingerprint} "
                f"and {other.fingerprint}); train both with the same encoder"
            )
        return replace(self, sums=self.sums.plus(other.sums, sign))

    def regrouped(self, origins: Array) -> Self:
        return replace(self, sums=self.sums.regrouped(origins))

    def relabelled(self, change: Relabelling) -> Self:
        if change.drops and not self.multilabel:
            raise OptionError(
                "cannot drop a class from a model with an encoder, whose covariance is summed "
                "over all classes; give the class's texts to ",
                Option("forget", "`textnb forget`"),
                ", or join it to another class",
            )
        return replace(self, sums=self.sums.relabelled(change))

    def occupied(self) -> Array:
        return self.sums.occupied()

    def without_singles(self, unit: float) -> Self:
        return replace(self, sums=self.sums.without_singles(unit))

    def parts(self, unit: float) -> Parts:
        defaults = np.array(self.recipe.defaults)
        return Parts(defaults, np.array(self.recipe.spreads), np.zeros(len(defaults), bool))

    def discount(self) -> float:
        return self.recipe.discount

    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        assert coefficients is not None
        weights, intercepts = self._discriminants(self.sums, unit)
        return EncoderScorer(Linear(weights @ coefficients, intercepts @ coefficients))

    def held_out(
        self, encoded: Array, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        for fold in folds:
            rest = self.sums.without(Sums.of(encoded[fold], targets.take(fold)))
            yield _evidence(self._discriminants(rest, unit), encoded[fold])

    def missing(self, records: int) -> Array:
        return np.zeros((records, len(self.sums.products)), np.float32)

    def stored(self) -> Stored:
        stored = Stored({"multilabel": self.multilabel, "recipe": self.recipe._asdict()})
        stored.nest("fingerprint", self.fingerprint.stored())
        stored.nest("sums", self.sums.stored())
        return stored

    @classmethod
    def restored(cls, stored: Stored, classes: int) -> Self:
        fingerprint = Fingerprint.restored(stored.part("fingerprint"))
        sums = Sums.restored(stored.part("sums"), classes, fingerprint.embeddings.shape[1])
        recipe = EncoderRecipe.restored(stored.part("recipe"))
        expect(recipe.ridges, "ridges")
        return cls(fingerprint, stored.flag("multilabel"), sums, recipe)

    def _discriminants(self, sums: Sums, unit: float) -> Linear:
        texts = max(sums.counts[-1] / unit, 1)
        ridges = np.array(self.recipe.ridges) + self.recipe.pseudo_texts / texts
        return discriminants(sums, ridges, self.multilabel)


@dataclass(frozen=True)
class EncoderScorer(Scorer):
    linear: Linear  # with its parts summed

    def __call__(self, encoded: Array) -> Evidence:
        return _evidence(self.linear, encoded)

    def reasons(self, value: Array, direction: Array) -> Reasons:
        """`value` is the text's embedding, as one row, so that it is not encoded twice."""
        return Reasons([Contribution(_LINE, float(self(value).scores[0] @ direction))], 0.0)


def encoder_source(model: Model) -> EncoderSource | None:
    source = model.sources.get(ENCODER)
    assert source is None or isinstance(source, EncoderSource)
    return source


def _evidence(linear: Linear, embeddings: Array) -> Evidence:
    scores = np.tensordot(embeddings, linear.weights, 1) + linear.intercepts
    present = embeddings.any(axis=1)
    scores[~present] = 0
    return Evidence(scores, present.astype(float))
