"""What a model's blend is fitted to, and when it is fitted again."""

from typing import NamedTuple

from textnb.blend.calibration import Blend
from textnb.blend.history import History
from textnb.blend.sample import Sample

# The blend is fitted again, when next needed, once the first share of the records behind the
# sample has changed since it was last used, or the second since it was fitted. So a loop of
# predicting and learning pays for only a few fits.
_CHANGE_SINCE_USE, _CHANGE_SINCE_FIT = 0.02, 0.2
MOST_CORRECTED = 0.1  # of the records behind the sample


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

    @property
    def is_stale(self) -> bool:
        return (
            self.changed_since_use > _CHANGE_SINCE_USE * self.sample.total
            or self.changed_since_fit > _CHANGE_SINCE_FIT * self.sample.total
        )
