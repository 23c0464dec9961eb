"""Starting from class names or keywords, which leave nothing to calibrate on."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from textnb.blend.calibration import scaled_defaults
from textnb.blend.model import Model
from textnb.blend.tuning import Tuning
from textnb.core.csr import Array, Rows
from textnb.core.probability import log_probabilities

# A model's scores for some texts, without the prior.
EvidenceOf = Callable[[Model, list[str]], Array]

# Labelled texts are taken for keywords if most are shorter than all but this share of the pool.
_SHORTEST_SHARE = 0.02
# The average answer's probability is at most this far from a guess toward certainty.
_CONFIDENCE = 0.45
_JUDGED_TEXTS = 300
_FACTORS = np.geomspace(1, 0.02, 80)


def are_keywords(labelled: Rows, pool: Rows, classes: int) -> bool:
    """Tell whether the labelled texts only describe the classes: one each, or very short."""
    is_short = np.median(labelled.lengths) < np.quantile(pool.lengths, _SHORTEST_SHARE)
    return bool(labelled.height <= classes or is_short)


def with_modest_blend(model: Model, pool: list[str], evidence: EvidenceOf) -> Model:
    """Return the model with no held-out sample, and its default blend scaled down on the pool.

    How well keywords predict each other says nothing of how well texts are labelled. And the soft
    counts separate their own clusters sharply, whether or not those are the classes.
    """
    untuned = replace(model, tuning=Tuning())
    scores = evidence(untuned, pool[:_JUDGED_TEXTS])

    def confidence(factor: float) -> float:
        logs = log_probabilities(factor * scores + untuned.prior_scores)
        return float(np.exp(logs.max(axis=1)).mean())

    guess = confidence(0)
    most = guess + _CONFIDENCE * (1 - guess)
    factor = next((factor for factor in _FACTORS if confidence(factor) <= most), _FACTORS[-1])
    return replace(model, tuning=Tuning(inherited=scaled_defaults(model.tally, factor)))
