"""The look of every figure, and figures as SVG."""

import io
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from emenda.runs.atomic import write_text

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, YELLOW = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
    "#F0E442",
)
INK, GREY = "#1f2933", "#9aa5b1"
PAGE_WIDTH, _NARROW_WIDTH = 10.4, 6.9
"""Inches: the page in a wide window, and in one of 700 pixels."""

_STYLE: Any = {
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "svg.fonttype": "none",
    "text.color": INK,
    "xtick.color": INK,
    "ytick.color": INK,
}


def styled(draw: Callable[..., Figure]) -> Callable[..., Figure]:
    """Decorate a function that draws a figure, so that it has Emenda's style and leaves the user's own alone."""

    @wraps(draw)
    def draw_in_style(*arguments: Any, **options: Any) -> Figure:
        with matplotlib.rc_context(_STYLE):
            return draw(*arguments, **options)

    return draw_in_style


class _ShownFigure(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_svg_(self) -> str:
        return to_svg(self)


def panels(count: int = 1, columns: int = 3, size: tuple[float, float] = (3.4, 2.9)) -> tuple[Figure, list[Any]]:
    """A figure of `count` axes, each `size` inches, in rows of up to `columns`."""
    columns = min(count, columns)
    rows = -(-count // columns)
    figure = _ShownFigure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def link_to_viewer(axes: Axes, count: int) -> None:
    """Let `axes` run along the first `count` of a viewer's residues. Pointing at one in either marks it in both."""
    axes.set_xlim(-0.5, count - 0.5)
    axes.patch.set_gid(f"residue-axis-{axes.figure.axes.index(axes)}-{count}")


def literal(text: str, width: int = 40) -> str:
    """Users' text for a label: never read as mathematics, and cut from the left to `width` characters."""
    return (text if len(text) <= width else "…" + text[1 - width :]).replace("$", r"\$")


def labels_of(figure: Figure) -> str:
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def to_svg(figure: Figure) -> str:
    """An <svg> element, whose text stays text."""
    stream = io.StringIO()
    # The salt keeps apart the identifiers of wide and narrow drawings: a hidden one cannot lend its clipping paths.
    with matplotlib.rc_context(_STYLE | {"svg.hashsalt": f"{figure.get_size_inches()}"}):
        figure.savefig(stream, format="svg", dpi=150, metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    document = stream.getvalue()
    return document[document.index("<svg") :]


def to_narrow_svg(figure: Figure) -> str | None:
    """The figure with its panels in fewer columns, so that its text keeps its size. None if it is narrow already."""
    width, height = figure.get_size_inches()
    if width <= _NARROW_WIDTH:
        return None
    places = {axes: place for axes in figure.axes if (place := axes.get_subplotspec())}
    rows, columns, *_ = next(iter(places.values())).get_geometry()
    fewer = max(1, int(1.15 * columns * _NARROW_WIDTH / width))  # a panel may be squeezed a little
    if len(places) == 4:
        fewer = min(fewer, 2)
    grid = figure.add_gridspec(-(-(max(place.num1 for place in places.values()) + 1) // fewer), fewer)
    for axes, place in places.items():
        axes.set_subplotspec(grid[place.num1])
    figure.set_size_inches(_NARROW_WIDTH, height / rows * grid.nrows)
    drawing = to_svg(figure)
    for axes, place in places.items():
        axes.set_subplotspec(place)
    figure.set_size_inches(width, height)
    return drawing


def save_figures(figures: Mapping[str, Figure], folder: Path) -> None:
    """Write each figure to `folder` as NAME.svg."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        write_text(folder / f"{name}.svg", to_svg(figure))
