"""Sources of evidence under one blend: all that a text, mail or table model has learned."""

import threading
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from textnb.blend.calibration import Blend, answers, calibrated, rarest_labels
from textnb.blend.corrections import JUDGED_RECORDS, Corrections
from textnb.blend.history import History, Outcomes
from textnb.blend.holdout import IMPOSSIBLE, held_out_scores
from textnb.blend.sample import Batch, Records, Sample
from textnb.blend.scope import Scope
from textnb.blend.sources import Layout, Sources, pooled
from textnb.blend.thresholds import tag_cutoffs, typical
from textnb.blend.tuning import MOST_CORRECTED, Tuning
from textnb.core.csr import Array
from textnb.core.explanation import Reasons, summed_highlights, summed_terms
from textnb.core.labels import origins, regrouped
from textnb.core.probability import log_probabilities
from textnb.core.relabelling import Relabelling
from textnb.core.source import Evidence, Scorer, Source, take
from textnb.io.modelfile import Stored
from textnb.naive_bayes.tally import Tally

Check = Callable[[Tally[Any]], object] | None
_FITTING = threading.RLock()


@dataclass
class Model:
    """A method that returns a model may leave this one invalid, unless it raises."""

    tally: Tally[Sources]
    tuning: Tuning | None  # the textbook models have none
    corrections: Corrections = Corrections()  # noqa: RUF009
    _scorers: dict[str, Scorer] | None = field(default=None, init=False)

    @classmethod
    def empty(cls, sources: Sources, multilabel: bool, tuned: bool) -> Self:
        return cls(Tally([], np.zeros(0), sources, 0.0, 0, multilabel), Tuning() if tuned else None)

    @property
    def sources(self) -> Mapping[str, Source]:
        return self.tally.statistic.by_name

    def updated(self, batch: Batch, counts: Sources, sign: int, check: Check) -> Self:
        """Learn or forget a batch, whose own statistics are `counts`."""
        delta = Tally.of(batch.targets, counts)
        corrections = (
            self._corrections_after(batch, delta.total)
            if sign > 0
            else self.corrections.less(delta.total)
        )
        tally = self.tally.updated(delta, sign, check)
        if not self.tuning:
            return type(self)(tally, None)
        if corrections.weight > self.corrections.weight:
            return self._followed(tally, self.tuning.corrected(delta.total), 0, corrections)
        sample = self.tuning.sample.among(tally.classes if sign > 0 else self.tally.classes)
        sample = sample.offered(batch, sign, tally.statistic.part_count)
        return self._followed(tally, self.tuning._replace(sample=sample), delta.total, corrections)

    def merged(self, other: "Model", check: Check) -> Self:
        origin, theirs = other.sources, other.tuning
        tally = self.tally.updated(other.tally, 1, check)
        if not (self.tuning and theirs):
            return type(self)(tally, None)
        sample = _translated(theirs.sample, origin, tally.statistic.by_name).among(tally.classes)
        counts = tally.classes, tally.class_counts, tally.statistic.layout(tally.unit).names
        tuning = Tuning(
            self.tuning.sample.among(tally.classes).merged(sample),
            self.tuning.inherited.faded(*counts).plus(theirs.inherited.faded(*counts)),
        )
        return self._followed(
            tally,
            tuning,
            0,
            self.corrections._replace(weight=self.corrections.weight + other.corrections.weight),
        )

    def retuned(self, batches: Iterable[Batch]) -> Self:
        """Take a new sample, from records that have been learned. The last fit is its prior."""
        sample, parts = Sample.empty().among(self.tally.classes), self.tally.statistic.part_count
        for batch in batches:
            sample = sample.offered(batch, 1, parts).compacted(self.sources, parts)
        assert self.tuning is not None
        if self.tuning.sample.total >= self.tally.total * (1 - 1e-9):
            return self  # Its own sample is of all that it has learned.
        # Outcomes from a file of format 1 have no leads, and would hide the sample's from `Scope`.
        outcomes = self.history.outcomes if self.history.outcomes.lead.any() else Outcomes.empty()
        tuning = Tuning(sample, replace(self.history, outcomes=outcomes))
        return type(self)(self.tally, tuning, self.corrections)

    def relabelled(self, change: Relabelling) -> Self:
        tally = self.tally.relabelled(change)
        if not self.tuning:
            return type(self)(tally, None)
        tuning = self.tuning._replace(sample=self._compacted()).relabelled(change)
        weight = self.corrections.weight * tally.total / self.tally.total
        return type(self)(tally, tuning, self.corrections._replace(weight=weight))

    def with_sources(self, sources: Sources) -> Self:
        """Return the model over sources that encode records anew, as pruned ones do."""
        tuning = self.tuning and self.tuning._replace(
            sample=_translated(self.tuning.sample, self.sources, sources.by_name)
        )
        return type(self)(replace(self.tally, statistic=sources), tuning, self.corrections)

    def pruned(self, sources: Sources) -> Self:
        """Return a model of pruned sources, with neither the sample nor its records' outcomes."""
        tally = replace(self.tally, statistic=sources)
        if not (blend := self.blend):
            return type(self)(tally, None)
        # Fewer of a text's tokens are known now, the rarer ones above all.
        left = sources.known_share() / max(self.tally.statistic.known_share(), 1e-9)
        blend = blend._replace(accuracy=None, least_known_share=blend.least_known_share * left**2)
        history = replace(self.history, outcomes=Outcomes.empty())
        return type(self)(tally, Tuning(Sample.empty(), history, blend, history), self.corrections)

    @property
    def accuracy(self) -> float | None:
        """On held-out records; None if those no longer speak for the model."""
        blend, is_current = (
            self.blend,
            self.corrections.weight <= MOST_CORRECTED * self.tally.total,
        )
        return blend.accuracy if blend and is_current else None

    @property
    def outcomes(self) -> Outcomes | None:
        """The held-out answers, if they still speak for the model."""
        if self.accuracy is None:
            return None
        return typical(self.history.outcomes, self.tally.class_counts, self.tally.multilabel)

    @cached_property
    def scope(self) -> Scope | None:
        """For texts of three classes or more. With two, a lead only repeats the probability."""
        if self.tally.multilabel or len(self.tally.classes) < 3 or not self.history.typical_length:
            return None
        return Scope.of(self.history.outcomes)

    def prepare(self) -> None:
        for scorer in self.scorers.values():
            scorer.prepare()

    @cached_property
    def layout(self) -> Layout:
        return self.tally.statistic.layout(self.tally.unit)

    @cached_property
    def prior_scores(self) -> Array:
        return self.tally.prior_scores()

    @cached_property
    def tag_cutoffs(self) -> Array:
        """The log-odds from which each tag is given."""
        if not self.tuning:
            return np.zeros(len(self.tally.classes))
        return tag_cutoffs(self.history.tag_counts, self.prior_scores)

    @cached_property
    def blend(self) -> Blend | None:
        with _FITTING:
            if not (tuning := self.tuning):
                return None
            if tuning.blend is None or tuning.is_stale:
                sample = self._compacted()
                fitted = calibrated(
                    self.tally,
                    partial(held_out_scores, self.tally, sample, self._scale),
                    tuning.inherited,
                )
                tuning = Tuning(sample, tuning.inherited, *fitted)
            self.tuning = tuning._replace(changed_since_use=0.0)
            return tuning.blend

    @property
    def history(self) -> History:
        return self.tuning.history if self.blend and self.tuning else History.empty()

    @property
    def scorers(self) -> dict[str, Scorer]:
        if self._scorers is None:
            blend, unit = self.blend, self.tally.unit
            slots = self._slots if blend else {}
            self._scorers = {
                name: source.scorer(blend and blend.coefficients[slots[name]] * self._scale, unit)
                for name, source in self.sources.items()
            }
        return self._scorers

    def evidence(self, encoded: Mapping[str, Any], records: int) -> Evidence:
        """Return the records' scores without the prior."""
        scores, about = None, []
        for name, scorer in self.scorers.items():
            own = scorer(encoded[name])
            scores = own.scores if scores is None else np.add(scores, own.scores, out=scores)
            about.append(own._replace(scores=scores))
        if scores is None:
            scores = np.zeros((records, len(self.tally.classes)))
        evidence = pooled(scores, about)
        if blend := self.blend:
            scores += blend.offsets_for(evidence.coverage, evidence.length)
        return evidence

    def reasons(self, values: Mapping[str, Any], about: Evidence, direction: Array) -> Reasons:
        """Take apart `evidence @ direction` for one record, as the user gave it."""
        parts = [scorer.reasons(values[name], direction) for name, scorer in self.scorers.items()]
        baseline = sum(part.baseline for part in parts)
        if blend := self.blend:
            baseline += float(blend.offsets_for(about.coverage, about.length)[0] @ direction)
        terms = summed_terms(term for part in parts for term in part.terms)
        return Reasons(terms, baseline, summed_highlights([part.highlights for part in parts]))

    def stored(self) -> Stored:
        # The blend comes first, so that its fit and the stored counts are not in memory together.
        blend, stored = self.blend, self.tally.stored()
        if blend:
            stored.nest("blend", blend.stored())
            stored.nest("history", self.history.stored())
            stored.nest("corrections", self.corrections.stored())
        return stored

    @classmethod
    def restored(cls, stored: Stored, restore: Callable[[Stored, int], Sources]) -> Self:
        model = cls(Tally.restored(stored, restore), None)
        if "blend" in stored.header:
            layout, classes = model.layout, model.tally.classes
            history = History.restored(stored.part("history"), classes, layout.names)
            blend = Blend.restored(stored.part("blend"), layout, len(classes))
            model.tuning = Tuning(Sample.empty(), history, blend, history)
            model.corrections = Corrections.restored(stored.part("corrections"))
        return model

    def __getstate__(self) -> dict[str, Any]:
        return {
            "tally": self.tally,
            "tuning": self.tuning,
            "corrections": self.corrections,
            "_scorers": None,
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # Only statistics ever change in place.
        return type(self)(deepcopy(self.tally, memo), self.tuning, self.corrections)

    @property
    def _slots(self) -> dict[str, slice]:
        # Working out a layout takes longer than scoring a short text.
        return (
            self.layout.slots if len(self.sources) > 1 else dict.fromkeys(self.sources, slice(None))
        )

    @property
    def _scale(self) -> float:
        return self.corrections.scale(self.tally.total)

    def _corrections_after(self, batch: Batch, weight: float) -> Corrections:
        """Judge a batch that is about to be learned. Only a model in use can be corrected."""
        tally, tuning = self.tally, self.tuning
        if not (tuning and tuning.blend and len(tuning.history.outcomes.weight)) or tuning.is_stale:
            return self.corrections
        if batch.targets.multilabel != tally.multilabel or len(tally.classes) < 2:
            return self.corrections
        if not self.corrections.wants(batch.keys):
            return self.corrections
        columns = tally.statistic.completed(batch.encoded, batch.keys)
        if not columns.keys() >= self.sources.keys():
            return self.corrections
        rows = np.arange(0, batch.targets.size, 1 + batch.targets.size // JUDGED_RECORDS)
        encoded = {
            name: source.for_scoring(take(columns[name], rows))
            for name, source in self.sources.items()
        }
        scores = self.evidence(encoded, len(rows)).scores + np.maximum(
            self.prior_scores, IMPOSSIBLE
        )
        given = batch.targets.take(rows)
        truth = regrouped(given.indicators().T, origins(given.classes, tally.classes)).T
        classes = np.broadcast_to(np.arange(len(tally.classes)), truth.shape)
        right, log_odds, _ = answers(scores, classes, truth, tally, tuning.history.tag_counts)
        labels = rarest_labels(truth, classes, tally.class_counts)
        expected = np.exp(log_probabilities(-log_odds, multilabel=True))
        return self.corrections.after(labels, ~right, expected, tuning.history.outcomes, weight)

    def _compacted(self) -> Sample:
        assert self.tuning is not None
        sample = self.tuning.sample.among(self.tally.classes)
        return sample.compacted(self.sources, self.tally.statistic.part_count)

    def _followed(
        self, tally: Tally[Sources], tuning: Tuning, changed: float, corrections: Corrections
    ) -> Self:
        model = type(self)(tally, None, corrections)
        blend, history, sample = tuning.blend, tuning.history, tuning.sample.among(tally.classes)
        if list(model.sources) != list(self.sources) or len(self.tally.classes) < 2:
            blend = None
        if blend and tally.classes != self.tally.classes:
            blend = blend.regrouped(origins(self.tally.classes, tally.classes))
            history = history.among(tally.classes, history.names)
        if sample.is_overfull:
            sample = sample.compacted(model.sources, tally.statistic.part_count)
        changes = tuning.changed_since_fit + changed, tuning.changed_since_use + changed
        model.tuning = Tuning(
            sample, tuning.inherited, blend, history, *changes, tuning.corrected_since_sampled
        )
        return model


def _translated(sample: Sample, old: Mapping[str, Source], new: Mapping[str, Source]) -> Sample:
    sample = sample.compacted(old, 1)

    def translated(records: Records) -> Records:
        kept = (name for name in records.encoded if name in new)
        encoded = {name: new[name].translated(records.encoded[name], old[name]) for name in kept}
        return records._replace(encoded=encoded)

    return sample.mapped(translated)
