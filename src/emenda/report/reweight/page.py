"""The report of `emenda reweight`."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib.figure import Figure

from emenda.report.ensembles import sections
from emenda.report.ensembles.assessment import Assessment
from emenda.report.ensembles.figures import COLOURS
from emenda.report.ensembles.labelling import legend_above, plain_log_ticks
from emenda.report.ensembles.terms import TERMS
from emenda.report.figures import panels, styled
from emenda.report.page import Page, Plot, Section
from emenda.report.reweight.verdict import NAMES, assess, verdict
from emenda.report.viewer import Colouring, Molecule, Viewer
from emenda.results.fit import DETAILS
from emenda.results.reweighting import Details, Distribution, Summary

_TERMS = TERMS | {
    "prior": "The ensemble as you gave it, with equal weights or those of --weights.",
    "reweighted": "The same conformers, with their weights changed as little as agreement with the data needs.",
}


def write_report(folder: Path) -> Path:
    """Make report.html from the results stored in `folder`."""
    build_page(folder).write(folder / "report.html")
    return folder / "report.html"


def build_page(folder: Path) -> Page:
    summary = Summary.in_folder(folder)
    details = Details.read(folder / DETAILS)
    assessment = assess(summary, details)
    correction = sections.correction(details.cross_validation, summary.theta, details.observables)
    parts = [
        Section("Agreement with experiment", list(sections.agreement(assessment, NAMES))),
        Section("The worst measurements", list(sections.worst_measurements(assessment, NAMES))),
        Section("The ensemble", list(_ensemble(summary, details, assessment, folder))),
        Section("The correction", list(correction)),
        Section("Inputs", list(sections.inputs(summary))),
    ]
    subtitle = (
        f"{folder.resolve().name} · Arrows go from the prior, your ensemble as given, to the reweighted one. "
        "Ranges are 95% intervals."
    )
    return Page("Reweighted ensemble", subtitle, verdict(summary, assessment), parts, _TERMS)


def _ensemble(summary: Summary, details: Details, assessment: Assessment, folder: Path) -> Iterator[Plot | Viewer]:
    caption = "The further left a curve lies, the fewer frames carry the weight."
    yield Plot(_weights(details.cumulative_weights), "weights", caption)
    if details.sizes:
        yield Plot(_sizes(details.sizes), "radius_of_gyration", "The distribution of Rg, of the heavy atoms.")
    if summary.subset and (path := folder / "ensemble.pdb").exists():
        pdb, residues = sections.some_models(path.read_text("utf-8", "replace"), 10)
        caption = (
            f"From ensemble.pdb. With equal weights, its {len(summary.subset.frames)} structures fit the data with "
            f"χ² {summary.subset.chi2:.2f}, where the whole ensemble has {assessment.fitted.after:.2f}."
        )
        colourings = [Colouring("sequence", "sequence"), Colouring("chain", "chain")]
        yield Viewer([Molecule("Representative structures", pdb)], colourings, caption, sticks=residues < 15)


@styled
def _weights(cumulative: Distribution) -> Figure:
    figure, [axes] = panels(size=(5.0, 2.9))
    for values, name, colour in zip((cumulative.prior, cumulative.reweighted), NAMES, COLOURS, strict=True):
        axes.plot(cumulative.at, 100 * values, color=colour, label=name)
    axes.set(xscale="log", xlabel="number of the heaviest frames", ylabel="weight in them (%)", title="Weights")
    plain_log_ticks(axes.xaxis)
    legend_above(figure)
    return figure


@styled
def _sizes(density: Distribution) -> Figure:
    figure, [axes] = panels(size=(5.0, 2.9))
    for values, name, colour in zip((density.prior, density.reweighted), NAMES, COLOURS, strict=True):
        axes.stairs(values, density.at, color=colour, label=name, lw=1.5)
    axes.set(xlabel="radius of gyration (Å)", ylabel="probability density (1/Å)", title="Size")
    legend_above(figure)
    return figure
