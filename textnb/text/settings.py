"""The settings that a text model's counts were made under."""

from dataclasses import dataclass
from typing import Any, Self

from textnb.models.estimator import check_number, check_whole
from textnb.models.rules import TEXTBOOK
from textnb.models.weightings import CLASSES, TAGS, Recipe
from textnb.text.terms import TermFinder

MODELS = ("auto", *TEXTBOOK)


@dataclass(frozen=True)
class Settings:
    model: str
    alpha: float
    finder: TermFinder
    max_terms: int | None

    @classmethod
    def checked(
        cls, model: Any, alpha: Any, ngrams: Any, binary: Any, tokenizer: Any, max_terms: Any
    ) -> Self:
        if model not in MODELS:
            raise ValueError(f"model must be one of {', '.join(MODELS)}; not {model!r}")
        if model == "auto" and alpha is not None:
            raise ValueError(
                'model="auto" chooses its own smoothing and would ignore alpha; '
                'leave alpha out, or choose model="multinomial"'
            )
        finder = TermFinder.checked(tokenizer, ngrams, binary, extras=model == "auto")
        if not finder.binary and model in ("auto", "bernoulli"):
            raise ValueError(
                f"model={model!r} counts a term once in a text and would ignore binary=False; "
                'leave binary out, or choose model="multinomial"'
            )
        return cls(
            model,
            check_number("alpha", 1 if alpha is None else alpha, 0, 1e100),
            finder,
            None if max_terms is None else check_whole("max_terms", max_terms, 1),
        )

    def recipe(self, multilabel: bool) -> Recipe:
        return TAGS if multilabel else CLASSES

    def check_tags(self, priors: Any) -> None:
        if self.model not in ("auto", "multinomial") or not self.alpha:
            raise ValueError(
                'lists of tags need model="auto", or "multinomial" with alpha above zero'
            )
        if priors is not None:
            raise ValueError(
                "priors share one whole among classes, and tags do not; leave priors out"
            )
