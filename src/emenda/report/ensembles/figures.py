"""Figures of how the correction was made."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from emenda.report.ensembles.labelling import plain_log_ticks
from emenda.report.ensembles.wording import kind_name, measurement_name, short_label
from emenda.report.figures import BLUE, INK, VERMILION, literal, panels, styled
from emenda.results.fit import Observable, ThetaScan

COLOURS = BLUE, VERMILION
"""Before, and after."""
_MOST_MULTIPLIERS, _LONGEST_TICK = 8, 28


@styled
def theta_choice(scan: ThetaScan, theta: float) -> Figure:
    figure, (left, right) = panels(2, size=(2.9, 2.9))
    left.plot(scan.thetas, scan.scores, "o-", color=INK, ms=3)
    left.set(ylabel="gain in log-probability (nats)", title="Cross-validation")
    right.plot(scan.thetas, 100 * scan.kept, "o-", color=INK, ms=3)
    right.set(ylabel="kept (%)", ylim=(0, 104), title="Share of the simulation")
    for axes in (left, right):
        axes.axvline(theta, color=VERMILION, ls="--")
        axes.set(xscale="log", xlabel=f"θ (dashed: the chosen {theta:.3g})")
        plain_log_ticks(axes.xaxis)
    return figure


@styled
def multipliers(rows: Sequence[Observable]) -> Figure:
    figure, [axes] = panels(size=(4.6, 2.9))
    fitted = [row for row in rows if row.role == "fit"]
    strongest = sorted(fitted, key=lambda row: -abs(row.strength or 0))[:_MOST_MULTIPLIERS]
    axes.barh(range(len(strongest)), [abs(row.strength or 0) for row in strongest], 0.7, color=VERMILION)
    axes.set_yticks(range(len(strongest)), list(map(_tick, strongest)), fontsize=8)
    axes.set(ylim=(_MOST_MULTIPLIERS - 0.4, -0.6), xlabel="shift in energy (kT)", title="Strongest pulls")
    axes.locator_params(axis="x", nbins=4)
    return figure


def _tick(row: Observable) -> str:
    name = measurement_name(row)
    if len(name) > _LONGEST_TICK and short_label(row):
        name = f"{kind_name(row.kind).split()[0]} of {short_label(row)}"
    return literal(name, _LONGEST_TICK)
