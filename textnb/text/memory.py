"""All that a text model has learned, and the updates that change it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from textnb.io.modelfile import Stored, expect
from textnb.models.blend import Blender, BlendRule
from textnb.models.counts import CountTable, Delta
from textnb.models.estimator import check_whole
from textnb.models.holdout import Batch, Pool
from textnb.models.labels import flat_labels, is_tag_list, memberships, sorted_classes
from textnb.models.rows import Array, Rows
from textnb.models.rules import TextbookRule
from textnb.models.scorer import Rule, Scorer
from textnb.text.batches import batches
from textnb.text.settings import Settings
from textnb.text.terms import Scanned
from textnb.text.vocabulary import START, Vocabulary

# Pruning goes this far under max_terms, so that it is not needed again at the next update.
_PRUNE_TO = 0.9


@dataclass
class Memory:
    """A vocabulary, its counts and their blend.

    An update works on a successor, which shares the vocabulary and the table until it replaces
    them. The caller adopts the successor if all goes well.
    """

    settings: Settings
    multilabel: bool = False
    vocabulary: Vocabulary = field(default_factory=Vocabulary)
    table: CountTable = field(default_factory=CountTable)
    blender: Blender | None = None

    @cached_property
    def scorer(self) -> Scorer:
        rule: Rule
        if self.blender:
            rule = BlendRule(self.blender.recipe, self.blender.calibration, self.table.margins)
        else:
            rule = TextbookRule(
                self.settings.model, self.settings.alpha, self.table, self.multilabel
            )
        return Scorer(self.table, rule, self.vocabulary.groups)

    def documents(self, texts: list[str]) -> Rows:
        finder = self.settings.finder
        return finder.documents(finder.scan(texts), self.vocabulary)

    def sorted_terms(self) -> Array:
        order = self.vocabulary.stored(self.table.terms())[1]
        terms: Array = order[self.table.everywhere(order) > 0]
        return terms

    @contextmanager
    def updating(self) -> Iterator["Update"]:
        """Yield an update of this memory, which is undone if the block raises."""
        update = Update(replace(self))
        try:
            yield update
        except BaseException:
            if update.undo:
                self.table.update(*update.undo)
            raise

    def keeping(self, terms: Array) -> tuple["Memory", Array]:
        """Return a copy with only these terms, and the new number of each old term."""
        vocabulary, table = Vocabulary(), CountTable()
        numbers = vocabulary.absorb(self.vocabulary, terms)
        table.absorb(self.table, terms, numbers)
        kept = np.zeros_like(numbers)
        kept[terms] = numbers[terms]
        return replace(self, vocabulary=vocabulary, table=table), kept

    def commonest(self, count: int) -> Array:
        """Return that many of the most frequent terms; among equals, the shorter and older."""
        terms = self.table.terms()
        rank = self.table.everywhere(terms) * 16 - self.vocabulary.forms.take(terms)
        return np.sort(terms[np.argsort(-rank, kind="stable")[:count]])

    def pruned(self, max_terms: int | None, max_bytes: int | None) -> "Memory":
        count = self.table.size
        if max_terms is not None:
            count = min(count, check_whole("max_terms", max_terms, 1))
        elif max_bytes is None:
            count = max(int(np.count_nonzero(self.table.everywhere(self.table.terms()) > 1)), 1)
        room = np.inf if max_bytes is None else check_whole("max_bytes", max_bytes, 1)
        smaller = replace(self, blender=self.blender and self.blender.without_sample())
        while True:
            smaller = smaller.keeping(smaller.commonest(count))[0]
            size = smaller.stored().file_size() if max_bytes else 0
            if size <= room:
                return smaller
            if count == 1:
                raise ValueError(f"max_bytes is too small for any model; allow {size:,} or more")
            count = max(int(count * min(room / size, 0.97)), 1)

    def __reduce__(self) -> tuple[Any, ...]:
        # As in a file: no cached weights, no forgotten words, and no trace of the texts' order.
        return Memory.restored, (self.stored(), self.settings)

    def stored(self) -> Stored:
        stored = Stored({"multilabel": self.multilabel})
        vocabulary, order = self.vocabulary.stored(self.table.terms())
        stored.nest("vocabulary", vocabulary)
        stored.nest("counts", self.table.stored(order, self.multilabel))
        if self.blender:
            stored.nest("blend", self.blender.stored())
        return stored

    @classmethod
    def restored(cls, stored: Stored, settings: Settings) -> Self:
        expect(isinstance(multilabel := stored.header["multilabel"], bool), "kind of labels")
        vocabulary = Vocabulary.restored(stored.part("vocabulary"))
        table = CountTable.restored(stored.part("counts"), len(vocabulary), multilabel)
        expect(not table.everywhere(np.arange(START + 1)).any(), "counts")
        blender = None
        if settings.model == "auto" and table.margins.documents:
            blender = Blender.restored(
                stored.part("blend"), settings.recipe(multilabel), table.classes
            )
        return cls(settings, multilabel, vocabulary, table, blender)


class Update:
    """Counts each batch into a delta, has the table check it, and commits it."""

    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.undo: tuple[Delta, int] | None = None
        self._shares_table = bool(memory.table.margins.documents)
        if not self._shares_table:
            memory.table = CountTable()

    def learn(self, texts: Any, labels: Any) -> None:
        pool = Pool()
        for batch in self._committed(texts, labels, 1):
            if self.memory.blender:
                pool.add(batch)
            self._limit_terms(pool)
        memory = self.memory
        if memory.blender and pool.parts:
            batch, pool.parts = Batch.joined(pool.parts), []
            memory.blender = memory.blender.learned(batch, memory.table, memory.vocabulary.groups)

    def forget(self, texts: Any, labels: Any) -> None:
        memory = self.memory
        if memory.table.dropped:
            raise ValueError(
                "this model has dropped terms (by max_terms or prune), so it cannot forget "
                "exactly; forget in a model that has all its terms, or train again"
            )

        checksums = [batch.checksums for batch in self._committed(texts, labels, -1)]
        if memory.blender and checksums:
            memory.blender = memory.blender.forgot(np.concatenate(checksums), memory.table)
        self._limit_terms()

    def merge(self, other: Memory) -> None:
        memory = self.memory
        if not (added := other.table.margins.documents):
            return
        self._expect_labels(other.multilabel)
        terms = other.table.terms()
        numbers = memory.vocabulary.absorb(other.vocabulary, terms)
        self._own_table()
        memory.table.absorb(other.table, terms, numbers)
        if memory.blender and other.blender:
            memory.blender = memory.blender.merged(other.blender, memory.table, added)
        self._limit_terms()

    def _committed(self, texts: Any, labels: Any, sign: int) -> Iterator[Batch]:
        settings = self.memory.settings

        def number(scanned: Scanned) -> Rows:
            # In a text to forget, a new word gets a number but no count, so the table refuses it.
            return settings.finder.documents(scanned, self.memory.vocabulary, learn=True)

        for batch, more in batches(
            texts, labels, settings.finder, number, settings.model == "auto"
        ):
            multilabel = is_tag_list(batch.labels[0])
            self._expect_labels(multilabel)
            classes = sorted_classes(flat_labels(batch.labels, multilabel))
            members = memberships(batch.labels, classes, multilabel)
            delta = Delta.tally(batch.documents, members, classes, multilabel)
            # One delta can be taken back; a stream of them is better written to a copy.
            if more:
                self._own_table()
            self.memory.table.update(delta, sign, settings.finder.binary)
            if self._shares_table:
                self.undo = delta, -sign
            yield batch

    def _own_table(self) -> None:
        if self._shares_table:
            self.memory.table, self._shares_table = self.memory.table.copy(), False

    def _expect_labels(self, multilabel: bool) -> None:
        memory = self.memory
        if not memory.table.margins.documents:
            memory.multilabel = multilabel
            if memory.settings.model == "auto":
                memory.blender = Blender.untuned(memory.settings.recipe(multilabel), [])
        elif multilabel != memory.multilabel:
            kinds = ["one label for each text", "a list of tags for each text"]
            raise ValueError(
                f"the model has learned {kinds[memory.multilabel]}, and cannot also take "
                f"{kinds[multilabel]}; give all labels in one form"
            )

    def _limit_terms(self, pool: Pool | None = None) -> None:
        """Keep to max_terms, and shed the words of forgotten texts once they pile up."""
        memory = self.memory
        most, size = memory.settings.max_terms, memory.table.size
        if most is not None and size > most:
            terms = memory.commonest(max(int(most * _PRUNE_TO), 1))
        elif len(memory.vocabulary) > 8 * size + 10_000:
            terms = memory.table.terms()
        else:
            return
        smaller, numbers = memory.keeping(terms)
        memory.vocabulary, memory.table = smaller.vocabulary, smaller.table
        self._shares_table = False
        if pool:
            pool.renumber(numbers)
