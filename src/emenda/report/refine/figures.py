"""Figures of a refinement."""

from pathlib import PurePath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from emenda.report.figures import BLUE, GREY, INK, PALETTE, SKY, VERMILION, literal, panels, styled
from emenda.results.maps import ResidueFit
from emenda.results.refinement import ContactFit, Member, Model
from emenda.results.sampling import Cluster, Sampling

MODEL_COLOURS = PALETTE[:5]
_PAGE_WIDTH = 10.4
_MEMBERS_SHOWN = 12
_COPIES_SHOWN = 6


@styled
def per_residue(residues: list[str], models: list[Model], with_confidence: bool) -> Figure:
    quantities = {"movement": "Cα movement (Å)"} | ({"confidence": "confidence"} if with_confidence else {})
    figure, grid = panels(len(quantities), 1, (_PAGE_WIDTH, 1.9))
    for axes, (key, label) in zip(grid, quantities.items(), strict=True):
        for rank, (model, colour) in enumerate(zip(models, MODEL_COLOURS, strict=False), 1):
            style = {"lw": 2.2, "zorder": 3} if rank == 1 else {"lw": 0.9, "alpha": 0.75}
            axes.plot(getattr(model, key), color=colour, label=f"model {rank}", **style)
        _number_residues(axes, residues)
        axes.set(ylabel=label, ylim=(0, 100 if key == "confidence" else None))
    grid[0].legend(ncols=5, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    grid[-1].set_xlabel("residue")
    return figure


@styled
def map_fit(residues: list[ResidueFit]) -> Figure:
    figure, [axes] = panels(size=(_PAGE_WIDTH, 2.2))
    axes.plot([each.correlation for each in residues], color=BLUE, lw=1.6, label="local correlation")
    axes.plot([each.q_score for each in residues], color=VERMILION, lw=1, label="Q-score")
    _number_residues(axes, [each.residue for each in residues])
    axes.set(xlabel="residue", ylabel="fit to the map", ylim=(min(axes.get_ylim()[0], 0), 1))
    axes.legend(ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    return figure


def _number_residues(axes: Axes, residues: list[str]) -> None:
    places = [residue.partition(" ")[2] for residue in residues]
    chains = np.array([place.rpartition(":")[0] for place in places])
    # Numbers as they are in the file, at round values where it has them.
    step = np.diff(MaxNLocator(12, integer=True, steps=[1, 2, 5, 10]).tick_values(0, len(places)))[0]
    numbers = [place.rpartition(":")[2] for place in places]
    ticks = [at for at, number in enumerate(numbers) if number.isdigit() and int(number) % step == 0] or [0]
    for boundary in np.flatnonzero(chains[1:] != chains[:-1]):
        axes.axvline(boundary + 0.5, color=GREY, lw=0.8)
    axes.set_xticks(ticks, [literal(places[at] if len(set(chains)) > 1 else numbers[at]) for at in ticks])
    axes.set_xlim(-0.5, len(places) - 0.5)


@styled
def weights(members: list[Member]) -> Figure:
    """`members` come heaviest first."""
    figure, [bars, total] = panels(2, size=(_PAGE_WIDTH / 2, 2.7))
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
def contacts(examples: list[ContactFit]) -> Figure:
    figure, grid = panels(len(examples), size=(_PAGE_WIDTH / 3, 1.9))
    for axes, contact in zip(grid, examples, strict=True):
        bins, counts = np.array(contact.bins), np.array(contact.histogram)
        width, fine = bins[1] - bins[0], np.linspace(0, bins[-1], 200)
        edges = np.append(bins, bins[-1] + width) - width / 2
        axes.stairs(counts / max(counts.sum(), 1e-12) / width, edges, fill=True, color=SKY, label="ensemble")
        depth = np.interp(fine, bins, contact.depths) if contact.depths else np.zeros_like(fine)
        depth += sum(w.height * np.exp(-(((fine - w.centre) / w.width) ** 2) / 2) for w in contact.wells)
        axes.plot(fine, depth / np.trapezoid(depth, fine), color=VERMILION, label="restraint, scaled")
        axes.axvline(contact.distance, color=INK, lw=1, ls="--", label="reference")
        axes.set(title=literal(" – ".join(contact.atoms)), xlim=(2, edges[-1]))
    for axes in grid[::3]:
        axes.set_ylabel("density (1/Å)")
    for axes in grid[-3:]:
        axes.set_xlabel("distance (Å)")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure


@styled
def walks(sampling: Sampling) -> Figure:
    figure, [axes] = panels(size=(_PAGE_WIDTH, 2.7))
    unit, scale = ("ns", 1000) if sampling.time_per_copy_ps >= 2000 else ("ps", 1)
    for copy, (walk, colour) in enumerate(zip(sampling.walks[:_COPIES_SHOWN], PALETTE, strict=False), 1):
        times, heat = np.array(walk.time) / scale, np.array(walk.temperature)
        axes.plot(times, heat, color=colour, lw=1, label=f"copy {copy}")
        swaps = np.flatnonzero(np.diff(walk.window)) + 1
        axes.plot(times[swaps], heat[swaps], "o", color=colour, mfc="white")
    edges = sampling.temperature_edges
    axes.set(xlabel=f"time ({unit})", ylabel="temperature (K)", xlim=0, ylim=(edges[0] - 5, edges[-1] + 5))
    axes.legend(ncols=_COPIES_SHOWN, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    return figure


@styled
def temperatures(sampling: Sampling) -> Figure:
    chosen = np.unique(np.linspace(0, len(sampling.windows) - 1, _COPIES_SHOWN).round().astype(int))
    figure, grid = panels(len(chosen), size=(_PAGE_WIDTH / np.clip(len(chosen), 2, 3), 2.3))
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
    figure, [scores, sizes] = panels(2, size=(_PAGE_WIDTH / 2, 2.6))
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
