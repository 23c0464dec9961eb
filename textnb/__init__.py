"""Naive Bayes for text, tables and mail."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textnb.registry import MODEL_MODULES

__version__ = "0.1.0"

# Names are imported on first use, so that `textnb --help` does not wait for NumPy.
_HOMES = {
    **MODEL_MODULES,
    "Tokenizer": "text.tokenizer",
    "Vectorizer": "text.vectorizer",
    "compare": "evaluation.comparison",
    "cross_validate": "evaluation.crossval",
    "evaluate": "evaluation.metrics",
    "load": "loading",
    "posterior": "bayes",
    "posterior_density": "bayes",
    "read": "io.reader",
    "suspect_labels": "evaluation.crossval",
}
__all__ = [
    "BernoulliNB",
    "CategoricalNB",
    "ComplementNB",
    "GaussianNB",
    "MailFilter",
    "MultinomialNB",
    "PoissonNB",
    "TableClassifier",
    "TextClassifier",
    "Tokenizer",
    "Vectorizer",
    "compare",
    "cross_validate",
    "evaluate",
    "load",
    "posterior",
    "posterior_density",
    "read",
    "suspect_labels",
]

if TYPE_CHECKING:
    from textnb.bayes import posterior, posterior_density
    from textnb.evaluation.comparison import compare
    from textnb.evaluation.crossval import cross_validate, suspect_labels
    from textnb.evaluation.metrics import evaluate
    from textnb.io.reader import read
    from textnb.loading import load
    from textnb.mail.filter import MailFilter
    from textnb.naive_bayes.bernoulli import BernoulliNB
    from textnb.naive_bayes.categorical import CategoricalNB
    from textnb.naive_bayes.complement import ComplementNB
    from textnb.naive_bayes.gaussian import GaussianNB
    from textnb.naive_bayes.multinomial import MultinomialNB
    from textnb.naive_bayes.poisson import PoissonNB
    from textnb.tables.classifier import TableClassifier
    from textnb.text.classifier import TextClassifier
    from textnb.text.tokenizer import Tokenizer
    from textnb.text.vectorizer import Vectorizer


def __getattr__(name: str) -> Any:
    if name == "distributed":
        return import_module("textnb.distributed")
    if name not in _HOMES:
        raise AttributeError(f"module 'textnb' has no attribute {name!r}")
    return getattr(import_module(f"textnb.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
