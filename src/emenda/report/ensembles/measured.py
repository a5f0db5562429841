"""Predictions beside measurements: each kind of data, drawn as its field draws it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from emenda.arrays import Floats
from emenda.report.ensembles.assessment import NOTABLE_SIGMAS, ranked
from emenda.report.ensembles.figures import COLOURS
from emenda.report.ensembles.labelling import label_points, legend_above, plain_log_ticks
from emenda.report.ensembles.wording import Names, change_text, kind_name, short_label, sigmas
from emenda.report.figures import GREY, INK, literal, panels, styled
from emenda.results.fit import DataSetFit, Observable

MOST_PANELS = 18
_MOST_VECTOR_POINTS, _MOST_LABELS, _MOST_NAMED_ROWS = 300, 3, 6
_DISPERSION = {"r1rho": ("spin lock ν₁ (Hz)", "R1ρ (1/s)"), "cpmg": ("CPMG frequency (Hz)", "R₂,eff (1/s)")}
_CURVES = {"deer": ("time", "dipolar signal"), "deer_distribution": ("distance", "P(r)")}
_PROFILES = {"pre": "I(para) / I(dia)", "pre_rate": "Γ₂ (1/s)", "s2": "S²"}


@dataclass(frozen=True)
class Panel:
    draw: Callable[[Axes, "Panel", Names], None]
    rows: Sequence[Observable]
    title: str
    unit: str = ""
    q_factors: str = ""

    @property
    def kind(self) -> str:
        return self.rows[0].kind

    @property
    def measured(self) -> Floats:
        return np.array([row.experiment for row in self.rows])

    @property
    def errors(self) -> Floats:
        return np.array([row.sigma for row in self.rows])

    @property
    def predicted(self) -> Floats:
        """(2, 3, rows): before and after; the value, and the two ends of its interval."""
        cells = [
            [(row.prior, row.prior_low, row.prior_high), (row.reweighted, row.reweighted_low, row.reweighted_high)]
            for row in self.rows
        ]
        return np.moveaxis(np.array(cells), 0, -1)

    @property
    def points(self) -> Floats:
        return np.array([row.point for row in self.rows])

    def in_unit(self, quantity: str) -> str:
        return f"{quantity} ({self.unit})" if self.unit else quantity


def panels_for(rows: Sequence[Observable], fits: Sequence[DataSetFit]) -> list[Panel]:
    """Dispersion is left to `dispersion_panel`. SAXS comes first, so that its three views share a row."""
    groups: dict[tuple[str, str, str], list[Observable]] = {}
    for row in sorted(rows, key=lambda row: row.kind != "saxs"):
        if row.kind not in _DISPERSION:
            groups.setdefault((row.file, row.kind, row.medium), []).append(row)
    units = {fit.kind: fit.unit for fit in fits}
    q_factors = {
        (fit.file, fit.kind, fit.medium): f"; Q {change_text(fit.prior.q, fit.reweighted.q)}"
        for fit in fits
        if not np.isnan(fit.prior.q)
    }
    found: list[Panel] = []
    for (file, kind, medium), own in groups.items():
        title = f"{kind_name(kind)} in {medium}" if medium else kind_name(kind)
        found += _panels_of_set(Panel(_correlation, own, title, units[kind], q_factors.get((file, kind, medium), "")))
    return found


def dispersion_panel(rows: Sequence[Observable], fields: Sequence[float]) -> Panel:
    points = [rows[index].changed(point=fields[index]) for index in np.argsort(fields)]
    return Panel(_dispersion, points, f"{kind_name(rows[0].kind)} of {rows[0].curve}")


@styled
def agreement_figure(drawn: Sequence[Panel], names: Names) -> Figure:
    if all(panel.draw is _by_name and len(panel.rows) < 4 for panel in drawn):
        size = 3.4, 2.4
    else:
        size = (4.9, 3.8) if len(drawn) == 1 else (3.4, 3.2)
    figure, grid = panels(len(drawn), 2 if len(drawn) == 4 else 3, size)
    for axes, panel in zip(grid, drawn, strict=True):
        panel.draw(axes, panel, names)
        axes.set_title(f"{literal(panel.title, 34)}\n{literal(Path(panel.rows[0].file).name, 32)}", fontsize=9)
    legend_above(figure)
    return figure


def _panels_of_set(whole: Panel) -> Iterator[Panel]:
    kind, rows = whole.kind, whole.rows
    if all(row.point is not None for row in rows) and len(rows) > 2:
        in_order = replace(whole, rows=sorted(rows, key=lambda row: row.point or 0))
        for name, part in _parts(in_order, lambda row: row.curve or ""):
            if kind == "saxs":
                yield replace(part, draw=_scattering)
                yield replace(part, draw=_kratky, title="SAXS, Kratky plot")
                yield replace(part, draw=_curve_residuals, title="SAXS, residuals")
            else:
                yield replace(part, draw=_curve, title=f"{whole.title} {name}")
    elif len(rows) <= _MOST_NAMED_ROWS:
        yield replace(whole, draw=_by_name)
    elif kind == "crosslink":
        yield replace(whole, draw=_link_lengths)
    elif rows[0].side:
        yield replace(whole, draw=_violations)
    elif kind in ("pre", "pre_rate") and all(row.partner is not None for row in rows):
        for site, part in _parts(whole, lambda row: str(row.residue)):
            yield replace(part, draw=_profile, title=f"{whole.title}, label on {site}")
    elif kind == "s2" and all(row.residue is not None for row in rows):
        yield replace(whole, draw=_profile)
    elif kind == "shift" and all(row.residue is not None for row in rows):
        for atom, part in _parts(whole, lambda row: row.label.split()[-1] if " " in row.label else ""):
            yield replace(part, draw=_differences, title=f"{atom} chemical shift".strip())
    else:
        yield whole


def _parts(whole: Panel, key: Callable[[Observable], str]) -> list[tuple[str, Panel]]:
    groups: dict[str, list[Observable]] = {}
    for row in whole.rows:
        groups.setdefault(key(row), []).append(row)
    return [(name, replace(whole, rows=rows)) for name, rows in groups.items()]


def _correlation(axes: Axes, panel: Panel, names: Names) -> None:
    _as_markers(axes, panel.measured, panel.predicted, names)
    limits = min(axes.get_xlim()[0], axes.get_ylim()[0]), max(axes.get_xlim()[1], axes.get_ylim()[1])
    axes.plot(limits, limits, color=GREY, lw=0.8, zorder=0)
    axes.set(xlim=limits, ylim=limits, ylabel=panel.in_unit("predicted"))
    axes.set_xlabel(panel.in_unit("measured") + panel.q_factors)
    _label_worst(axes, panel, panel.measured, panel.predicted[1, 0])


def _by_name(axes: Axes, panel: Panel, names: Names) -> None:
    """A few values, each on its own line."""
    places = np.arange(len(panel.rows))
    label = "limit" if panel.rows[0].side else "measured"
    axes.errorbar(panel.measured, places - 0.2, xerr=panel.errors, fmt="s", color=INK, lw=1, label=label)
    for (value, low, high), name, style, offset in zip(panel.predicted, names, _markers(), (0, 0.2), strict=True):
        axes.hlines(places + offset, low, high, style["color"], lw=1)
        axes.plot(value, places + offset, label=name, **style)
    ticks = [f"{literal(short_label(row), 16)}\n{sigmas(row.deviation)} off".strip() for row in panel.rows]
    axes.set_yticks(places, ticks, fontsize=8)
    axes.set(ylim=(len(places) - 0.2, -0.8), xlabel=panel.in_unit(kind_name(panel.kind)))
    axes.locator_params(axis="x", nbins=5)


def _violations(axes: Axes, panel: Panel, names: Names) -> None:
    """How far each distance lies beyond its bound, the worst first."""
    excess = panel.rows[0].side * (panel.predicted - panel.measured)
    ranks = 1.0 + np.argsort(np.argsort(-excess[1, 0]))
    _as_markers(axes, ranks, excess[:, :1], names)
    axes.axhline(0, color=INK, lw=0.8)
    before, after = np.count_nonzero(excess[:, 0] > 0, axis=1)
    axes.set(xlabel=f"bounds, worst first; {before} → {after} broken", ylabel=panel.in_unit("violation"))
    _label_worst(axes, panel, ranks, excess[1, 0])


def _link_lengths(axes: Axes, panel: Panel, names: Names) -> None:
    lengths = panel.predicted[:, 0]
    edges = np.histogram_bin_edges(lengths, 20)
    counts = [np.histogram(each, edges)[0] for each in lengths]
    for each, name, colour in zip(counts, names, COLOURS, strict=True):
        axes.plot(edges.repeat(2), np.r_[0, each.repeat(2), 0], color=colour, label=name)
    for limit in np.unique(panel.measured):
        axes.axvline(limit, color=INK, ls="-.", lw=1, label="limit")
    before, after = np.count_nonzero(lengths <= panel.measured, axis=1)
    axes.set(xlabel=f"distance (Å); {before} → {after} of {len(panel.rows)} in reach", ylabel="cross-links")
    axes.set_ylim(0, 1.3 * np.max(counts))
    axes.locator_params(axis="y", integer=True)
    _label_worst(axes, panel, lengths[1], counts[1][np.digitize(lengths[1], edges[1:-1])])


def _profile(axes: Axes, panel: Panel, names: Names) -> None:
    """Along the sequence. A PRE's first site is its label."""
    is_pre = panel.kind != "s2"
    residues = np.array([row.partner if is_pre else row.residue for row in panel.rows])
    order = np.argsort(residues)
    axes.bar(residues, panel.measured, 0.8, color=GREY, alpha=0.6, label="measured")
    _as_lines(axes, residues[order], panel.predicted[..., order], names)
    if is_pre:
        axes.axvline(panel.rows[0].residue or 0, color=INK, ls=":", lw=1, label="spin label")
    axes.set(xlabel="residue", ylabel=_PROFILES[panel.kind], ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.locator_params(axis="x", integer=True)
    _label_worst(axes, panel, residues, panel.predicted[1, 0])


def _differences(axes: Axes, panel: Panel, names: Names) -> None:
    """Shifts differ between residue types far more than between conformations, so a correlation would hide the fit."""
    residues, differences = np.array([row.residue for row in panel.rows]), panel.predicted - panel.measured
    _as_markers(axes, residues, differences, names)
    axes.axhline(0, color=INK, lw=0.8)
    axes.set(xlabel="residue", ylabel=panel.in_unit("predicted − measured"))
    axes.locator_params(axis="x", integer=True)
    _label_worst(axes, panel, residues, differences[1, 0])


def _curve(axes: Axes, panel: Panel, names: Names) -> None:
    _measured_and_predicted(axes, panel, names)
    x, y = _CURVES.get(panel.kind, ("place", "signal"))
    axes.set(xlabel=f"{x} ({panel.rows[0].axis})", ylabel=y)
    _label_worst(axes, panel, panel.points, panel.predicted[1, 0])


def _scattering(axes: Axes, panel: Panel, names: Names) -> None:
    _measured_and_predicted(axes, panel, names)
    axes.set(xlabel="q (1/Å)", ylabel="I(q)")
    if len(positive := panel.measured[panel.measured > 0]):
        axes.set_yscale("log", nonpositive="mask")
        axes.set_ylim(positive.min() / 2, positive.max() * 2)
        plain_log_ticks(axes.yaxis)


def _kratky(axes: Axes, panel: Panel, names: Names) -> None:
    _measured_and_predicted(axes, panel, names, panel.points**2)
    highest = np.nanmax(panel.points**2 * panel.predicted[:, 0])  # the noise at high q would dwarf the curve
    axes.set(xlabel="q (1/Å)", ylabel="q² · I(q)", ylim=(0, min(axes.get_ylim()[1], 2 * highest)))


def _curve_residuals(axes: Axes, panel: Panel, names: Names) -> None:
    deviations = (panel.predicted - panel.measured) / panel.errors
    _as_lines(axes, panel.points, deviations[:, :1], names)
    axes.axhline(0, color=INK, lw=0.8)
    axes.set(xlabel="q (1/Å)", ylabel="(predicted − measured) / σ")
    _label_worst(axes, panel, panel.points, deviations[1, 0])


def _dispersion(axes: Axes, panel: Panel, names: Names) -> None:
    _measured_and_predicted(axes, panel, names)
    x, y = _DISPERSION[panel.kind]
    is_wide = panel.kind == "r1rho" and panel.points[-1] > 20 * panel.points[0]
    axes.set(xscale="log" if is_wide else "linear", xlabel=x, ylabel=y)
    _label_worst(axes, panel, panel.points, panel.predicted[1, 0])


def _measured_and_predicted(axes: Axes, panel: Panel, names: Names, factor: Floats | float = 1) -> None:
    measured, errors, count = factor * panel.measured, factor * panel.errors, len(panel.rows)
    colour, is_dense = INK if count < 50 else GREY, count > _MOST_VECTOR_POINTS
    axes.vlines(panel.points, measured - errors, measured + errors, colour, lw=0.6, rasterized=is_dense, zorder=1)
    axes.plot(panel.points, measured, "o", color=colour, ms=2.5, label="measured", rasterized=is_dense, zorder=1)
    _as_lines(axes, panel.points, factor * panel.predicted, names)


def _as_lines(axes: Axes, x: Floats, predicted: Floats, names: Names) -> None:
    for (value, *ends), name, colour, line in zip(predicted, names, COLOURS, ("--", "-"), strict=True):
        axes.plot(x, value, color=colour, ls=line, lw=1.2, label=name)
        if ends:
            axes.fill_between(x, *ends, color=colour, alpha=0.15, lw=0)


def _as_markers(axes: Axes, x: Floats, predicted: Floats, names: Names) -> None:
    is_dense = len(x) > _MOST_VECTOR_POINTS
    for (value, *ends), name, style in zip(predicted, names, _markers(), strict=True):
        if ends and not is_dense:
            axes.vlines(x, ends[0], ends[1], style["color"], lw=0.7, alpha=0.4)
        axes.plot(x, value, label=name, ms=2 if is_dense else 3.5, rasterized=is_dense, **style)


def _markers() -> list[dict]:
    before, after = COLOURS
    return [{"marker": "o", "ls": "", "color": before, "mfc": "none"}, {"marker": "D", "ls": "", "color": after}]


def _label_worst(axes: Axes, panel: Panel, x: Floats, y: Floats) -> None:
    """`x` and `y` are where each row's corrected prediction is drawn."""
    labels = []
    for row in ranked(panel.rows)[:_MOST_LABELS]:
        if abs(row.deviation) >= NOTABLE_SIGMAS:
            place = panel.rows.index(row)
            labels.append((f"{literal(short_label(row), 16)} {sigmas(row.deviation)}".strip(), x[place], y[place]))
    label_points(axes, labels)
