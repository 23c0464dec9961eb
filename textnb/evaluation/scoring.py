"""Scores from any classifier: textnb's own, or another library's through `predict_proba`."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any, NamedTuple, Protocol

import numpy as np

from textnb.core.classifier import Classifier, Prediction, ScoredBlock
from textnb.core.csr import row_blocks
from textnb.core.labels import Label, positions, sorted_classes
from textnb.evaluation.inputs import LabelledInputs

# Wide enough for probabilities that were rounded, or computed in half precision.
_SUM_TOLERANCE = 0.01


class ProbabilisticClassifier(Protocol):
    """What evaluation needs of a model. Cross-validation also needs `fit`."""

    @property
    def classes_(self) -> Any: ...

    def predict_proba(self, X: Any, /) -> Any: ...


class ModelScores(NamedTuple):
    """A model's scores for some inputs, with what is needed to read them."""

    classes: list[Label]  # sorted
    blocks: Iterable[ScoredBlock]
    multilabel: bool = False


def check_model(model: object) -> None:
    if isinstance(model, type) or not hasattr(model, "predict_proba"):
        shown = f"the class {model.__name__}" if isinstance(model, type) else type(model).__name__
        raise TypeError(
            f"expected a classifier with predict_proba, such as TextClassifier(), not {shown}"
        )


def model_scores(model: ProbabilisticClassifier, data: LabelledInputs) -> ModelScores:
    """The inputs are scored as the blocks are drawn."""
    if isinstance(model, Classifier):
        blocks = model.scored_blocks(data.X)
        return ModelScores(model.classes_.tolist(), blocks, model.multilabel_)
    if not hasattr(model, "classes_"):
        raise ValueError(f"this {type(model).__name__} has no classes_; call fit first")
    classes = sorted_classes(model.classes_)
    return ModelScores(classes, _from_probabilities(model, data, classes))


def _from_probabilities(
    model: ProbabilisticClassifier, data: LabelledInputs, classes: list[Label]
) -> Iterator[ScoredBlock]:
    columns = positions(classes, list(model.classes_))
    for block in row_blocks(len(data.labels), len(classes)):
        rows = np.arange(block.start, block.stop)
        probabilities = np.asarray(model.predict_proba(data.take(rows).X), float)
        if probabilities.shape != (len(rows), len(classes)) or not (
            (probabilities >= 0).all()
            and np.allclose(probabilities.sum(axis=1), 1, atol=_SUM_TOLERANCE)
        ):
            raise ValueError(
                f"{type(model).__name__}.predict_proba must give each input a probability for each "
                "of classes_, and these must sum to one"
            )
        with np.errstate(divide="ignore"):
            scores = np.log(probabilities[:, columns])
        best = map(classes.__getitem__, scores.argmax(axis=1).tolist())
        verdicts = map(Prediction, best, probabilities.max(axis=1).tolist(), repeat(False))
        yield ScoredBlock(scores, probabilities.max(axis=1), list(verdicts))
