"""Legends, ticks and labels that keep off the data and off each other."""

from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from emenda.arrays import Floats
from emenda.report.figures import INK

_FONT_SIZE = 8
_LETTER = np.array([0.03, 0.075])
"""Its width and height, as shares of the axes of a usual panel."""
_MOST_OBSTACLES = 1000
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def legend_above(figure: Figure) -> None:
    """One legend for all the panels, outside them."""
    entries: dict[str, Artist] = {}
    for axes in reversed(figure.axes):
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    figure.legend(
        list(entries.values()),
        list(entries),
        loc="outside upper left",
        ncols=len(entries),
        columnspacing=1,
        handlelength=1.4,
        handletextpad=0.4,
    )


def plain_log_ticks(axis: Axis) -> None:
    """Matplotlib's own are slow to draw, and overlap on a short range. Call it after drawing."""
    low, high = axis.get_view_interval()
    axis.set_minor_locator(NullLocator())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
    else:
        axis.set_major_formatter(lambda value, _: f"10{str(round(np.log10(value))).translate(_RAISED)}")


def label_points(axes: Axes, labels: Sequence[tuple[str, float, float]]) -> None:
    """Write each text at the nearest free place to its point (x, y), with a line to it. Call it last."""
    if not labels:
        return
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    to_shares = (axes.transData + axes.transAxes.inverted()).transform
    corners = [bar.get_bbox().get_points() for each in axes.containers for bar in each]
    bars = [np.linspace(bottom, top, 8) for bottom, top in corners]
    drawn = np.vstack([*(line.get_xydata() for line in axes.lines), *bars])
    obstacles = to_shares(drawn[:: 1 + len(drawn) // _MOST_OBSTACLES])
    taken: list[tuple[Floats, Floats]] = []
    for text, x, y in labels:
        half = _LETTER * (len(text) + 1, 1) / 2
        centre = _free_place(to_shares((x, y)), half, obstacles, taken)
        taken.append((centre, half))
        axes.annotate(
            text,
            (x, y),
            tuple(centre),
            textcoords="axes fraction",
            ha="center",
            va="center",
            fontsize=_FONT_SIZE,
            in_layout=False,
            arrowprops={"arrowstyle": "-", "color": INK, "lw": 0.5, "shrinkA": 0, "shrinkB": 2},
            bbox={"fc": "white", "ec": "none", "pad": 0.5, "alpha": 0.7},
        )


def _free_place(point: Floats, half: Floats, obstacles: Floats, taken: Sequence[tuple[Floats, Floats]]) -> Floats:
    """The centre for a box of size 2·`half`: off other boxes above all, then off the obstacles, then near `point`."""
    across, up = np.linspace(half + 0.01, 1 - half, 20).T
    centres = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    covered = np.all(np.abs(centres[:, None] - obstacles) < half + 0.03, axis=-1).sum(axis=1)
    costs = np.linalg.norm(centres - point, axis=1) + 0.5 * np.sqrt(covered)
    for centre, other in taken:
        costs += 100 * np.all(np.abs(centres - centre) < half + other, axis=1)
    return centres[np.argmin(costs)]
