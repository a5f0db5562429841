"""Figures of a refinement."""

from pathlib import PurePath
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from emenda.report.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PAGE_WIDTH,
    PALETTE,
    SKY,
    VERMILION,
    link_to_viewer,
    literal,
    panels,
    styled,
)
from emenda.report.refine.residues import Residues
from emenda.results.refinement import ContactFit, DataFit, DataPoints, Member
from emenda.results.sampling import Cluster, Sampling

MODEL_COLOURS = BLUE, ORANGE, GREEN, VERMILION, SKY
_MEMBERS_SHOWN = 12
_COPIES_SHOWN = 6
_MOST_VECTOR_POINTS = 300
_CURVE_AXES = {"saxs": ("q", "intensity"), "deer": ("time", "signal"), "deer_distribution": ("distance", "probability")}
_ABOVE: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "borderpad": 0, "columnspacing": 1.2}


@styled
def per_residue(residues: Residues) -> Figure:
    """Of the polymers: movement, and any confidence and fit to a map."""
    count, fit = residues.polymer_count, residues.map_fit
    quantities = {"movement (Å)": residues.movement}
    if residues.results.has_confidence:
        quantities["confidence"] = residues.confidence
    figure, grid = panels(len(quantities) + (fit is not None), 1, (PAGE_WIDTH, 1.7))
    for axes, (label, rows) in zip(grid, quantities.items(), strict=False):
        for rank, (values, colour) in enumerate(zip(rows, MODEL_COLOURS, strict=False), 1):
            style = {"lw": 1.8, "zorder": 3} if rank == 1 else {"lw": 0.8, "alpha": 0.75}
            axes.plot(values[:count], color=colour, label=f"model {rank}", **style)
        axes.set(ylabel=label, ylim=(0, 103 if label == "confidence" else None))
    _compress_far_moves(grid[0], residues.movement_edges[1])
    grid[0].legend(ncols=5, **_ABOVE)
    if fit is not None:
        grid[-1].plot(fit[0, :count], color=BLUE, lw=1.8, label="correlation")
        grid[-1].plot(fit[1, :count], color=INK, lw=0.8, label="Q-score")
        grid[-1].set(ylabel="model 1 in the map", ylim=(min(grid[-1].get_ylim()[0], 0), 1))
        grid[-1].legend(ncols=2, **_ABOVE)
    for axes in grid:
        _number_residues(axes, residues.labels[:count])
    grid[-1].set_xlabel("residue")
    return figure


def _compress_far_moves(axes: Axes, typical: float) -> None:
    """On a linear axis, one floppy tail would flatten all the rest."""
    if (top := axes.get_ylim()[1]) > 8 * typical:
        axes.set_yscale("asinh", linear_width=typical)
        ticks = [tick for tick in (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100) if typical <= tick < top]
        ticks = [0, *ticks[:: 1 if len(ticks) < 6 else 2]]
        axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()


def _number_residues(axes: Axes, residues: list[str]) -> None:
    places = [residue.partition(" ")[2] for residue in residues]
    chains = np.array([place.rpartition(":")[0] for place in places])
    # Numbers as they are in the file, at round values where it has them.
    step = np.diff(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(places)))[0]
    numbers = [place.rpartition(":")[2] for place in places]
    ticks: list[int] = []
    for at, number in enumerate(numbers):
        if number.isdigit() and int(number) % step == 0 and (not ticks or at - ticks[-1] > len(places) / 14):
            ticks.append(at)
    for boundary in np.flatnonzero(chains[1:] != chains[:-1]):
        axes.axvline(boundary + 0.5, color=GREY, lw=0.8)
    labels = places if len(set(chains)) > 1 else numbers
    axes.set_xticks(ticks or [0], [literal(labels[at]) for at in ticks or [0]])
    link_to_viewer(axes, len(places))


@styled
def agreement(data: list[DataFit]) -> Figure:
    """A panel for each data set that has its points."""
    figure, grid = panels(len(data), size=(PAGE_WIDTH / 3, 3))
    for axes, fit in zip(grid, data, strict=True):
        assert fit.points
        is_one_limit = fit.points.bound and len(set(fit.points.measured)) == 1
        draw = _curve if fit.points.places else _against_limit if is_one_limit else _against_measured
        draw(axes, fit, fit.points)
        axes.set_title(f"{literal(fit.title, 38)}\n{literal(fit.file, 34)}", fontsize=9)
    entries = {name: mark for axes in grid for mark, name in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(entries.values(), entries, loc="outside upper right", ncols=4)
    return figure


def _against_measured(axes: Axes, fit: DataFit, points: DataPoints) -> None:
    is_crowded = fit.count > _MOST_VECTOR_POINTS
    for values, name, colour in ((points.before, "start", GREY), (points.after, "model 1", BLUE)):
        axes.plot(
            points.measured, values, "o", color=colour, label=name, ms=2 if is_crowded else 3.5, rasterized=is_crowded
        )
    middle, unit = float(np.median(points.measured)), f" ({fit.unit})" if fit.unit else ""
    axes.axline((middle, middle), slope=1, color=INK, lw=0.8)
    axes.set_xlabel({0: "measured", 1: "upper limit", -1: "lower limit"}[points.bound] + unit)
    axes.set_ylabel(f"predicted{unit}")


def _against_limit(axes: Axes, fit: DataFit, points: DataPoints) -> None:
    """For distances that all have one limit, as cross-links do."""
    order = np.argsort(points.after)
    for values, name, colour in ((points.before, "start", GREY), (points.after, "model 1", BLUE)):
        axes.plot(np.arange(len(order)) + 1, np.take(values, order), "o", color=colour, label=name, ms=3.5)
    axes.axhline(points.measured[0], color=INK, lw=0.8, ls="--", label="limit")
    axes.set(xlabel="in order of length in model 1", ylabel=f"length ({fit.unit})", xticks=[], ylim=0)


def _curve(axes: Axes, fit: DataFit, points: DataPoints) -> None:
    # One file may hold several curves, which no line should join.
    breaks = np.flatnonzero(np.diff(points.places) < 0) + 1
    rows = np.insert([points.places, points.measured, points.before, points.after], breaks, np.nan, axis=1)
    places, measured, before, after = rows
    axes.plot(places, measured, ".", color=ORANGE, ms=3, label="measured", rasterized=fit.count > _MOST_VECTOR_POINTS)
    axes.plot(places, before, color=GREY, label="start")
    axes.plot(places, after, color=BLUE, label="model 1")
    x, y = _CURVE_AXES.get(fit.kind, ("place", "signal"))
    axes.set(xlabel=f"{x} ({points.axis})", ylabel=y)
    if fit.kind == "saxs" and max(points.measured) > 0:
        axes.set_yscale("log", nonpositive="mask")


@styled
def weights(members: list[Member]) -> Figure:
    """`members` come heaviest first."""
    figure, [bars, total] = panels(2, size=(PAGE_WIDTH / 2, 2.7))
    shown = members[:_MEMBERS_SHOWN]
    paths = [PurePath(member.name) for member in shown]
    distinct = len({path.name for path in paths}) == len(paths)
    names = [literal(path.name if distinct else str(path), 34) for path in paths]
    bars.barh(range(len(shown)), [100 * member.weight for member in shown], color=BLUE, tick_label=names)
    bars.invert_yaxis()
    bars.set_xlabel("weight (%)")
    shares = np.cumsum([0, *(member.weight for member in members)])
    total.plot(shares / shares[-1], color=BLUE)
    total.set(xlabel="members, heaviest first", ylabel="share of the ensemble's weight", xlim=0, ylim=(0, 1.02))
    total.xaxis.set_major_locator(MaxNLocator(integer=True))
    total.yaxis.set_major_formatter(PercentFormatter(1))
    return figure


@styled
def contacts(examples: list[ContactFit], reference: str) -> Figure:
    figure, grid = panels(len(examples), size=(PAGE_WIDTH / 3, 1.9))
    for axes, contact in zip(grid, examples, strict=True):
        bins, counts = np.array(contact.bins), np.array(contact.histogram)
        width, fine = bins[1] - bins[0], np.linspace(0, bins[-1], 200)
        edges = np.append(bins, bins[-1] + width) - width / 2
        axes.stairs(counts / max(counts.sum(), 1e-12) / width, edges, fill=True, color=SKY, label="ensemble")
        depth = np.interp(fine, bins, contact.depths) if contact.depths else np.zeros_like(fine)
        depth += sum(w.height * np.exp(-(((fine - w.centre) / w.width) ** 2) / 2) for w in contact.wells)
        axes.plot(fine, depth / np.trapezoid(depth, fine), color=VERMILION, label="restraint, scaled")
        axes.axvline(contact.distance, color=INK, lw=1, ls="--", label=reference)
        axes.set(
            title=literal(" – ".join(contact.atoms)),
            xlim=(2, edges[-1]),
            xlabel="distance (Å)",
            ylabel="share for each Å",
        )
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


@styled
def walks(sampling: Sampling) -> Figure:
    figure, [axes] = panels(size=(PAGE_WIDTH, 2.7))
    unit, scale = ("ns", 1000) if sampling.time_per_copy_ps >= 2000 else ("ps", 1)
    for copy, (walk, colour) in enumerate(zip(sampling.walks[:_COPIES_SHOWN], PALETTE, strict=False), 1):
        times, heat = np.array(walk.time) / scale, np.array(walk.temperature)
        axes.plot(times, heat, color=colour, lw=1, label=f"copy {copy}")
        swaps = np.flatnonzero(np.diff(walk.window)) + 1
        axes.plot(times[swaps], heat[swaps], "o", color=colour, mfc="white")
    edges = sampling.temperature_edges
    axes.set(xlabel=f"time ({unit})", ylabel="temperature (K)", xlim=0, ylim=(edges[0] - 5, edges[-1] + 5))
    axes.legend(ncols=_COPIES_SHOWN, **_ABOVE)
    return figure


@styled
def temperatures(sampling: Sampling) -> Figure:
    chosen = np.unique(np.linspace(0, len(sampling.windows) - 1, _COPIES_SHOWN).round().astype(int))
    figure, grid = panels(len(chosen), size=(PAGE_WIDTH / np.clip(len(chosen), 2, 3), 2.3))
    for axes, index in zip(grid, chosen, strict=True):
        window, edges = sampling.windows[index], sampling.temperature_edges
        spent = np.array(window.time_ps)
        axes.stairs(100 * spent / max(spent.sum(), 1e-12), edges, fill=True, color=SKY, label="sampled")
        target = 100 * np.array(window.expected_share)
        axes.stairs(target, edges, baseline=None, color=VERMILION, lw=1.5, label="target")
        axes.set(title=f"window {index + 1}", xlabel="temperature (K)", ylabel="share of the time (%)")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


@styled
def clusters(ranked: list[Cluster]) -> Figure:
    figure, [scores, sizes] = panels(2, size=(PAGE_WIDTH / 2, 2.6))
    rng = np.random.default_rng(0)
    for rank, cluster in enumerate(ranked, 1):
        values = cluster.scores
        scores.plot(rank + rng.uniform(-0.2, 0.2, len(values)), values, ".", color=BLUE, alpha=0.7)
        scores.hlines(np.mean(values), rank - 0.35, rank + 0.35, INK)
    sizes.bar(np.arange(len(ranked)) + 1, [cluster.frames for cluster in ranked], color=BLUE)
    scores.set(xlabel="cluster", ylabel="score (lower is better)")
    sizes.set(xlabel="cluster", ylabel="frames")
    for axis in (scores.xaxis, sizes.xaxis, sizes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    return figure
