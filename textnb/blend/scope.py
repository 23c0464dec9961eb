"""Telling texts that fit no class. Such a text's best class may beat the others, but on little."""

from typing import NamedTuple, Self

import numpy as np

from textnb.blend.history import Outcomes
from textnb.core.csr import Array
from textnb.core.probability import log_probabilities

# The lowest 5% of leads stand for the lowest 2.5% of probabilities. On training files with whole
# classes held out, suspecting more of them only turned away right answers.
_LEAD_SHARES = np.linspace(0, 0.05, 11)
_PROBABILITY_SHARES = _LEAD_SHARES / 2
_LENGTH_POWER, _PSEUDO_TOKENS = 0.25, 2
_FEWEST_OUTCOMES = 100


def lead(best: Array, mean: Array, known_share: Array | float, length: Array | float) -> Array:
    """Return the best class's evidence over the mean, less for unknown words and long texts."""
    leads: Array = (best - mean) * known_share / (length + _PSEUDO_TOKENS) ** _LENGTH_POWER
    return leads


class Scope(NamedTuple):
    """Puts leads on the scale of probabilities, by their ranks among held-out texts."""

    leads: Array
    probabilities: Array

    @classmethod
    def of(cls, outcomes: Outcomes) -> Self | None:
        if len(outcomes.weight) < _FEWEST_OUTCOMES:
            return None
        leads = outcomes.quantile(outcomes.lead, _LEAD_SHARES)
        if leads[-1] <= 0:  # Files of format 1 hold no leads.
            return None
        log_odds = outcomes.quantile(outcomes.log_odds, _PROBABILITY_SHARES)
        probabilities = np.exp(log_probabilities(log_odds, multilabel=True))
        return cls(np.append(0, np.maximum(leads, 0)), np.append(0, probabilities))

    def ceiling(self, leads: Array) -> Array:
        """Return the highest threshold that each text passes, however likely its answer."""
        ceilings: Array = np.interp(leads, self.leads, self.probabilities, right=1)
        return ceilings
