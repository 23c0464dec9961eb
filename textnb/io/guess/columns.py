"""Finding the columns that hold the text and the label."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from textnb.io.batch import ReadError, RecordBatch, fold, listing
from textnb.io.errors import Message, Option, option
from textnb.io.guess.hints import layout_hint, tags_hint
from textnb.io.guess.names import ID_NAMES, LABEL_NAMES, TEXT_NAMES, TITLE_NAMES

# The records looked at: enough for classes to repeat.
_SAMPLE = 1000
# The only candidate for the label passes unless nearly all its values differ, as ids do; a few
# records cannot show that.
_DISTINCT_AS_IDS, _FEW_RECORDS = 0.9, 10


def as_list(names: Any) -> list[str]:
    """Return one column's name or position, several, or none, as a list of strings."""
    return [str(name) for name in ([names] if isinstance(names, str | int) else names or ())]


def _loose(name: str) -> str:
    return fold(name).replace("_", "").replace("-", "").replace(" ", "")


class ColumnFinder:
    """Answers for one file, from its first batch and the columns that a model was trained on."""

    def __init__(self, batch: RecordBatch, trained_on: Mapping[str, Any]) -> None:
        self.batch, self.names, self.trained_on = batch, batch.names, trained_on
        self._by_name = (
            {_loose(name): name for name in reversed(self.names)}
            | {fold(name): name for name in reversed(self.names)}
            | {name: name for name in self.names}
        )
        self._by_position: dict[str, str] = {}
        old = list(trained_on.get("names", ()))
        if not (batch.named and trained_on.get("named", True)):
            # New records come without a weight, and those to be answered without a label too.
            for role in ("weight", "label"):
                if len(self.names) < len(old):
                    old = [name for name in old if name not in as_list(trained_on.get(role))]
            if len(old) == len(self.names):
                self._by_position = dict(zip(old, self.names, strict=True))

    def named(self, name: str, flag: Option) -> str:
        """Return the column that the user means by a name or a position counted from 1."""
        found = self._lookup(name)
        if found is None and name.isdecimal() and 1 <= int(name) <= len(self.names):
            found = self.names[int(name) - 1]
        if found is None:
            raise self._error(f"has no column {name!r}", flag)
        return found

    def set_aside(self, names: Sequence[str | None]) -> None:
        """Keep columns out of every later guess."""
        self.names = [name for name in self.names if name not in names]

    def remembered(self, name: str | None) -> str | None:
        """Return this file's counterpart of a column that the model was trained on."""
        if name is None:
            return None
        if self.batch.named and self.trained_on.get("named", True):
            return self._lookup(name)
        return self._by_position.get(name)

    def texts(self, labels: Sequence[str]) -> list[str]:
        old = self.trained_on.get("text", ())
        found = [self.remembered(name) for name in old]
        known = [name for name in found if name is not None]
        if known and len(known) == len(old) and not self._belies_position(known):
            return known
        if known and len(known) < len(old):
            raise self._error(self._lacks(old, "text columns"), option("text"))
        others = [name for name in self.names if name not in labels]
        if len(others) == 1 and self.names != self._known(LABEL_NAMES, []):
            return others
        titles = list(filter(self._holds_prose, self._known([TITLE_NAMES], labels)))
        candidates = self._known(TEXT_NAMES, labels)
        if not candidates:
            taken = [*self._known(LABEL_NAMES, []), *titles]
            others = [n for n in others if n not in taken and fold(n) not in ID_NAMES]
            others = [name for name in others if self._values(name)]
            candidates = [name for name in others if self._holds_prose(name)]
            if len(others) <= 2 and len(candidates) != 1 and not titles:
                candidates = self._much_the_longest(others)
        if len(candidates) > 1 or not (candidates or titles):
            table = Message(option("table", True), " to use every column, or ")
            flag = Message("" if self.trained_on else table, option("text"))
            raise self._error("has no one column that plainly holds the text", flag)
        return titles + candidates

    def unused_prose(self, used: Sequence[str]) -> list[str]:
        """Return the other columns that a text model might gain from."""
        return [name for name in self.names if name not in used and self._holds_prose(name)]

    def labels(self, texts: Sequence[str], by_content: bool) -> list[str]:
        """Return the label's column, or the 0/1 columns that a model's tags came from."""
        old = as_list(self.trained_on.get("label"))
        found = [name for name in map(self.remembered, old) if name and name not in texts]
        candidates = self._known(LABEL_NAMES, texts)
        if old and len(found) == len(old) and not (self._by_position and candidates):
            return found
        if found and not candidates:
            raise self._error(self._lacks(old, "tags"), option("label"))
        if not candidates and by_content:
            others = [n for n in self.names if n not in texts and fold(n) not in ID_NAMES]
            others = [name for name in others if self._values(name)]
            candidates = [name for name in others if self._holds_classes(name, len(others) == 1)]
        if len(candidates) != 1:
            samples = {name: self._values(name) for name in self.names if name not in texts}
            problem = "has no one column that plainly holds the label"
            raise self._error(problem, option("label"), tags_hint(samples))
        return candidates

    def _lacks(self, names: Sequence[str], what: str) -> str:
        missing = [name for name in names if self.remembered(name) is None]
        return f"lacks {listing(missing) or 'some'} of the model's {what}, {listing(names)}"

    def _belies_position(self, texts: list[str]) -> bool:
        """Tell whether the file itself shows that its text is not where the model's was."""
        if not self._by_position:
            return False
        evident = self._known(TEXT_NAMES, []) or list(filter(self._holds_prose, self.names))
        return bool(evident) and set(evident).isdisjoint(texts)

    def _lookup(self, name: str) -> str | None:
        keys = (name, fold(name), _loose(name))
        return next((self._by_name[key] for key in keys if key in self._by_name), None)

    def _known(self, groups: Iterable[frozenset[str]], taken: Sequence[str | None]) -> list[str]:
        free = {fold(name): name for name in reversed(self.names) if name not in taken}
        for group in groups:
            if found := [name for key, name in free.items() if key.replace(" ", "_") in group]:
                return found
        return []

    def _values(self, name: str) -> list[str]:
        if self.batch.objects:
            column = [record.get(name) for record in self.batch.objects[:_SAMPLE]]
        else:
            column = self.batch.cells[name][:_SAMPLE]
        values = (str(value).strip() for value in column if value is not None)
        return list(filter(None, values))

    def _holds_prose(self, name: str) -> bool:
        values = self._values(name)
        wordy = sum(
            len(value.split(None, 2)) > 2 or (len(value) > 5 and not value.isascii())
            for value in values
        )
        return wordy * 2 > len(values) and len(set(values)) * 2 > len(values)

    def _much_the_longest(self, names: list[str]) -> list[str]:
        sizes = {name: sum(map(len, self._values(name))) for name in names}
        return [name for name in names if 3 * sizes[name] > 2 * sum(sizes.values())]

    def _holds_classes(self, name: str, alone: bool) -> bool:
        values = self._values(name)
        distinct = len(set(map(fold, values)))
        if alone:
            return distinct < _DISTINCT_AS_IDS * len(values) or len(values) <= _FEW_RECORDS
        return 1 < distinct <= len(values) / 2

    def _error(self, problem: str, flag: str | Option, alternative: str = "") -> ReadError:
        if hint := layout_hint(self.batch):
            return ReadError(f"{self.batch.file} {problem}: ", hint)
        if self.batch.named:
            choice = Message(f"one of {listing(self.names)}")
        else:
            first = [cells[0] for cells in self.batch.cells.values()] if self.batch else []
            choice = Message(
                f"a position from 1 to {len(self.batch.names)} (the first row is "
                f"{listing(first)}; if that is a header, pass ",
                option("header", True),
                ")",
            )
        return ReadError(f"{self.batch.file} {problem}; pass ", flag, " with ", choice, alternative)
