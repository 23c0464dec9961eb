"""A source of evidence: statistics by class that give each record a few scores for each class.

Text, mail and tables are lists of sources under one blend. A source has several *parts*, each
another reading of its statistics, and the blend gives each part a coefficient.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array, ranks_within
from textnb.core.explanation import Contribution, Reasons
from textnb.core.relabelling import Relabelling
from textnb.core.targets import Targets
from textnb.io.modelfile import Stored


class Statistic(ABC):
    """Sums by class. Only `commit` may change anything that an existing statistic can see."""

    @abstractmethod
    def regrouped(self, origins: Array) -> Self:
        """Give class `j` what class `origins[j]` has now, or nothing where that is -1."""

    @abstractmethod
    def plus(self, other: Self, sign: int) -> Self:
        """Prepare the sum or difference with a statistic of the same classes, or refuse it."""

    def commit(self) -> None:  # noqa: B027
        """Finish what `plus` prepared. It cannot fail, and the old statistic is no longer valid."""

    def relabelled(self, change: Relabelling) -> Self:
        """Rename, join and drop classes. Joining goes by pairs, so that many take few rounds."""
        order = change.places.argsort(kind="stable")[np.count_nonzero(change.places < 0) :]
        statistic, places = self.regrouped(order), change.places.take(order)
        while len(places) > len(change.new):
            is_second = np.append(ranks_within(places) % 2 == 1, False)
            firsts = np.flatnonzero(~is_second[:-1])
            seconds = np.where(is_second.take(firsts + 1), firsts + 1, -1)
            statistic = statistic.regrouped(firsts).plus(statistic.regrouped(seconds), 1)
            statistic.commit()
            places = places.take(firsts)
        return statistic

    @abstractmethod
    def occupied(self) -> Array:
        """Mark the classes that have any count."""

    @abstractmethod
    def stored(self) -> Stored: ...


class Evidence(NamedTuple):
    """What a source says of some records."""

    scores: Array  # (records, classes); held out, (records, classes, parts)
    coverage: Array  # 0 where it has nothing to go on, and near 1 where it has plenty
    length: Array | float = 0.0  # in tokens, if length may tell classes apart
    known_share: Array | float = 1.0  # of the tokens, if a low share marks a strange record


class Parts(NamedTuple):
    """What is believed of a source's coefficients before any record has been held out."""

    default: Array
    spread: Array  # the standard deviation around the default
    signed: Array  # marks corrections, which unlike evidence may be negative


class Scorer(ABC):
    """A source's parts, summed under fixed coefficients."""

    @abstractmethod
    def __call__(self, encoded: Any) -> Evidence: ...

    @abstractmethod
    def reasons(self, value: Any, direction: Array) -> Reasons:
        """Take apart `scores @ direction` for one value, as the user gave it."""

    def prepare(self) -> None:  # noqa: B027
        """Do now what the first large batch would wait for."""

    def top_terms(self, place: int, count: int) -> list[Contribution]:
        """Return what most sets a class apart, best first."""
        return []


class Source(Statistic):
    """Its methods take records *encoded*: an array, or an object with `take` and `joined`."""

    @property
    def part_count(self) -> int:
        return len(self.parts(1).default)

    @abstractmethod
    def parts(self, unit: float) -> Parts: ...

    @abstractmethod
    def scorer(self, coefficients: Array | None, unit: float) -> Scorer:
        """With no coefficients, score as the textbook does. `unit` is the mean sample weight."""

    @abstractmethod
    def held_out(
        self, encoded: Any, targets: Targets, folds: list[Array], unit: float
    ) -> Iterator[Evidence]:
        """Yield each part's scores for each fold of learned records, with that fold subtracted."""

    @abstractmethod
    def missing(self, records: int) -> Any:
        """Return that many records that have no value for this source."""

    def derived(self, encoded: Mapping[str, Any], keys: Array, sources: Mapping[str, Any]) -> Any:
        """Encode labelled records from the other sources' encodings, if this one has none."""
        return None

    def for_scoring(self, encoded: Any) -> Any:
        """Return records that are encoded for learning as the scorer takes them."""
        return encoded

    def discount(self) -> float:
        """Return a factor for the other sources' defaults, if this one repeats their evidence."""
        return 1.0

    def known_share(self) -> float:
        """Return the share of what was counted that pruning has left."""
        return 1.0

    def near_copies(self, encoded: Any) -> Array | None:
        """Return each record's first near copy, if the source can tell."""
        return None

    def translated(self, encoded: Any, origin: Self) -> Any:
        """Return records that another source of this kind encoded, as this one encodes them."""
        return encoded


def take(encoded: Any, rows: Array | slice) -> Any:
    return encoded[rows] if isinstance(encoded, np.ndarray) else encoded.take(rows)


def joined(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    return np.concatenate(parts) if isinstance(parts[0], np.ndarray) else parts[0].joined(parts)
