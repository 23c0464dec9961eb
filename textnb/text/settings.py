"""Checking a text classifier's settings, against each other and against what it has learned."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from textnb.blend.model import Model
from textnb.core.estimator import check_number, check_whole
from textnb.core.labels import Label, Priors, plain_priors, sorted_classes
from textnb.core.validation import LARGEST
from textnb.io.errors import Option, OptionError, option
from textnb.naive_bayes.tally import Tally
from textnb.naive_bayes.textbook import EVENT_MODELS, Textbook
from textnb.text.encoder.embedding import check_encoder
from textnb.text.encoder.source import ENCODER
from textnb.text.learning import text_source
from textnb.text.terms import TermFinder
from textnb.text.tokenizer import Tokenizer

MODELS = ("auto", *EVENT_MODELS)


class Given(Protocol):
    """The arguments of `TextClassifier`, unchecked."""

    model: str
    alpha: float | None
    ngrams: int | tuple[int, int]
    binary: bool
    priors: Priors
    threshold: float | None
    tokenizer: Tokenizer | None
    max_terms: int | None
    encoder: Any
    tag_cutoffs: Mapping[Any, float] | None


class Settings(NamedTuple):
    finder: TermFinder
    textbook: Textbook | None
    max_terms: int | None


def checked_settings(given: Given, model: Model | None) -> Settings:
    """Refuse bad settings, and those that are not what `model` was trained under."""
    if given.threshold is not None:
        check_number("threshold", given.threshold, 0, 1)
    plain_priors(given.priors)
    checked_cutoffs(given.tag_cutoffs)
    if given.model not in MODELS:
        raise ValueError(f"model must be one of {', '.join(MODELS)}; not {given.model!r}")
    is_auto = given.model == "auto"
    if is_auto and given.alpha is not None:
        raise _would_ignore(given.model, "chooses its own smoothing", option("alpha"))
    check_encoder(given.encoder)
    if given.encoder is not None and not is_auto:
        raise OptionError(
            option("encoder"), " needs the blend of ", option("model", "auto"), "; drop one"
        )
    finder = TermFinder.checked(given.tokenizer, given.ngrams, given.binary, extras=is_auto)
    if not finder.binary and given.model in ("auto", "bernoulli"):
        raise _would_ignore(
            given.model, "counts a term once in a text", Option("binary=False", "--no-binary")
        )
    alpha = check_number("alpha", 1 if given.alpha is None else given.alpha, 0, LARGEST)
    textbook = None if is_auto else Textbook(given.model, alpha)
    if model:
        source = text_source(model)
        trained = source.weighting if isinstance(source.weighting, Textbook) else None
        added = given.encoder is not None and ENCODER not in model.sources
        if added or trained != textbook or source.finder.settings() != finder.settings():
            raise ValueError("the settings have changed since fitting; call fit, or restore them")
    max_terms = None if given.max_terms is None else check_whole("max_terms", given.max_terms, 1)
    return Settings(finder, textbook, max_terms)


def checked_cutoffs(cutoffs: Any) -> dict[Label, float]:
    if cutoffs is None:
        return {}
    if not hasattr(cutoffs, "items"):
        raise ValueError(f"tag_cutoffs must be a dict of probabilities by tag, not {cutoffs!r}")
    given = dict(cutoffs.items())
    return {tag: check_number("a tag's cutoff", given[tag], 0, 1) for tag in sorted_classes(given)}


def check_tags(given: Given, tally: Tally[Any]) -> None:
    """Refuse settings that cannot serve the kind of labels that is being learned."""
    if not tally.multilabel:
        if checked_cutoffs(given.tag_cutoffs):
            raise ValueError("tag_cutoffs needs lists of tags as labels; for classes, set priors")
        return
    if given.model not in ("auto", "multinomial") or given.alpha == 0:
        raise OptionError(
            "lists of tags need ",
            option("model", "auto"),
            ", or ",
            option("model", "multinomial"),
            " with alpha above zero",
        )
    if given.priors is not None:
        raise ValueError("priors share one whole among classes, and tags do not; leave priors out")


def _would_ignore(model: str, reason: str, setting: Option) -> OptionError:
    remedy = "; leave it out, or choose ", option("model", "multinomial")
    return OptionError(option("model", model), f" {reason} and would ignore ", setting, *remedy)
