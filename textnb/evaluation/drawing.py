"""Matplotlib figures that need no pyplot, and show users' labels as they are."""

import io
import re
import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

from textnb.io.extras import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BLUE, ORANGE, GREY, RULE = "#2563eb", "#ea580c", "#6b7280", "#e5e7eb"

_CJK_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Hiragino Sans GB",
    "Microsoft YaHei",
    "WenQuanYi Zen Hei",
    "WenQuanYi Micro Hei",
)


def matplotlib(part: str = "") -> Any:
    return require(f"matplotlib.{part}".rstrip("."), "plot", "plotting")


def new_axes(width: float, height: float) -> "Axes":
    """Return the axes of a new figure of that many inches, which a notebook shows by itself."""
    figure = matplotlib("figure").Figure((width, height), layout="constrained")
    figure._repr_svg_ = partial(to_svg, figure)
    axes: Axes = figure.add_subplot()
    return axes


def figure_of(axes: "Axes") -> "Figure":
    figure: Figure = axes.figure.figure
    return figure


def literal() -> dict[str, Any]:
    """Return text properties under which `$` starts no formula and Chinese has a font."""
    installed = {font.name for font in matplotlib("font_manager").fontManager.ttflist}
    fallback = [name for name in _CJK_FONTS if name in installed][:1]
    families = [*matplotlib().rcParams["font.family"], *fallback]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def to_svg(figure: "Figure") -> str:
    """Return the figure as an `<svg>` element. Its text stays text, drawn in the viewer's fonts."""
    stream = io.StringIO()
    settings = {"svg.fonttype": "none", "svg.hashsalt": "textnb"}
    with matplotlib().rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not")
        nothing = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(stream, format="svg", metadata=nothing)
    drawn = stream.getvalue()
    # Every figure numbers its groups from one, and a page may not repeat an id.
    return re.sub(r'<g id="[^"]*"', "<g", drawn[drawn.index("<svg") :])
