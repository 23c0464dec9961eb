"""The sources of one model, and where each one's coefficients lie."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.relabelling import Relabelling
from textnb.core.source import Evidence, Parts, Source, Statistic
from textnb.io.modelfile import Stored

# Past this many coefficients, sources of one kind share theirs.
_MOST_COEFFICIENTS = 300


class Layout(NamedTuple):
    slots: dict[str, slice]  # by source
    names: list[str]  # of each coefficient, so that it can be found again as sources come and go
    parts: Parts

    @property
    def distinct_slots(self) -> list[slice]:
        return list({slot.start: slot for slot in self.slots.values()}.values())


@dataclass(frozen=True)
class Sources(Statistic):
    by_name: Mapping[str, Source]

    def regrouped(self, origins: Array) -> Self:
        return replace(self, by_name={k: s.regrouped(origins) for k, s in self.by_name.items()})

    def relabelled(self, change: Relabelling) -> Self:
        return replace(self, by_name={k: s.relabelled(change) for k, s in self.by_name.items()})

    def plus(self, other: Self, sign: int) -> Self:
        summed = {
            name: source.plus(other.by_name[name], sign) if name in other.by_name else source
            for name, source in self.by_name.items()
        }
        return replace(self, by_name={**other.by_name, **summed})

    def commit(self) -> None:
        for source in self.by_name.values():
            source.commit()

    def occupied(self) -> Array:
        occupied: Array = np.any([source.occupied() for source in self.by_name.values()], axis=0)
        return occupied

    def stored(self) -> Stored:
        stored = Stored()
        for name, source in self.by_name.items():
            stored.nest(name, source.stored())
        return stored

    @property
    def part_count(self) -> int:
        """About as many as `layout` gives, and found much sooner."""
        return (
            min(sum(source.part_count for source in self.by_name.values()), _MOST_COEFFICIENTS) or 1
        )

    def completed(self, encoded: Mapping[str, Any], keys: Array) -> dict[str, Any]:
        """Return labelled records with the encodings that some sources derive from the others'."""
        derived = ((k, s.derived(encoded, keys, self.by_name)) for k, s in self.by_name.items())
        return {**encoded, **{name: own for name, own in derived if own is not None}}

    def known_share(self) -> float:
        return min((source.known_share() for source in self.by_name.values()), default=1.0)

    def layout(self, unit: float) -> Layout:
        parts = {name: source.parts(unit) for name, source in self.by_name.items()}
        for name, source in self.by_name.items():
            if (discount := source.discount()) != 1:
                for other in parts.keys() - {name}:
                    parts[other] = parts[other]._replace(default=parts[other].default * discount)
        shared = sum(len(own.default) for own in parts.values()) > _MOST_COEFFICIENTS
        by_owner: dict[str, slice] = {}
        slots, names, listed = {}, list[str](), [Parts(np.zeros(0), np.zeros(0), np.zeros(0, bool))]
        for name, own in parts.items():
            if (owner := type(self.by_name[name]).__name__ if shared else name) not in by_owner:
                by_owner[owner] = slice(len(names), len(names) + len(own.default))
                names += [f"{owner}/{number}" for number in range(len(own.default))]
                listed.append(own)
            slots[name] = by_owner[owner]
        return Layout(slots, names, Parts(*map(np.concatenate, zip(*listed, strict=True))))


def pooled(scores: Array, evidence: list[Evidence]) -> Evidence:
    """Return the summed scores with what several sources say of the records themselves."""
    if len(evidence) == 1:
        return Evidence(scores, *evidence[0][1:])
    coverage: Any = sum(own.coverage for own in evidence) + np.zeros(len(scores))
    length: Any = sum(own.length for own in evidence)
    known_share: Any = 1.0
    for own in evidence:
        known_share = np.minimum(known_share, own.known_share)
    return Evidence(scores, coverage / max(len(evidence), 1), length, known_share)
