"""Figures of the models' states and kinetics."""

from itertools import combinations
from string import ascii_uppercase

import numpy as np
from matplotlib.figure import Figure

from emenda.report.augment.verdict import rough_time
from emenda.report.ensembles.figures import COLOURS
from emenda.report.ensembles.labelling import label_points, legend_above, plain_log_ticks
from emenda.report.figures import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, SKY, YELLOW, panels, styled
from emenda.results.augmentation import Both, Maps, StayingTest, TimescalesByLag
from emenda.results.fit import Interval
from emenda.units import format_time, parse_time

_STATE_COLOURS = (GREEN, ORANGE, PURPLE, SKY, YELLOW, GREY)
_HIGHEST_KT = 7
_BESIDE = (1.03, 0, 0.05, 1)
"""The place of a colour bar. As an inset, it follows its panel into a narrow drawing."""


def state_colour(index: int) -> str:
    return _STATE_COLOURS[index % len(_STATE_COLOURS)]


@styled
def free_energy(maps: Maps) -> Figure:
    figure, grid = panels(3, size=(3.45, 3.1))
    with np.errstate(divide="ignore", invalid="ignore"):
        energies = {model: -np.log(each.T) for model, each in maps.items()}
        change = energies["AMM"] - energies["MSM"]
    for axes, (model, energy) in zip(grid, energies.items(), strict=False):
        mesh = axes.pcolormesh(*maps.edges, energy - energies["MSM"].min(), vmin=0, vmax=_HIGHEST_KT, rasterized=True)
        axes.set_title(model)
        figure.colorbar(mesh, axes.inset_axes(_BESIDE), label="free energy (kT)", extend="max")
    limit = max(0.5, np.quantile(np.abs(change[np.isfinite(change)]), 0.95))
    mesh = grid[2].pcolormesh(*maps.edges, change, cmap="coolwarm", vmin=-limit, vmax=limit, rasterized=True)
    figure.colorbar(mesh, grid[2].inset_axes(_BESIDE), label="change (kT)", extend="both")
    grid[2].set_title("AMM − MSM")
    # Dropped states may have stretched the grid.
    x_limits, y_limits = (
        edges[[bins.min(), bins.max() + 1]] + np.ptp(edges) * np.array([-0.04, 0.1])
        for edges, bins in zip(maps.edges, np.nonzero(maps.msm), strict=True)
    )
    centres = [(name, at[0], at[1]) for name, at in zip(ascii_uppercase, maps.centres, strict=False) if at is not None]
    for axes in grid:
        axes.set(xlabel="TIC 1", ylabel="TIC 2", xlim=x_limits, ylim=y_limits)
        axes.plot([x for _, x, _ in centres], [y for *_, y in centres], "o", color=INK, mec="white", mew=0.6)
        label_points(axes, centres)
    return figure


@styled
def populations(intervals: Both[Interval]) -> Figure:
    figure, [axes] = panels()
    for offset, (model, shares), colour in zip((-0.19, 0.19), intervals.items(), COLOURS, strict=True):
        value, low, high = 100 * shares.value, 100 * shares.low, 100 * shares.high
        places = np.arange(len(value))
        axes.bar(places + offset, value, 0.36, color=colour, label=model)
        axes.vlines(places + offset, low, high, INK, lw=1)
    axes.set_xticks(places, list(ascii_uppercase[: len(places)]))
    axes.set(xlabel="metastable state", ylabel="population (%)", title="Populations")
    legend_above(figure)
    return figure


@styled
def network(fluxes: Both[np.ndarray], intervals: Both[Interval]) -> Figure:
    """Areas follow the populations. Labels give the mean time between jumps one way along a line."""
    figure, grid = panels(2)
    count = len(fluxes.msm)
    angles = np.pi - 2 * np.pi * np.arange(count) / count
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    largest = max(fluxes.msm.max(), fluxes.amm.max())
    for axes, (model, flux), shares in zip(
        grid, fluxes.items(), (intervals.msm.value, intervals.amm.value), strict=True
    ):
        links = sorted(combinations(range(count), 2), key=lambda link: -flux[link])
        for rank, link in enumerate(each for each in links if flux[each] > 1e-4 * flux.max()):
            axes.plot(*places[list(link)].T, color=GREY, lw=0.5 + 4 * np.sqrt(flux[link] / largest), zorder=1)
            if rank < 7 and count <= 6:
                box = {"fc": "white", "ec": "none", "pad": 1}
                at = (0.5, 0.5) if link[1] - link[0] in (1, count - 1) else (0.62, 0.38)  # off the crossings
                axes.text(
                    *at @ places[list(link)], rough_time(1 / flux[link]), ha="center", va="center", fontsize=8, bbox=box
                )
        axes.scatter(*places.T, 160 + 1500 * shares, [state_colour(index) for index in range(count)], zorder=2)
        for name, place in zip(ascii_uppercase, places, strict=False):
            axes.text(*place, name, ha="center", va="center", weight="bold")
        axes.set(xlim=(-1.4, 1.4), ylim=(-1.3, 1.3), title=f"{model} network")
        axes.set_axis_off()
    return figure


@styled
def implied_timescales(implied: TimescalesByLag, lag: float) -> Figure:
    figure, [axes] = panels(size=(3.4, 3.1))
    unit, size = _unit_of(lag)
    lags, timescales = implied.lags / size, implied.timescales / size
    for index, (colour, marker) in enumerate(zip((BLUE, GREEN, PURPLE, ORANGE), "osD^", strict=True)):
        axes.plot(lags, timescales[:, index], marker=marker, color=colour, ms=3)
        if implied.low is not None and implied.high is not None:
            low, high = (np.maximum(each[:, index] / size, lags) for each in (implied.low, implied.high))
            axes.fill_between(lags, low, high, color=colour, alpha=0.15, lw=0)
    axes.set(
        xscale="log", yscale="log", xlabel=f"lag ({unit})", ylabel=f"timescale ({unit})", title="Implied timescales"
    )
    floor = min(np.nanmin(timescales), lags[0]) / 1.5
    axes.fill_between(lags, floor, lags, color=GREY, alpha=0.3, lw=0)
    axes.axvline(lag / size, color=INK, ls="--", lw=1)
    axes.set_ylim(floor, min(1.5 * axes.get_ylim()[1], 100 * max(np.nanmax(timescales), lags[-1])))
    for axis in (axes.xaxis, axes.yaxis):
        plain_log_ticks(axis)
    return figure


@styled
def chapman_kolmogorov(test: StayingTest) -> Figure:
    """Each panel's axis spans the decay that it shows, however small."""
    count = test.predicted.shape[1]
    columns = 2 if count in (2, 4) else 3
    figure, grid = panels(count, columns, (6.8 / columns, 3.1 if count <= columns else 2))
    unit, size = _unit_of(test.times[0])
    times = test.times / size
    is_long = times[-1] > 20 * times[0]
    for name, axes, predicted, observed, errors in zip(
        ascii_uppercase, grid, test.predicted.T, test.observed.T, test.errors.T, strict=False
    ):
        line = (times, predicted) if is_long else ([0, *times], [1, *predicted])
        axes.plot(*line, color=BLUE, label="MSM")
        axes.vlines(times, np.maximum(observed - 2 * errors, 0), np.minimum(observed + 2 * errors, 1), GREY, lw=1)
        axes.plot(times, observed, "o", color=INK, ms=3, label="trajectories")
        axes.set(xlabel=f"time ({unit})", ylabel="probability", title=f"From {name} to {name}")
        if is_long:
            axes.set_xscale("log")
            plain_log_ticks(axes.xaxis)
        decay = 1 - np.nanmin([*predicted, *observed, 1 - 1e-4])
        axes.set_ylim(max(1 - 1.3 * decay, -0.04), 1 + 0.04 * decay)
        axes.ticklabel_format(axis="y", useOffset=False)
    legend_above(figure)
    return figure


def _unit_of(ps: float) -> tuple[str, float]:
    unit = format_time(ps).split()[1]
    return unit, parse_time(f"1{unit}")
