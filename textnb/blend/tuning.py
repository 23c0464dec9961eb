"""What a model's blend is fitted to, and when it is fitted again."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from textnb.blend.calibration import OFFSET_L2, Blend
from textnb.blend.history import History, Quadratic
from textnb.blend.sample import Sample
from textnb.core.csr import Array
from textnb.core.relabelling import Relabelling
from textnb.naive_bayes.moments import ratio

# The blend is fitted again, when next needed, once the first share of the records behind the
# sample has changed since it was last used, or the second since it was fitted. So a loop of
# predicting and learning pays for only a few fits.
_CHANGE_SINCE_USE, _CHANGE_SINCE_FIT = 0.02, 0.2
MOST_CORRECTED = 0.1  # of the records behind the sample
_MOST_RELABELLED = 0.1  # of the records, for earlier outcomes to hold


class Tuning(NamedTuple):
    """What the blend is fitted to, and the latest fit."""

    sample: Sample = Sample.empty()
    inherited: History = History.empty()  # from files, whose records are gone
    blend: Blend | None = None
    history: History = History.empty()  # of that blend: `inherited`, and the sample as it then was
    changed_since_fit: float = 0.0
    changed_since_use: float = 0.0
    corrected_since_sampled: float = 0.0

    def corrected(self, weight: float) -> "Tuning":
        """Follow a batch of corrections, which the sample does not take."""
        if (
            corrected := self.corrected_since_sampled + weight
        ) <= MOST_CORRECTED * self.sample.total:
            return self._replace(corrected_since_sampled=corrected)
        # Corrections undo what the sample's records taught by chance, so held out those would now
        # look worse than new ones. Their last fit stands in for them.
        return Tuning(Sample.empty(), self.history, self.blend, self.history)

    def relabelled(self, change: Relabelling) -> "Tuning":
        """Follow a change of classes. New names alone leave the fit as it is."""
        sample, inherited = self.sample.relabelled(change), _relabelled(self.inherited, change)
        if change.joins or change.drops or not self.blend:
            return Tuning(sample, inherited, corrected_since_sampled=self.corrected_since_sampled)
        return self._replace(
            sample=sample,
            inherited=inherited,
            blend=self.blend.regrouped(change.places.argsort()),
            history=_relabelled(self.history, change),
        )

    @property
    def is_stale(self) -> bool:
        return (
            self.changed_since_use > _CHANGE_SINCE_USE * self.sample.total
            or self.changed_since_fit > _CHANGE_SINCE_FIT * self.sample.total
        )


def _relabelled(history: History, change: Relabelling) -> History:
    history = history.among(change.old, history.names)
    label, counts = history.outcomes.label, change.summed(history.class_counts)
    outcomes = history.outcomes._replace(label=np.append(change.places, -1).take(label))
    # A joined class's mistakes may no longer be any, and a large change moves every class's scores.
    is_small = (
        history.class_counts @ ~change.is_intact <= _MOST_RELABELLED * history.class_counts.sum()
    )
    precision, shift = map(change.summed, history.offsets)
    if change.joins and history.typical_length:
        joined = change.summed(~change.is_intact)
        precision[joined], shift[joined] = 0, _text_offsets(history, change)[joined] * OFFSET_L2[0]
    return replace(
        history,
        classes=change.new,
        class_counts=counts,
        offsets=Quadratic(precision, shift),
        tag_counts=change.summed(history.tag_counts),
        outcomes=outcomes.take(np.append(change.is_intact, True).take(label) & is_small),
    )


def _text_offsets(history: History, change: Relabelling) -> Array:
    """Estimate the offsets of joined classes of text, with no record left to fit them on.

    Joining k distinct classes dilutes each one's terms, which costs its texts about log k: the
    entropy of their shares. Classes that were confused with each other lose that much less.
    """
    counts, outcomes = history.class_counts, history.outcomes
    shares = ratio(counts, np.append(change.summed(counts), 0).take(change.places))
    entropy = change.summed(-shares * np.log(np.maximum(shares, 1e-300)))
    right, judged = (
        1 + change.summed(np.bincount(outcomes.label, weights, len(counts)))
        for weights in (outcomes.weight * outcomes.right, outcomes.weight)
    )
    before = history.offsets.shift / (history.offsets.precision + OFFSET_L2[0])
    offsets = change.summed(before * shares[:, None])
    offsets[:, 0] += np.maximum(entropy + np.log(right / judged), 0)
    return offsets
