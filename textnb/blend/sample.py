"""A bounded sample of the records learned in this process, to be scored held out.

Each record has a priority that follows from its content, and the lowest are kept. So the sample
is the same in any order of learning, and the samples of two models merge exactly. It lives only
in memory: no file or pickle holds it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array, mixed, ranks_within, run_starts, segment_sums
from textnb.core.labels import Label, origins, positions, regrouped
from textnb.core.relabelling import Relabelling
from textnb.core.source import Source, joined, take
from textnb.core.targets import Targets

_MOST_RECORDS, _LEAST_RECORDS = 6000, 500
# Held-out scores are dense at first, so with many classes or parts the sample is smaller.
# A rare tag's offset needs many records, so tags get more.
_MOST_SCORES, _MOST_TAG_SCORES = 3_000_000, 10_000_000
_MOST_BYTES = 10_000_000
# Records this small, such as the rows of a narrow table, are cheap enough to have twice as many.
_SMALL_RECORD_BYTES = 150
# Beyond their share, rare classes may have this many records between them.
_RESERVED_FOR_CLASSES = 1200
# Near copies share a priority. This keeps a flood of them from filling the sample.
_MOST_WITH_ONE_PRIORITY = 32
# Waiting batches are sorted into the sample once there are this many.
_MOST_WAITING = 256
_PRIORITY_BITS = np.uint64(32)
_NO_LIMIT = 1 << 32


def priorities_of(keys: Array) -> Array:
    priorities: Array = (keys >> _PRIORITY_BITS).astype(np.int64)
    return priorities


class Batch(NamedTuple):
    """Records as each source has encoded them, with their labels."""

    encoded: Mapping[str, Any]
    targets: Targets
    # 64 bits of each record's content, the same in any process. The top half is its priority.
    keys: Array


class Records(NamedTuple):
    """Distinct records. The weight of each is the sum over its copies."""

    encoded: Mapping[str, Any]
    targets: Targets
    keys: Array
    copies: Array  # negative for records that were forgotten

    @property
    def size(self) -> int:
        return len(self.keys)

    @property
    def bytes_each(self) -> float:
        return float(sum(column.nbytes for column in self.encoded.values())) / max(self.size, 1)

    @property
    def priorities(self) -> Array:
        return priorities_of(self.keys)

    @property
    def strata(self) -> Array:
        """Each record's class. A record with tags has no one class, so those share a stratum."""
        return np.zeros(self.size, np.intp) if self.targets.multilabel else self.targets.codes

    def take(self, rows: Array) -> "Records":
        encoded = {name: take(column, rows) for name, column in self.encoded.items()}
        return Records(encoded, self.targets.take(rows), *(a.take(rows) for a in self[2:]))


@dataclass(frozen=True)
class Sample:
    classes: list[Label]
    limits: Array  # by class, then one for tags: every priority under it has been kept
    class_counts: Array  # of all that was offered, as is `total`
    total: float = 0.0
    batches: tuple[Records, ...] = ()
    waiting: int = 0  # records since it was last compacted

    @classmethod
    def empty(cls) -> Self:
        return cls([], np.array([_NO_LIMIT]), np.zeros(0))

    def among(self, classes: list[Label]) -> Self:
        if classes == self.classes:
            return self
        places = origins(self.classes, classes)
        limits = np.append(regrouped(self.limits[:-1], places, _NO_LIMIT), self.limits[-1])
        counts = regrouped(self.class_counts, places)
        return replace(self, classes=classes, limits=limits, class_counts=counts)

    def relabelled(self, change: Relabelling) -> Self:
        """Follow a change of classes, once compacted."""
        limits = np.append(np.full(len(change.new) + 1, _NO_LIMIT), self.limits[-1])
        np.minimum.at(limits, change.places + 1, self.limits[:-1])
        total, batches = self.total, []
        for records in self.batches:
            if not records.targets.multilabel:
                records = records.take(np.flatnonzero(change.places.take(records.strata) >= 0))
                total = float(change.summed(self.class_counts).sum())
            if records.size:
                batches += [
                    records._replace(targets=_only(records.targets, change.places, change.new))
                ]
        counts = change.summed(self.class_counts)
        return type(self)(change.new, limits[1:], counts, total, tuple(batches))

    def offered(self, batch: Batch, sign: int, parts: int) -> Self:
        """Take in what is wanted of a batch that was learned, or give up what was forgotten."""
        targets, size = batch.targets, batch.targets.size
        counts = self.class_counts.copy()
        counts[positions(targets.classes, self.classes)] += sign * targets.class_counts()
        weights = targets.row_weights()
        total = max(self.total + sign * float(weights.sum()), 0)
        signed = targets.among(self.classes)._replace(weights=sign * weights)
        records = Records(batch.encoded, signed, batch.keys, np.full(size, sign))
        sample = replace(self, class_counts=np.maximum(counts, 0), total=total)
        if sign > 0 and size > _LEAST_RECORDS:
            sample = sample._limited(records, records.bytes_each, parts)
        wanted = (records.priorities < sample._limit_of(records)) & (weights > 0)
        if np.count_nonzero(wanted):
            records = records if wanted.all() else records.take(wanted.nonzero()[0])
            sample = replace(
                sample, batches=(*self.batches, records), waiting=self.waiting + records.size
            )
        return sample

    def merged(self, other: "Sample") -> Self:
        """Add a sample of the same classes, encoded by the same sources."""
        return type(self)(
            self.classes,
            np.minimum(self.limits, other.limits),
            self.class_counts + other.class_counts,
            self.total + other.total,
            (*self.batches, *other.batches),
            self.waiting + sum(batch.size for batch in other.batches),
        )

    def mapped(self, change: Callable[[Records], Records]) -> Self:
        return replace(self, batches=tuple(map(change, self.batches)))

    @property
    def is_overfull(self) -> bool:
        return len(self.batches) > _MOST_WAITING or self.waiting > _MOST_RECORDS // 2

    def compacted(self, sources: Mapping[str, Source], parts: int) -> Self:
        """Return the sample as one batch of distinct records, within its bounds, or as none."""
        if not self.batches:
            return self
        records = _joined(self.batches, sources)
        # The encodings are the bulk, so they are picked out once, at the end.
        encoded, each = records.encoded, records.bytes_each
        rows, weights, copies = _distinct(records)
        records = Records({}, records.targets._replace(weights=weights), records.keys, copies)
        known = origins(self.classes, records.targets.classes)
        if not records.targets.multilabel:
            rows = rows[known.take(records.strata.take(rows)) >= 0]
        records = records.take(rows)
        records = records._replace(targets=_only(records.targets, known, self.classes))
        sample = self._limited(records, each, parts)
        _, alike = np.unique(records.priorities << 24 | records.strata, return_inverse=True)
        wanted = records.priorities < sample._limit_of(records)
        kept = (wanted & (ranks_within(alike) < _MOST_WITH_ONE_PRIORITY)).nonzero()[0]
        encoded = {name: take(column, rows.take(kept)) for name, column in encoded.items()}
        records = records.take(kept)._replace(encoded=encoded)
        return replace(sample, batches=(records,) if records.size else (), waiting=0)

    def chances(self, records: Records) -> Array:
        """Return the chance that each record had of being kept."""
        chances: Array = self._limit_of(records) / _NO_LIMIT
        return chances

    def _limit_of(self, records: Records) -> Array:
        if records.targets.multilabel:
            return self.limits[-1:].repeat(records.size)
        return self.limits.take(records.strata)

    def _limited(self, records: Records, each: float, parts: int) -> Self:
        """Lower the limits as far as these records alone, of `each` bytes, call for."""
        scores = _MOST_TAG_SCORES if records.targets.multilabel else _MOST_SCORES
        room = min(scores / (parts * max(len(self.classes), 1)), _MOST_BYTES / max(each, 1))
        most = _MOST_RECORDS * (2 if each < _SMALL_RECORD_BYTES else 1)
        capacity = int(min(max(room, _LEAST_RECORDS), most))
        if records.size <= capacity:
            return self
        priorities = np.sort(records.priorities)
        priorities = priorities[run_starts(priorities)]
        if len(priorities) <= capacity:
            return self
        limits = np.full(len(self.limits), priorities[capacity])
        reserved = _RESERVED_FOR_CLASSES * capacity // _MOST_RECORDS // len(self.classes or [0])
        if reserved and not records.targets.multilabel:
            cells = np.sort(records.strata.astype(np.int64) << 32 | records.priorities)
            cells = np.append(cells[run_starts(cells)], 2**63 - 1)
            floors = np.arange(len(self.classes)) << 32
            beyond = cells.take(cells.searchsorted(floors) + reserved, mode="clip")
            limits[:-1] = np.maximum(limits[:-1], np.minimum(beyond - floors, _NO_LIMIT))
        return replace(self, limits=np.minimum(self.limits, limits))


def _joined(batches: tuple[Records, ...], sources: Mapping[str, Source]) -> Records:
    encoded = {
        name: joined(
            [b.encoded[name] if name in b.encoded else source.missing(b.size) for b in batches]
        )
        for name, source in sources.items()
    }
    classes = sorted({label for batch in batches for label in batch.targets.classes})
    targets = Targets.joined([batch.targets for batch in batches], classes)
    return Records(
        encoded, targets, *map(np.concatenate, zip(*(b[2:] for b in batches), strict=True))
    )


def _distinct(records: Records) -> tuple[Array, Array, Array]:
    """Return the first row of each record left, by key; and every row's weight and copies."""
    labels = records.targets.rows()
    labels_keys = segment_sums(mixed(labels.indices.astype(np.uint64) + 1), labels.indptr)
    order = np.lexsort((labels_keys, records.keys))
    opens = run_starts(records.keys.take(order)) | run_starts(labels_keys.take(order))
    starts = opens.nonzero()[0]
    weights, copies = records.targets.row_weights().copy(), records.copies.copy()
    rows = order.take(starts)
    largest = np.maximum.reduceat(weights.take(order), starts)
    weights[rows] = np.add.reduceat(weights.take(order), starts)
    copies[rows] = np.maximum(np.add.reduceat(copies.take(order), starts), 1)
    return rows[weights.take(rows) > 1e-8 * np.abs(largest)], weights, copies


def _only(targets: Targets, places: Array, classes: list[Label]) -> Targets:
    """Return the labels as `places` among other classes, less the tags that have none."""
    rows = targets.rows()._replace(indices=places.take(targets.codes))
    rows = rows.where(rows.indices >= 0)
    indptr = rows.indptr if targets.multilabel else None
    return Targets(classes, rows.indices, targets.weights, indptr)
