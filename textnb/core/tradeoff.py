"""What a threshold trades: the share of inputs answered against the accuracy of those answers."""

from typing import NamedTuple

import numpy as np

from textnb.core.csr import Array


class TradeOff(NamedTuple):
    """One entry for each distinct confidence, from the highest down."""

    threshold: Array
    answered: Array  # the share of all inputs whose confidence is the threshold or more
    accuracy: Array  # of those

    def reaching(self, accuracy: float) -> int | None:
        """Return the entry that answers the most at this accuracy or better, if there is one."""
        # Sums of weights are rounded, and 19 right of 20 must reach 0.95.
        places = np.flatnonzero(self.accuracy >= accuracy - 1e-9)
        return int(places[-1]) if len(places) else None


def trade_off(confidence: Array, right: Array, weight: Array | None = None) -> TradeOff:
    """Return the curve. A confidence of -inf marks an input that no threshold answers."""
    weight = np.ones(len(confidence)) if weight is None else weight
    usable = (confidence > -np.inf) & (weight > 0)
    levels, level = np.unique(-confidence[usable], return_inverse=True)
    answered = np.bincount(level, weight[usable]).cumsum()
    correct = np.bincount(level, (weight * right)[usable]).cumsum()
    return TradeOff(-levels, answered / weight.sum(), correct / answered)
