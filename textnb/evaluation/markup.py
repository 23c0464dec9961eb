"""Pieces of HTML. Whatever is not `Html` already is escaped on the way in."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup that is safe as it stands."""


def joined(*children: object) -> Html:
    return Html("".join(c if isinstance(c, Html) else escape(str(c)) for c in children))


def tag(name: str, *children: object, kind: str = "", **attributes: str) -> Html:
    """Return an element; `kind` is its CSS class."""
    attributes = {"class": kind, **attributes}
    shown = "".join(f' {key}="{escape(value)}"' for key, value in attributes.items() if value)
    return Html(f"<{name}{shown}>{joined(*children)}</{name}>")


def table(header: Sequence[str], rows: Iterable[Sequence[object]], numbers: range) -> Html:
    """Return a table whose `numbers` columns are flush right."""

    def line(name: str, cells: Sequence[object]) -> Html:
        kinds = ("number" * (column in numbers) for column in range(len(cells)))
        return tag("tr", *(tag(name, c, kind=kind) for c, kind in zip(cells, kinds, strict=True)))

    body = tag("tbody", *(line("td", row) for row in rows))
    return tag("div", tag("table", tag("thead", line("th", header)), body), kind="scroll")
