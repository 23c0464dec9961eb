"""Renaming, joining and dropping classes: which class each one becomes."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from textnb.core.csr import Array
from textnb.core.labels import (
    Label,
    origins,
    plain_priors,
    positions,
    restored_priors,
    sorted_classes,
)


class Relabelling(NamedTuple):
    old: list[Label]
    new: list[Label]
    places: Array  # of each old class among the new ones; -1 if it is dropped

    @classmethod
    def of(cls, mapping: Any, classes: list[Label]) -> Self:
        """A class that `mapping` does not name keeps its label, and None drops one."""
        if not hasattr(mapping, "items"):
            raise TypeError(
                "expected a dict from old labels to new ones, such as {'old': 'new', 'junk': None}"
                f"; not {type(mapping).__name__}"
            )
        mapping = dict(mapping.items())
        positions(mapping, classes)
        labels = [mapping.get(label, label) for label in classes]
        new = sorted_classes(label for label in labels if label is not None)
        return cls(classes, new, origins(new, labels))

    @property
    def joins(self) -> bool:
        return bool(np.count_nonzero(self.places >= 0) > len(self.new))

    @property
    def drops(self) -> bool:
        return bool((self.places < 0).any())

    @property
    def is_intact(self) -> Array:
        """Mark the old classes that are neither dropped nor joined."""
        alone: Array = np.bincount(self.places + 1).take(self.places + 1) == 1
        return alone & (self.places >= 0)

    def summed(self, by_class: Array) -> Array:
        """Give each new class the sum of its old classes' rows."""
        sums = np.zeros((len(self.new) + 1, *by_class.shape[1:]), by_class.dtype)
        np.add.at(sums, self.places, by_class)
        return sums[:-1]

    def by_label(self, values: Mapping[Any, float]) -> dict[Any, float]:
        """The same for a setting given by label, which may name classes that are yet to come."""
        places = dict(zip(self.old, self.places.tolist(), strict=True))
        result: dict[Any, float] = {}
        for label, value in values.items():
            if (place := places.get(label)) is None:
                if label not in self.new:
                    result[label] = value
            elif place >= 0:
                result[self.new[place]] = result.get(self.new[place], 0) + value
        return result

    def priors(self, priors: Any) -> Any:
        given = restored_priors(plain_priors(priors))
        if isinstance(given, list):
            return self.summed(np.array(given)).tolist()
        return self.by_label(given) if isinstance(given, dict) else given
